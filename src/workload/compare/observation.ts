// Compares all that one run of a workload did with what the baseline's runs did.
import { byCodePoint, groupBy, unique } from '../../base/collections.js';
import { chunks, statOf } from '../../system/files.js';
import type { Pace } from '../../system/pace.js';
import { compareBinaryFiles, isText } from './binary.js';
import { LEAST_PADDING } from '../replacement.js';
import type { Agreement, Allowances, Difference, Finding } from './finding.js';
import { compareTextFiles } from './large-text.js';
import type { OutputStore } from './store.js';

export interface Output {
  /** `untouched` is a file that `outputs` lists, but that the run did not write. */
  kind: 'stream' | 'file' | 'untouched';
  /** `stdout`, `stderr`, or a path relative to the root. */
  name: string;
  digest: string;
}

export interface Observation {
  status: number;
  seconds: number;
  outputs: Output[];
  /** The build's own files had other bytes at their ends. */
  isPadded?: boolean;
  /** Further runs of the same candidate. */
  repeats?: readonly Observation[];
}

export interface RunDifference {
  /** Absent if it is the exit status that differs. */
  output?: Output;
  /** `missing` and `extra` are files that only one of the builds wrote. */
  difference: Difference | { kind: 'status' | 'missing' | 'extra' };
  /** The stored files of the baseline and of the candidate. */
  files?: [string, string];
  /** It is in a log that varies, so it stands only if the candidate's repeats have it too. */
  needsRepeat?: boolean;
}

export type RunVerdict = { agreements: (Agreement & { output: Output })[] } | { fault: RunDifference };

export async function compareObservations(
  baseline: readonly Observation[],
  candidate: Observation,
  store: OutputStore,
  allowances: Omit<Allowances, 'seconds'>,
): Promise<RunVerdict> {
  const { repeats = [] } = candidate;
  if (![candidate, ...repeats].every((run) => baseline.some(({ status }) => status === run.status)))
    return { fault: { difference: { kind: 'status' } } };
  const seconds = Math.max(candidate.seconds, baseline[0]?.seconds ?? 0);
  const runs = pairOutputs([...baseline, candidate]);
  const [known, mine] = [runs.slice(0, -1), runs.at(-1) as Map<string, Output>];
  const keys = unique(runs.flatMap((run) => [...run.keys()]));
  const namesVary = keys.some(
    (key) => known.some((run) => run.has(key)) && !known.every((run) => run.has(key)),
  );
  const agreements: (Agreement & { output: Output })[] = [];
  for (const key of keys) {
    const [expected, actual] = [known.flatMap((run) => run.get(key) ?? []), mine.get(key)];
    if (!actual && expected.length === known.length)
      return { fault: { output: expected[0], difference: { kind: 'missing' } } };
    if (!actual) continue;
    if (expected.length === 0 && !namesVary)
      return { fault: { output: actual, difference: { kind: 'extra' } } };
    const files = [...expected, actual].map(({ digest }) => store.path(digest));
    const finding: Finding =
      expected.length < Math.min(2, known.length)
        ? { kind: 'agrees', hasResults: false, ignored: ['varying'] }
        : followsOwnFiles(
              baseline,
              known.map((run) => run.get(key)),
              store,
            )
          ? { kind: 'agrees', hasResults: false, ignored: ['sizes'] }
          : await compareFiles(files, { ...allowances, seconds });
    if (finding.kind === 'agrees') {
      agreements.push({ ...finding, output: actual });
      continue;
    }
    const needsRepeat = LOG.test(actual.name) && unique(files.slice(0, -1)).length > 1;
    const counterparts = repeats.flatMap(({ outputs }) => outputs.filter(({ name }) => name === actual.name));
    const again: Finding[] = [];
    for (const { digest } of needsRepeat ? counterparts : [])
      again.push(await compareFiles(files.with(-1, store.path(digest)), { ...allowances, seconds }));
    const difference = recurring(finding, again);
    if (difference)
      return {
        fault: {
          output: actual,
          difference,
          files: [files[0], files.at(-1)] as [string, string],
          needsRepeat,
        },
      };
    agreements.push({ kind: 'agrees', hasResults: false, ignored: ['chance'], output: actual });
  }
  return { agreements };
}

