// What a command gives the engine: the config, the abort signal, the event sinks and the services. A context never
// changes once it is made. The engine returns values, and never sees the command's result.
import fs from 'node:fs';
import path from 'node:path';
import type { Report } from '../base/diagnostic.js';
import type { Emit } from '../base/events.js';
import type { Project } from '../config/project.js';
import type { CompilerProbe } from '../formats/profilable.js';
import { makeFolder, remove } from '../system/files.js';
import type { Environment } from '../system/host.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import type { State } from '../workspace/state.js';

export type Context = Readonly<Project & CommandServices>;

interface CommandServices {
  cwd: string;
  env: Environment;
  signal: AbortSignal;
  /** The file that every workload reads as its standard input. */
  input?: string;
  state: State;
  toolchains: ToolchainRegistry;
  probeCompiler: CompilerProbe;
  emit: Emit;
  report: Report;
  /** Paths in this command's own folders for logs and ledgers. */
  logFile: (name: string) => string;
  ledgerFile: (name: string) => string;
  /** Shows and times a part of the work. */
  stage: <T>(name: string, work: () => T | Promise<T>) => Promise<T>;
  reuseStage: (name: string) => void;
  /** Runs when the command ends, however it ends. */
  defer: (cleanUp: () => Promise<void> | void) => void;
}

/** For the trial builds of a search. They show no stages, and write their logs and ledgers to `folder`. */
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

/** An empty folder that is removed when the command ends. */
export function scratchFor({ state, defer }: Pick<Context, 'state' | 'defer'>): string {
  const folder = fs.mkdtempSync(path.join(makeFolder(state.privateFolder('scratch')), 'part-'));
  defer(() => remove(path.dirname(folder)));
  return folder;
}
