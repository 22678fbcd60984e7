// What every command needs around its own work: loading the project, the lock, clean-ups, diagnostics and result.json.
// A command never throws. Whatever ends it or one of its clean-ups becomes a diagnostic in its result.
import path from 'node:path';
import { inspect } from 'node:util';
import { error, Failure, UsageFailure, type Report, localText, sharedText } from '../base/diagnostic.js';
import type { Emit } from '../base/events.js';
import { withSecretsOf } from '../base/redaction.js';
import { escapeRegExp } from '../base/wording.js';
import { configFileOf, loadProject, type Project, type ProjectOptions } from '../config/project.js';
import type { Context } from '../context/context.js';
import { keepStandardInput } from '../context/standard-input.js';
import { cachedProbe } from '../build/probe-cache.js';
import { withoutOnDemandBroker } from '../intercept/on-demand.js';
import { realPath, remove, writeJson } from '../system/files.js';
import { hostEnvironment, type Environment } from '../system/host.js';
import { ToolchainRegistry } from '../toolchains/registry.js';
import { lockProject } from '../workspace/lock.js';
import { trimLogs } from '../workspace/logs.js';
import { State } from '../workspace/state.js';
import { folderPattern } from '../workspace/tree.js';
import { diagnose, interruption } from './diagnosis.js';
import { newResult, type Result } from './result.js';

export interface Options extends ProjectOptions {
  /** Default: the process's own. */
  env?: Environment;
  signal?: AbortSignal;
  onEvent?: Emit;
}

/** Commands that work on the same builds share one folder of ledgers. Any other command has its own. */
const LEDGERS: Partial<Record<string, string>> = {
  ...{ run: 'run', tune: 'run' },
  ...{ instrument: 'in-place', train: 'in-place', optimize: 'in-place', exec: 'in-place', flags: 'in-place' },
};

const READS_ONLY = ['clean', 'doctor', 'env', 'explain', 'export', 'init', 'report'];

/** The result, which is shared, gets the harmless words of an excerpt. The event gets the whole excerpt. */
function reporterFor(result: Result, emit?: Emit, shorten = (text: string) => text): Report {
  return ({ id, severity, message, fix, detail }) => {
    const plain = { id, severity, message: shorten(message), fix: shorten(fix) };
    const withDetail = (text: typeof localText) => ({
      ...plain,
      ...(detail && { detail: shorten(text(detail)) }),
    });
    if (result.diagnostics.some((each) => each.id === id && each.message === plain.message)) return;
    result.diagnostics.push(withDetail(sharedText));
    emit?.({ type: 'diagnostic', diagnostic: withDetail(localText) });
  };
}

function contextFor(
  project: Project,
  state: State,
  result: Result,
  options: Options & { stdin?: number },
  defer: Context['defer'],
): Context {
  const { command } = result;
  const cwd = realPath(path.resolve(options.cwd ?? '.'));
  const env = withoutOnDemandBroker(hostEnvironment(options.env ?? process.env));
  const { signal = new AbortController().signal, onEvent: emit = () => undefined } = options;
  const toolchains = new ToolchainRegistry(env, signal);
  const ledgers = LEDGERS[command] ?? command;
  const inCwd = new RegExp(`${folderPattern(cwd).source}${escapeRegExp(path.sep)}`, 'g');
  const report = reporterFor(result, emit, (text) => text.replace(inCwd, ''));
  return {
    ...project,
    ...{ cwd, env, signal, state, toolchains, emit, report, defer },
    input:
      options.stdin === undefined
        ? undefined
        : keepStandardInput({ state, report, env, defer }, options.stdin),
    probeCompiler: cachedProbe(toolchains, signal, report),
    logFile: (name) => state.path('logs', ledgers === 'run' ? '' : command, name),
    ledgerFile: (name) => state.path('ledgers', ledgers, name),
    async stage(name, work) {
      signal.throwIfAborted();
      emit({ type: 'stage-started', stage: name });
      const started = performance.now();
      const value = await work();
      const seconds = (performance.now() - started) / 1000;
      result.stages.push({ name, seconds });
      emit({ type: 'stage-finished', stage: name, seconds });
      return value;
    },
    reuseStage(name) {
      result.stages.push({ name, seconds: 0, reused: true });
      emit({ type: 'stage-reused', stage: name });
    },
  };
}

/**
 * Runs a command and returns its result. If the command fails, the result keeps what `work` had filled in. A command
 * that only reads takes no lock and does not write result.json.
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
  let report = reporterFor(result, options.onEvent);
  async function attempt(step: () => unknown): Promise<void> {
    try {
      await step();
    } catch (cause) {
      const { signal, onEvent } = options;
      result.status = 'failed';
      result.exitStatus = signal?.aborted ? 130 : cause instanceof UsageFailure ? 2 : 1;
      if (signal?.aborted) report(interruption(command));
      // Any other error after Ctrl-C is a clean-up that failed, and the user has to know what it left behind.
      if (signal?.aborted && (cause === signal.reason || (cause as Error).name === 'AbortError')) return;
      report(diagnose(cause, state.folder, options.env ?? process.env));
      if (cause instanceof Error && !(cause instanceof Failure))
        onEvent?.({ type: 'detail', text: inspect(cause) });
    }
  }

  await attempt(async () => {
    if (!readsOnly) {
      unlock = await lockProject(state);
      // A full disk may keep any new result from being written, and the old one must not be mistaken for it.
      remove(state.path('result.json'));
    }
    const context = contextFor(await loadProject(options), state, result, options, (cleanUp) =>
      cleanUps.unshift(cleanUp),
    );
    ({ report } = context);
    if (unlock) {
      state.create();
      context.defer(() => trimLogs(state.path('logs')));
      // This result stays if the process is killed.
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
    await withSecretsOf(context.root, environments, () => work(context, result));
  });
  for (const cleanUp of cleanUps) await attempt(cleanUp);
  await attempt(() => {
    if (!unlock) return;
    state.create();
    writeJson(state.path('result.json'), result);
    // `pgokit report` shows the last result of each command.
    writeJson(state.path('results', `${command}.json`), result);
  });
  unlock?.();
  return result;
}