/** Such as tests/zdiff.log, log/server.txt and meson-logs/testlog.json. */
const LOG = /(^|[/._-])logs?([/._-]|$)/;

/**
 * Processes that share a log, as a traced pipeline or a server's workers do, mix their lines in ever new ways, which no
 * number of the baseline's runs will show. A wrong result spoils the same line in each run.
 */
function recurring(first: Difference, later: readonly Finding[]): Difference | undefined {
  const partsOf = (difference: Difference) => difference.all ?? [difference];
  const lineOf = ({ expected, actual }: Difference) => expected?.text ?? actual?.text.replace(/\d+/g, '0');
  const spoiled = later.map(
    (finding) => new Set(finding.kind === 'agrees' ? [] : partsOf(finding).map(lineOf)),
  );
  const parts = partsOf(first);
  const part = parts.find((each) => spoiled.every((lines) => lines.has(lineOf(each))));
  return part === parts[0] ? first : part;
}

/** A binary file that grows with the build's own, as an archive of the program does, has no place where builds agree. */
function followsOwnFiles(
  baseline: readonly Observation[],
  outputs: readonly (Output | undefined)[],
  store: OutputStore,
): boolean {
  const files = outputs.map((output) => output && store.path(output.digest));
  const sizesOf = (isPadded: boolean) =>
    files.flatMap((file, run) =>
      file && Boolean(baseline[run]?.isPadded) === isPadded && !isText(file) ? (statOf(file)?.size ?? 0) : [],
    );
  const [padded] = sizesOf(true);
  return padded !== undefined && sizesOf(false).every((size) => padded > size + LEAST_PADDING / 2);
}

/** Gives each run's outputs by a key that they share with their counterparts, also if a name holds a time or a process id. */
function pairOutputs(observations: readonly Observation[]): Map<string, Output>[] {
  const exact = ({ kind, name }: Output) => `${kind} ${name}`;
  const baselineCounts = groupBy(
    observations.slice(0, -1).flatMap(({ outputs }) => outputs),
    exact,
  );
  const isSteady = (output: Output) => baselineCounts.get(exact(output))?.length === observations.length - 1;
  return observations.map(({ outputs }) => {
    const alike = groupBy(
      outputs.toSorted((a, b) => byCodePoint(a.name, b.name)),
      (output) => (isSteady(output) ? exact(output) : exact(output).replace(/\d+/g, '\0')),
    );
    // Of several files that are named alike, nothing tells which is whose counterpart.
    return new Map(
      [...alike].flatMap(([key, group]) =>
        group.map((output) => [group.length > 1 ? exact(output) : key, output] as const),
      ),
    );
  });
}

/** The candidate's file comes last. Equal contents have equal paths. */
async function compareFiles(files: readonly string[], allowances: Allowances): Promise<Finding> {
  const [baseline, candidate] = [unique(files.slice(0, -1)), files.at(-1) as string];
  const isTextual = files.every(isText);
  const isCheap = (statOf(candidate)?.size ?? 0) < 4096;
  // A short text is read even if it is equal, because it may hold nothing but a time.
  if (baseline.length === 1 && baseline[0] === candidate && !(isTextual && isCheap))
    return { kind: 'agrees', hasResults: true, ignored: [] };
  if (!isTextual) return compareBinaryFiles([...baseline, candidate], allowances.pace);
  // Two runs that are the same say more than one does, but further ones add nothing.
  const again = baseline.length === 1 ? files.slice(0, -1).slice(0, 2) : baseline;
  return compareTextFiles([...again, candidate], allowances);
}

/** Whether two files hold the same bytes in another order, as when two threads write within one line. */
export async function isRearrangement(files: readonly [string, string], pace: Pace): Promise<boolean> {
  const balance = new Float64Array(256);
  for (const [file, step] of [
    [files[0], 1],
    [files[1], -1],
  ] as const) {
    for (const chunk of chunks(file)) {
      if (pace.isDue()) await pace.rest();
      for (const byte of chunk) balance[byte] = (balance[byte] ?? 0) + step;
    }
  }
  return balance.every((count) => count === 0);
}
