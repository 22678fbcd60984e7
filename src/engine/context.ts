// What the engine is given by the command that drives it. It returns values, and never sees that command's result.
import fs from 'node:fs';
import path from 'node:path';
import type { Report } from '../base/diagnostic.js';
import type { Emit } from '../base/events.js';
import type { Project } from '../config/project.js';
import type { Prover } from '../formats/proof.js';
import { makeFolder, remove } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import type { State } from '../workspace/state.js';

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
}

/** An empty folder that lasts as long as the command. */
export function scratchFor({ state, defer }: Context): string {
  const folder = fs.mkdtempSync(path.join(makeFolder(state.privateFolder('scratch')), 'part-'));
  defer(() => remove(path.dirname(folder)));
  return folder;
}
