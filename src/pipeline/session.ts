// What every command stands on: the project, its lock, its diagnostics and its result.
import path from 'node:path';
import { error, UsageFailure, type Diagnostic } from '../base/diagnostic.js';
import type { Emit } from '../base/events.js';
import { withSecretsOf } from '../base/redaction.js';
import { escapeRegExp } from '../base/wording.js';
import { configFileOf, loadProject, type Project, type ProjectOptions } from '../config/project.js';
import type { Recipe } from '../config/recipe.js';
import type { Config } from '../config/schema.js';
import { cachingProver } from '../phases/prover.js';
import type { Prover } from '../phases/proof.js';
import { realPath, remove, writeJson } from '../system/files.js';
import { hostEnvironment, type Environment } from '../system/host.js';
import { ToolchainRegistry } from '../toolchains/registry.js';
import { lockProject } from '../workspace/lock.js';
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

export class Session {
  readonly config: Config;
  /** The user's own tree. */
  readonly root: string;
  readonly cwd: string;
  readonly env: Environment;
  readonly signal: AbortSignal;
  readonly emit: Emit;
  readonly toolchains: ToolchainRegistry;
  readonly prove: Prover;
  private readonly cleanUps: (() => void)[] = [];

  constructor(
    readonly project: Project,
    readonly state: State,
    readonly result: Result,
    options: Options,
  ) {
    const { config } = project;
    this.config = config;
    this.root = project.root;
    this.cwd = realPath(path.resolve(options.cwd ?? '.'));
    this.env = hostEnvironment(options.env ?? process.env);
    this.signal = options.signal ?? new AbortController().signal;
    this.emit = options.onEvent ?? (() => undefined);
    this.toolchains = new ToolchainRegistry(this.env, this.signal);
    this.prove = cachingProver(this.toolchains, this.signal);
  }

  readonly report = (diagnostic: Diagnostic): void => {
    const clean = (text: string) =>
      text.replace(new RegExp(`${folderPattern(this.cwd).source}${escapeRegExp(path.sep)}`, 'g'), '');
    const { message, fix, detail } = diagnostic;
    const shown = {
      ...diagnostic,
      message: clean(message),
      fix: clean(fix),
      ...(detail && { detail: clean(detail) }),
    };
    if (this.result.diagnostics.some((other) => other.id === shown.id && other.message === shown.message))
      return;
    this.result.diagnostics.push(shown);
    this.emit({ type: 'diagnostic', diagnostic: shown });
  };

  async stage<T>(name: string, work: () => T | Promise<T>, reason?: string): Promise<T> {
    this.signal.throwIfAborted();
    this.emit({ type: 'stage-started', stage: name, reason });
    const started = performance.now();
    const value = await work();
    const seconds = (performance.now() - started) / 1000;
    this.result.stages.push({ name, seconds, reason });
    this.emit({ type: 'stage-finished', stage: name, seconds });
    return value;
  }

  reuseStage(name: string): void {
    this.result.stages.push({ name, seconds: 0, reused: true });
    this.emit({ type: 'stage-reused', stage: name });
  }

  /** A session with another recipe and a result of its own, which shows only its progress. */
  fork(recipe: Recipe | undefined, signal: AbortSignal): Session {
    const onEvent: Emit = (event) => {
      if (event.type === 'progress' || event.type === 'detail') this.emit(event);
    };
    const project = { ...this.project, config: { ...this.config, recipe } };
    const fork = new Session(project, this.state, newResult(this.result.command), {
      cwd: this.cwd,
      env: this.env,
      signal,
      onEvent,
    });
    this.defer(() => fork.close());
    return fork;
  }

  /** Runs when the command ends, however it ends. */
  defer(cleanUp: () => void): void {
    this.cleanUps.unshift(cleanUp);
  }

  close(): void {
    for (const cleanUp of this.cleanUps.splice(0)) cleanUp();
  }
}

/**
 * Runs a command and returns its result, also when it fails. A command that only reads takes no lock, and leaves
 * result.json to describe the last one that did something.
 */
export async function operate<Extra extends object = object>(
  command: string,
  options: Options,
  work: (session: Session) => Promise<Extra | undefined> | Promise<void>,
  access: 'writes' | 'reads' = 'writes',
): Promise<Result & Partial<Extra>> {
  const result = newResult(command);
  const state = new State(path.dirname(configFileOf(options)));
  let session: Session | undefined;
  let unlock: (() => void) | undefined;
  const fail = (cause: unknown) => {
    const interrupted = options.signal?.aborted ?? false;
    Object.assign(result, {
      status: 'failed',
      exitStatus: interrupted ? 130 : cause instanceof UsageFailure ? 2 : 1,
    });
    const diagnostic = interrupted
      ? error('interrupted', 'Stopped before the end.', '`pgokit run --resume` keeps the finished stages.')
      : diagnose(cause, state.folder);
    if (session) session.report(diagnostic);
    else {
      result.diagnostics.push(diagnostic);
      options.onEvent?.({ type: 'diagnostic', diagnostic });
    }
  };
  const attempt = async (step: () => unknown) => {
    try {
      await step();
    } catch (cause) {
      fail(cause);
    }
  };

  await attempt(async () => {
    if (access === 'writes') {
      unlock = await lockProject(state);
      // A full disk may keep any new result from being written, and the last one must not pass for it.
      remove(state.path('result.json'));
    }
    session = new Session(await loadProject(options), state, result, options);
    if (unlock) {
      state.create();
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
    const { env, config } = session;
    const environments = [env, ...[...config.train, ...config.bench].map((workload) => workload.env ?? {})];
    Object.assign(result, await withSecretsOf(environments, work.bind(null, session)));
  });
  await attempt(() => session?.close());
  await attempt(() => {
    if (!unlock) return;
    state.create();
    writeJson(state.path('result.json'), result);
    // The report shows the last findings of each kind.
    writeJson(state.path('results', `${command}.json`), result);
  });
  unlock?.();
  return result as Result & Partial<Extra>;
}
