// A cross build also compiles generators for this machine, and its programs are timed under an emulator.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { note, type Diagnostic } from '../base/diagnostic.js';
import type { Config } from '../config/schema.js';
import type { Entry } from '../intercept/ledger.js';
import { allWords } from '../system/shell-line.js';
import type { Skip } from '../toolchains/family.js';
import type { Layer } from '../toolchains/job.js';
import { emulatorFor, runsNatively } from '../toolchains/runners.js';
import { parseTriple } from '../toolchains/target.js';
import { matchFiles } from './artifacts.js';
import type { Build } from './builder.js';

const HOST_TOOL: Skip = { code: 'host-tool', reason: 'a tool for this machine in a cross build' };

const isNative = ({ target }: Entry) => runsNatively(parseTriple(target));

/**
 * If the baseline is a cross build, marks what it compiled for this machine as build tools. Those stay products if
 * one is an artifact or, where the config names none, if a workload runs one.
 */
export function markHostTools({ ledger, root }: Build, { artifacts, train, bench }: Config): void {
  const entries = ledger.succeeded().filter(({ purpose }) => !purpose);
  if (entries.every((entry) => isNative(entry) || entry.rawFormat === undefined)) return;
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

/** Keeps a later build from profiling them, and so from giving them the counts of the target's code. */
export function sparingHostTools({ ledger }: Build): Layer {
  const isCross = ledger.succeeded().some(({ skip }) => skip?.code === HOST_TOOL.code);
  return (job, next) =>
    next(
      isCross && !job.step.purpose && runsNatively(job.step.target)
        ? { ...job, step: { ...job.step, purpose: 'build-tool' }, skip: HOST_TOOL }
        : job,
    );
}

/** What this build's profiled code needs to run here, if it cannot run by itself. */
export function emulatorOf({ ledger }: Build): string | undefined {
  const profiled = ledger.compiles().filter(({ rawFormat }) => rawFormat);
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
