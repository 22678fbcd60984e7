// Turns what a step did into its ledger entry.
import { binaryKind, objectsIn } from '../binary/binaries.js';
import { quickDigest } from '../binary/code-id.js';
import { wholeFile, type Extent } from '../binary/extents.js';
import { fileVersionAt } from '../system/file-version.js';
import { fileSha256, isFile } from '../system/files.js';
import type { Inputs, Change, Job } from '../toolchains/family.js';
import { BY_PGOKIT, type Outcome } from '../toolchains/job.js';
import { producerOf } from '../toolchains/producer.js';
import { targetName } from '../toolchains/target.js';
import type { Tree } from '../workspace/tree.js';
import { LEDGER_VERSION, unitKey, type Entry, type Ledger } from './ledger.js';

const KEPT_DIAGNOSTICS = 2000;

/** A change as it appears in an entry's `flags`. */
export const changedFlags = ({ action, flags }: Change): string[] =>
  flags.map((flag) => (action === 'added' ? flag : `without ${flag}`));

export const sourceDigest = (file: string): string => (isFile(file) ? fileSha256(file).slice(0, 16) : '');

/** A job's names in the ledger. A link is named after its output. */
export function namesOf({ cwd, step }: Job, tree: Tree): { file: string; output: string; key: string } {
  const name = (file: string) => tree.name(tree.locate(cwd, file));
  const [sources, output] = [
    step.sources.slice(0, 1).map(({ path }) => ({ path: name(path) })),
    name(step.output),
  ];
  return { file: sources[0]?.path ?? output, output, key: unitKey({ sources, output, repeat: step.repeat }) };
}

export function entryFor({ job, status, stderr, seconds, cpuSeconds, facts }: Outcome, tree: Tree): Entry {
  const { step, toolchain } = job;
  const locate = (file: string) => tree.locate(job.cwd, file);
  const name = (file: string) => tree.name(locate(file));
  const { id, family, version, path } = toolchain;
  const { link, freestanding, optimized, lto, purpose } = step;
  const output = locate(step.output);
  const overridden = job.changes.filter(({ by }) => by !== BY_PGOKIT);
  return {
    version: LEDGER_VERSION,
    toolchain: {
      id,
      family: family.name,
      version,
      path: tree.name(path),
      fileVersion: tree.holds(path) ? undefined : fileVersionAt(path),
    },
    target: targetName(step.target),
    cwd: name('.'),
    given: step.args,
    ran: job.args,
    changes: job.changes,
    flags: [...step.flags, ...overridden.flatMap(changedFlags)].map((flag) => tree.portable(flag)),
    sources: step.sources.map((source) => ({
      ...source,
      path: name(source.path),
      digest: sourceDigest(locate(source.path)),
    })),
    output: name(step.output),
    otherOutputs: (step.otherOutputs ?? []).map(name),
    repeat: step.repeat,
    runsProgram: step.runsProgram,
    partOf: step.partOf && name(step.partOf),
    outputDigest: status === 0 && isFile(output) ? quickDigest(wholeFile(output)) : undefined,
    inputs: inputFiles(step.inputs, locate).map((file) => tree.name(file)),
    ...{ link, freestanding, optimized, lto, purpose, status, seconds, cpuSeconds },
    skip: job.skip,
    diagnostics: stderr ? Buffer.from(stderr.slice(0, KEPT_DIAGNOSTICS), 'latin1').toString() : undefined,
    ...facts,
  };
}

/** Inspects the inputs right after the step, because the build may delete its objects before it ends. */
export function withUntrackedInputs(entry: Entry, ledger: Ledger, tree: Tree): Entry {
  const isKnown = (object: Extent) => ledger.hasWritten(quickDigest(object));
  const isUntracked = (object: Extent) =>
    !ledger.hasWritten(object.name) && !isKnown(object) && producerOf(object) === 'compiler';
  const holdsUntracked = (file: string) =>
    /^(object|archive)$/.test(binaryKind(file) ?? '') &&
    !isKnown(wholeFile(file)) &&
    objectsIn(file).some(isUntracked);
  const untrackedInputs = entry.inputs.filter(
    (input) => !ledger.hasWritten(input) && holdsUntracked(tree.path(input)),
  );
  return untrackedInputs.length > 0 ? { ...entry, untrackedInputs } : entry;
}

/** Includes only libraries found in the command's own `-L` folders. System libraries are not the project's code. */
export function inputFiles(
  { files, libraries, folders }: Inputs,
  locate: (file: string) => string,
): string[] {
  const search = (library: string) => {
    const names = library.startsWith(':')
      ? [library.slice(1)]
      : [`lib${library}.so`, `lib${library}.a`, `${library}.lib`];
    return folders.flatMap((folder) => names.map((name) => locate(`${folder}/${name}`))).find(isFile) ?? [];
  };
  return [...files.map(locate), ...libraries.flatMap(search)];
}
