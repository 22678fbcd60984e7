// What the engine is given by the command that drives it. It returns values, and never sees that command's result.
import fs from 'node:fs';
import path from 'node:path';
import type { Report } from '../base/diagnostic.js';
import type { Emit } from '../base/events.js';
import type { Aside } from '../base/turns.js';
import type { Project } from '../config/project.js';
import type { Prover } from '../formats/proof.js';
import { makeFolder, remove } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import type { State } from '../workspace/state.js';
import type { Reuse } from '../build/reuse/reuse.js';

export interface Context extends Project {
  cwd: string;
  env: Environment;
  signal: AbortSignal;
  /** The file that every workload reads as its standard input. */
  input?: string;
  state: State;
  toolchains: ToolchainRegistry;
  prove: Prover;
  emit: Emit;
  report: Report;
  /** Paths in the folders that are this command's own. */
  logFile: (name: string) => string;
  ledgerFile: (name: string) => string;
  /** Shows and times a part of the work. `reason` says why a resumed run has to repeat it. */
  stage: <T>(name: string, work: () => T | Promise<T>, reason?: string) => Promise<T>;
  reuseStage: (name: string) => void;
  /** Runs when the command ends, however it ends. */
  defer: (cleanUp: () => Promise<void> | void) => void;
  /** Set for the builds of a search, which may take parts from each other. */
  reuse?: Reuse;
  /** Wraps the making of each build, which is the only work that may overlap with another context's. */
  whileBuilding?: Aside;
}

/** For builds that are a means to a finding: they show no stages, and have their logs and ledgers in `folder`. */
export const trialContext = (
  context: Context,
  folder: string,
  stop: AbortSignal,
  report: Report,
): Context => ({
  ...context,
  report,
  signal: AbortSignal.any([context.signal, stop]),
  emit: (event) => event.type !== 'plan' && context.emit(event),
  stage: async (_name, work) => work(),
  logFile: (name) => context.logFile(path.join(folder, name)),
  ledgerFile: (name) => context.ledgerFile(path.join(folder, name)),
});

/** An empty folder that lasts as long as the command. */
export function scratchFor({ state, defer }: Context): string {
  const folder = fs.mkdtempSync(path.join(makeFolder(state.privateFolder('scratch')), 'part-'));
  defer(() => remove(path.dirname(folder)));
  return folder;
}
