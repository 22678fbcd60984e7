// Compares all that one run of a workload printed and wrote with what the baseline's runs did.
import fs from 'node:fs';
import { groupBy, remember, unique } from '../../base/collections.js';
import type { Pace } from '../../system/pace.js';
import { LEAST_PADDING } from '../replacement.js';
import { compareBinary, isText } from './binary.js';
import type { Finding } from './finding.js';
import { compareText } from './large-text.js';
import { linesWithout } from './lines.js';
import type { OutputStore } from './store.js';

export interface Output {
  /** `untouched` is a file that `outputs` lists, but that the run did not write. */
  kind: 'stream' | 'file' | 'untouched';
  /** `stdout`, `stderr`, `server output`, a path relative to the root, or an absolute path outside it. */
  name: string;
  digest: string;
  /** A program that is not the build's own chose its name, outside the copy. */
  isNamedByOthers?: boolean;
}

/** A number is the speed of the program's clock. `padded` adds bytes to the ends of the build's own files. */
export type Disturbance = number | 'paused' | 'padded';

export interface Observation {
  status: number;
  seconds: number;
  /** Files are in the order in which they were first written. */
  outputs: Output[];
  disturbance?: Disturbance;
}

/** One finding for each output. Where the exit status differs there is only that, and it has no `output`. */
export type RunVerdict = (Finding & { output?: Output })[];
export type Comparer = (baseline: readonly Observation[], candidate: Observation) => Promise<RunVerdict>;

export function comparerFor(store: OutputStore, ignore: readonly string[], pace: Pace): Comparer {
  const patterns = ignore.map((source) => new RegExp(source, 'g'));
  const known = new Map<string, Promise<Finding>>();
  const fileOf = ({ digest }: Output) => store.path(digest);
  const sizeOf = (output: Output) => fs.statSync(fileOf(output)).size;
  async function compareOutputs(expected: Output[], actual: Output): Promise<Finding> {
    const files = [...unique(expected.map(fileOf)), fileOf(actual)];
    if (unique(files).length === 1) return { hasResults: sizeOf(actual) > 0 };
    if (!files.every(isText)) return compareBinary(files, pace);
    const runs = files.map((file) => () => linesWithout(file, patterns));
    return { ...(await compareText(runs, pace)), ignores: patterns.length > 0 };
  }
  async function findingFor(
    runs: (Output | undefined)[],
    actual?: Output,
    padded?: Output,
  ): Promise<Finding> {
    const expected = runs.filter((output) => output !== undefined);
    if (expected.length === 0) return { difference: { kind: 'extra' } };
    if (!actual && expected.length === runs.length) return { difference: { kind: 'missing' } };
    // A file outside the copy stays, so a program may skip the work if it finds the first run's result.
    if (!actual) return { isIncomplete: expected.length === 1 && runs[0] !== undefined };
    // A binary file that grows with the build's own holds a copy of them, as an archive does.
    const grownFrom = padded && !isText(fileOf(padded)) ? sizeOf(padded) - LEAST_PADDING / 2 : 0;
    if (sizeOf(expected[0] as Output) < grownFrom) return { varies: true };
    const digests = [...unique(expected.map(({ digest }) => digest)), actual.digest];
    return remember(known, String(digests), () => compareOutputs(expected, actual));
  }
  return async (baseline, candidate) => {
    if (!baseline.some(({ status }) => status === candidate.status))
      return [{ difference: { kind: 'status' } }];
    const keyed = keyedBy(baseline, candidate);
    const [own, runs, verdict] = [keyed(candidate), baseline.map(keyed), [] as RunVerdict];
    const padded = runs[baseline.findIndex(({ disturbance }) => disturbance === 'padded')];
    for (const [key, output] of new Map([...runs, own].flatMap((run) => [...run]))) {
      const expected = runs.map((run) => run.get(key));
      verdict.push({ ...(await findingFor(expected, own.get(key), padded?.get(key))), output });
    }
    return verdict;
  };
}

/** An output is known by its name. If the name varies, as a temporary one does, then by its content, or else by its turn. */
function keyedBy(baseline: readonly Observation[], candidate: Observation) {
  const labelsOf = ({ kind, name, digest }: Output) => [`${kind} ${name}`, digest];
  const [own, ...known] = [candidate, ...baseline].map(({ outputs }) => new Set(outputs.flatMap(labelsOf)));
  const isShared = (output: Output) => (label: string) =>
    known.every((labels) => labels.has(label)) && (!output.isNamedByOthers || own?.has(label));
  const labelOf = (output: Output) => labelsOf(output).find(isShared(output));
  // Where the candidate lacks a content that is a label, its next output without a label is compared in that place.
  const lacking = baseline[0]?.outputs.filter((old) => labelOf(old) === old.digest && !own?.has(old.digest));
  return (run: Observation) => {
    const spare = run === candidate ? [...(lacking ?? [])] : [];
    const groups = [...groupBy(run.outputs, (output) => labelOf(output) ?? spare.shift()?.digest)];
    return new Map(groups.flatMap(([label, all]) => all.map((output, turn) => [`${label} ${turn}`, output])));
  };
}
