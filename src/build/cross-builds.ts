// Code that is built for another environment. A cross build also compiles tools for this machine, which must not get the
// target's profile, and its programs run under an emulator. Freestanding code cannot link a profile runtime.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { note, type Diagnostic } from '../base/diagnostic.js';
import type { Config } from '../config/schema.js';
import { objectsIn } from '../binary/binaries.js';
import { outputsOf, type Entry } from '../intercept/ledger.js';
import { allWords } from '../system/shell-line.js';
import { NO_C_LIBRARY, type Skip } from '../toolchains/family.js';
import { skipping, type Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import { emulatorFor, runsNatively } from '../toolchains/emulators.js';
import { parseTriple } from '../toolchains/target.js';
import { matchFiles } from './artifacts.js';
import type { Build } from './builder.js';

const HOST_TOOL: Skip = { code: 'host-tool', reason: 'a tool for this machine in a cross build' };

const isNative = ({ target }: Entry) => runsNatively(parseTriple(target));

/**
 * A universal macOS program is compiled once for each processor, from mostly the same sources. The tools of a cross build
 * share few sources with its product.
 */
function isUniversal(entries: readonly Entry[]): boolean {
  const forMacOs = entries.filter(({ target, purpose }) => !purpose && parseTriple(target).os === 'macos');
  const sourcesOf = (some: Entry[]) =>
    new Set(some.flatMap(({ sources }) => sources.map(({ path }) => path)));
  const native = sourcesOf(forMacOs.filter(isNative));
  const foreign = [...sourcesOf(forMacOs.filter((entry) => !isNative(entry)))];
  return foreign.filter((source) => native.has(source)).length > foreign.length / 2;
}

/**
 * If the baseline is a cross build, marks what it compiled for this machine as build tools. Nothing is marked if
 * one of those outputs is an artifact or, where the config names no artifacts, if a workload runs one.
 */
export function markHostTools({ ledger, root }: Build, { artifacts, train, bench }: Config): void {
  const entries = ledger.succeeded().filter(({ purpose }) => !purpose);
  if (entries.every((entry) => isNative(entry) || entry.rawFormat === undefined) || isUniversal(entries))
    return;
  const native = entries.filter(isNative);
  const commands = [...train, ...bench].flatMap(({ run, serve }) =>
    [run, serve ?? []].flat().flatMap(allWords),
  );
  const wanted = new Set(
    (artifacts ? matchFiles(artifacts, root) : commands).map((name) => path.basename(name)),
  );
  const products = (artifacts ? native : native.filter(({ link }) => link)).map(({ output }) =>
    path.basename(output),
  );
  // Cargo links `app-HASH`, and gives it its plain name afterwards.
  if (products.some((name) => wanted.has(name) || wanted.has(name.replace(/-[0-9a-f]{16}/, '')))) return;
  for (const entry of native)
    ledger.add({ ...entry, purpose: 'build-tool', skip: HOST_TOOL, rawFormat: undefined });
}

/** Keeps a later build from profiling the build tools, which would otherwise get the counts of the target's code. */
export function skippingHostTools({ ledger }: Build): Layer {
  const isCross = ledger.succeeded().some(({ skip }) => skip?.code === HOST_TOOL.code);
  return (job, next) =>
    next(
      isCross && !job.step.purpose && runsNatively(job.step.target)
        ? { ...job, step: { ...job.step, purpose: 'build-tool' }, skip: HOST_TOOL }
        : job,
    );
}

/** The emulator that this build's profiled code needs to run here, if any. */
export function emulatorOf({ ledger }: Build): string | undefined {
  const profiled = ledger.compiles().filter(({ rawFormat }) => rawFormat);
  if (isUniversal(profiled)) return undefined;
  return (
    unique(profiled.flatMap(({ target }) => emulatorFor(parseTriple(target)) ?? [])).join(' and ') ||
    undefined
  );
}

export const emulationNote = (emulator: string): Diagnostic =>
  note(
    'measured-under-emulation',
    `The speed-up was measured under ${emulator}, so it is not the one that the real system will see.`,
    'Time the delivered program there.',
  );

/**
 * Leaves freestanding code uninstrumented. Only a link shows that code has no C library, so this uses the baseline's
 * links.
 */
export function skippingFreestanding({ ledger, tree: baselineTree }: Build, tree: Tree): Layer {
  const entries = ledger.succeeded();
  const inputs = unique(entries.flatMap(({ freestanding, inputs }) => (freestanding ? inputs : [])));
  const members = new Set(
    inputs.flatMap((name) => objectsIn(baselineTree.path(name))).map(({ name }) => name),
  );
  const isMember = (output: string) => members.has(output.slice(output.lastIndexOf('/') + 1));
  const skipped = new Set([...inputs, ...entries.flatMap(outputsOf).filter(isMember)]);
  return (job, next) => {
    const isSkipped = skipped.size > 0 && skipped.has(tree.name(tree.locate(job.cwd, job.step.output)));
    return next(isSkipped ? skipping(job, NO_C_LIBRARY) : job);
  };
}
