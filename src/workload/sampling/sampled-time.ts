// Turns the samples of one run into seconds by place, and those of several runs into a `TimeProfile`.
import { groupBy, remember, sum } from '../../base/collections.js';
import type { TimeProfile } from '../../base/time-profile.js';
import { rangeAt } from '../../binary/call-frames.js';
import type { Build } from '../../build/builder.js';
import type { LoadedFile } from '../../guard/trace.js';
import { isFile } from '../../system/files.js';
import { linesOf } from '../../system/lines.js';
import { isEmulator } from '../../toolchains/emulators.js';
import { Attribution, type MappedFile, type SampledPlace } from './attribution.js';
import { parseSamples, secondsOf, type UserSample } from './samples.js';

/** One run's processor time, as plain data. */
export interface SampledTime {
  samples: number;
  places: (SampledPlace & { seconds: number })[];
  /** The time of threads that could not be stopped, or all of it under an emulator, whose samples do not show the code that it runs. */
  hiddenSeconds: number;
  hotCodeBytes: number;
}

/** A run with fewer samples is little more than the start of its processes, and is not worth reading libraries for. */
const FEWEST_IN_A_RUN = 10;
/** With fewer, a share may be wrong by a fifth of the whole. */
const FEWEST_IN_A_PROFILE = 25;
/** The same as a time, since on a busy machine a thread may be sampled again before it has run. */
const SHORTEST_PROFILE_SECONDS = 0.025;
const MOST_HIDDEN = 0.1;
const PAGE_BYTES = 4096;
const NOTHING_SEEN: SampledTime = { samples: 0, places: [], hiddenSeconds: 0, hotCodeBytes: 0 };

/** Call this before the run is undone, while the files that it loaded can be read. */
export function readSampledTime(
  files: readonly string[],
  loaded: readonly LoadedFile[],
  build: Build,
): SampledTime {
  const { count, user, kernelSeconds, hiddenSeconds } = parseSamples(
    files.filter(isFile).flatMap((file) => [...linesOf(file)]),
  );
  if (count < FEWEST_IN_A_RUN) return NOTHING_SEEN;
  if (loaded.some((file) => isEmulator(file) && !describeFile(file.path, loaded, build).isOwn))
    return { ...NOTHING_SEEN, hiddenSeconds: hiddenSeconds + kernelSeconds + sum(user, secondsOf) };
  const attribution = new Attribution(user, (file) => describeFile(file, loaded, build));
  const placed = user.map((sample) => ({ sample, place: attribution.placeOf(sample) }));
  const places = merge([
    { where: 'kernel', seconds: kernelSeconds },
    ...placed.map(({ sample, place }) => ({ ...place, seconds: sample.seconds })),
  ]);
  const own = placed.flatMap(({ sample, place }) => (place.where === 'own' ? sample : []));
  return { samples: count, places, hiddenSeconds, hotCodeBytes: hotCodeBytesIn(own) };
}

/** Pages are told apart by their offsets in the file, because each process has them at other addresses. */
function hotCodeBytesIn(samples: readonly UserSample[]): number {
  const pages = new Map<string, Set<number>>();
  for (const { mappings, pc } of samples) {
    const mapping = rangeAt(mappings, pc);
    if (!mapping?.isProgram) continue;
    const offset = pc - mapping.start + mapping.offset;
    remember(pages, mapping.path, () => new Set()).add(Math.floor(offset / PAGE_BYTES));
  }
  return PAGE_BYTES * Math.max(0, ...[...pages.values()].map(({ size }) => size));
}

export const CANNOT_SAMPLE = "that needs pgokit's guard and ptrace, on Linux for x86-64";

/** A run that was not sampled is undefined. A string says why there is no profile, and completes "..., because". */
export function timeProfileOf(runs: readonly (SampledTime | undefined)[]): TimeProfile | string {
  const sampled = runs.filter((run) => run !== undefined);
  if (runs.length === 0) return 'there is no workload';
  if (sampled.length < runs.length) return CANNOT_SAMPLE;
  const places = merge(sampled.flatMap((run) => run.places));
  const [total, hidden] = [sum(places, secondsOf), sum(sampled, (run) => run.hiddenSeconds)];
  if (hidden > MOST_HIDDEN * (total + hidden))
    return 'the workloads run under an emulator or a debugger, or are 32-bit or privileged programs';
  if (sum(sampled, (run) => run.samples) < FEWEST_IN_A_PROFILE || total < SHORTEST_PROFILE_SECONDS)
    return 'the workloads take too little processor time';
  return {
    seconds: total,
    inOwnLibraries: sum(places, ({ isOwnLibrary, seconds }) => (isOwnLibrary ? seconds / total : 0)),
    hotCodeBytes: Math.max(...sampled.map(({ hotCodeBytes }) => hotCodeBytes)),
    places: merge(places.map((place) => ({ ...place, name: undefined, isOwnLibrary: undefined }))).map(
      ({ where, seconds, isOtherProgram }) => ({
        where,
        share: seconds / total,
        ...(isOtherProgram && { isOtherProgram }),
      }),
    ),
    functions: places.flatMap(({ name, where, seconds }) =>
      name === undefined ? [] : { name, where, share: seconds / total },
    ),
  };
}

/** Adds up the rows of each function, and puts the largest first. */
function merge(places: SampledTime['places']): SampledTime['places'] {
  return [
    ...groupBy(places, ({ where, name, isOwnLibrary }) =>
      JSON.stringify([where, name, isOwnLibrary]),
    ).values(),
  ]
    .map((same) => ({ ...same[0], seconds: sum(same, secondsOf) }))
    .filter(({ seconds }) => seconds > 0)
    .sort((a, b) => b.seconds - a.seconds);
}

function describeFile(
  file: string,
  loaded: readonly LoadedFile[],
  { inventory, ledger, tree }: Build,
): MappedFile {
  const content = loaded.findLast(({ path }) => path === file)?.content ?? file;
  const isOwn =
    (isFile(content) && inventory.identify(content) !== undefined) ||
    // The inventory lists neither Cargo's benches nor the temporary programs of `go run` and `go test`.
    ledger.links().some(({ output }) => tree.path(output) === file) ||
    (!isFile(file) && ledger.all().some(({ runsProgram }) => runsProgram));
  return { content, isOwn };
}
