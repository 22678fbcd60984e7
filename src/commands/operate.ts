// What every command stands on: the project, its lock, its diagnostics and its result.
import path from 'node:path';
import { error, UsageFailure, type Report } from '../base/diagnostic.js';
import type { Emit } from '../base/events.js';
import { withSecretsOf } from '../base/redaction.js';
import { escapeRegExp } from '../base/wording.js';
import { configFileOf, loadProject, type Project, type ProjectOptions } from '../config/project.js';
import type { Context } from '../context/context.js';
import { cachingProver } from '../build/prover.js';
import { realPath, remove, writeJson } from '../system/files.js';
import { hostEnvironment, type Environment } from '../system/host.js';
import { ToolchainRegistry } from '../toolchains/registry.js';
import { lockProject } from '../workspace/lock.js';
import { trimLogs } from '../workspace/logs.js';
import { State } from '../workspace/state.js';
import { folderPattern } from '../workspace/tree.js';
import { diagnose } from './diagnosis.js';
import { newResult, type Result } from './result.js';

export interface Options extends ProjectOptions {
  /** Default: the process's own. */
  env?: Environment;
  signal?: AbortSignal;
  onEvent?: Emit;
}

/** Commands that work on the same builds share their ledgers, by this name. Any other has its own. */
const LEDGERS: Partial<Record<string, string>> = {
  ...{ run: 'run', tune: 'run' },
  ...{ instrument: 'in-place', train: 'in-place', optimize: 'in-place', exec: 'in-place', flags: 'in-place' },
};

const READS_ONLY = ['clean', 'doctor', 'explain', 'export', 'init', 'report'];

function contextFor(
  project: Project,
  state: State,
  result: Result,
  options: Options,
  defer: Context['defer'],
): Context {
  const { command } = result;
  const cwd = realPath(path.resolve(options.cwd ?? '.'));
  const env = hostEnvironment(options.env ?? process.env);
  const { signal = new AbortController().signal, onEvent: emit = () => undefined } = options;
  const toolchains = new ToolchainRegistry(env, signal);
  const ledgers = LEDGERS[command] ?? command;
  const inCwd = new RegExp(`${folderPattern(cwd).source}${escapeRegExp(path.sep)}`, 'g');
  const context: Context = {
    ...project,
    ...{ cwd, env, signal, state, toolchains, emit, defer },
    prove: cachingProver(toolchains, signal, (diagnostic) => context.report(diagnostic)),
    logFile: (name) => state.path('logs', ledgers === 'run' ? '' : command, name),
    ledgerFile: (name) => state.path('ledgers', ledgers, name),
    report(diagnostic) {
      const shown = { ...diagnostic };
      for (const key of ['message', 'fix', 'detail'] as const)
        if (shown[key]) shown[key] = shown[key].replace(inCwd, '');
      if (result.diagnostics.some(({ id, message }) => id === shown.id && message === shown.message)) return;
      result.diagnostics.push(shown);
      emit({ type: 'diagnostic', diagnostic: shown });
    },
    async stage(name, work, reason) {
      signal.throwIfAborted();
      emit({ type: 'stage-started', stage: name, reason });
      const started = performance.now();
      const value = await work();
      const seconds = (performance.now() - started) / 1000;
      result.stages.push({ name, seconds, reason });
      emit({ type: 'stage-finished', stage: name, seconds });
      return value;
    },
    reuseStage(name) {
      result.stages.push({ name, seconds: 0, reused: true });
      emit({ type: 'stage-reused', stage: name });
    },
  };
  return context;
}

/**
 * Runs a command and returns its result, with all that `work` had filled in, also when it fails. A command that only
 * reads takes no lock, and leaves result.json to describe the last one that did something.
 */
export async function operate<Extra extends object = object>(
  command: string,
  options: Options,
  work: (context: Context, result: Result & Partial<Extra>) => Promise<void> | void,
  readsOnly = READS_ONLY.includes(command),
): Promise<Result & Partial<Extra>> {
  const result = newResult(command) as Result & Partial<Extra>;
  const state = new State(path.dirname(configFileOf(options)));
  const cleanUps: (() => Promise<void> | void)[] = [];
  let unlock: (() => void) | undefined;
  let report: Report = (diagnostic) => {
    result.diagnostics.push(diagnostic);
    options.onEvent?.({ type: 'diagnostic', diagnostic });
  };
  async function attempt(step: () => unknown): Promise<void> {
    try {
      await step();
    } catch (cause) {
      const interrupted = options.signal?.aborted ?? false;
      result.status = 'failed';
      result.exitStatus = interrupted ? 130 : cause instanceof UsageFailure ? 2 : 1;
      report(
        interrupted
          ? error(
              'interrupted',
              'Stopped before the end.',
              command === 'run' || command === 'tune'
                ? `\`pgokit ${command} --resume\` keeps the finished stages.`
                : 'Run the same command again.',
            )
          : diagnose(cause, state.folder),
      );
    }
  }

  await attempt(async () => {
    if (!readsOnly) {
      unlock = await lockProject(state);
      // A full disk may keep any new result from being written, and the last one must not pass for it.
      remove(state.path('result.json'));
    }
    const context = contextFor(await loadProject(options), state, result, options, (cleanUp) =>
      cleanUps.unshift(cleanUp),
    );
    ({ report } = context);
    if (unlock) {
      state.create();
      context.defer(() => trimLogs(state.path('logs')));
      // What stays if this process is killed.
      const unfinished = error(
        'interrupted',
        `\`pgokit ${command}\` is running, or was killed.`,
        'Wait for it, or run it again.',
      );
      writeJson(state.path('result.json'), {
        ...result,
        status: 'failed',
        exitStatus: 130,
        diagnostics: [unfinished],
      });
    }
    const { env, config } = context;
    const environments = [env, ...[...config.train, ...config.bench].map((workload) => workload.env ?? {})];
    await withSecretsOf(environments, () => work(context, result));
  });
  for (const cleanUp of cleanUps) await attempt(cleanUp);
  await attempt(() => {
    if (!unlock) return;
    state.create();
    writeJson(state.path('result.json'), result);
    // The report shows the last findings of each kind.
    writeJson(state.path('results', `${command}.json`), result);
  });
  unlock?.();
  return result;
}
