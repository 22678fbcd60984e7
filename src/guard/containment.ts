// The guards of one run's builds. It starts their traces, and swaps their installs when the builds take turns.
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { Failure, note, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { makeFolder, remove, statOf } from '../system/files.js';
import { tryLock, type Unlock } from '../system/lock.js';
import { isLinux } from '../system/platform.js';
import { allWords, type ShellLine } from '../system/shell-line.js';
import { cleanUpIfOrphaned } from '../system/watchdog.js';
import type { Redirection } from '../workspace/tree.js';
import type { BuiltCode } from './built-code.js';
import type { Installs, LiftedInstall } from './installs.js';
import { findLauncher, type Launcher } from './launcher.js';
import { findPlaces, type Places, type Surroundings } from './places.js';
import { finishRun, newRunFolder, openInstalls, recoverRuns, tracesIn } from './recovery.js';
import { SupervisedTrace } from './supervised-trace.js';
import type { Guard, Trace, TraceOptions } from './trace.js';

const AFTER_KILL = fileURLToPath(new URL('./after-kill.js', import.meta.url));

export interface ContainmentOptions extends Surroundings {
  report: Report;
}

interface GuardedBuild {
  copy: string;
  /** Its install, while another build's is in place. */
  lifted?: LiftedInstall;
}

export class Containment {
  readonly built: BuiltCode;
  /** Set where the path of the user's tree leads to the copy. */
  readonly redirection: Redirection | undefined;
  private readonly places: Places;
  private readonly installs: Installs;
  /** The open traces, with the time at which each began. */
  private readonly traces = new Map<Trace, number>();
  /** The build whose install is in place. */
  private current: GuardedBuild | undefined;
  /** Builds run side by side, and their work on the installs must not overlap. */
  private queue: Promise<unknown> = Promise.resolve();
  private count = 0;

  private constructor(
    private readonly launcher: Launcher,
    private readonly folder: string,
    private readonly unlock: Unlock | undefined,
    private readonly options: ContainmentOptions,
  ) {
    this.places = findPlaces(options);
    const redirects = launcher.redirects && !this.places.needsOriginal;
    this.redirection = redirects ? { from: options.original, except: this.places.shared } : undefined;
    ({ installs: this.installs, built: this.built } = openInstalls(folder, this.places.caches));
    makeFolder(path.join(folder, 'daemons'));
    cleanUpIfOrphaned(folder, [process.execPath, AFTER_KILL, folder]);
  }

  /** Undefined where commands cannot be followed. */
  static async open(options: ContainmentOptions): Promise<Containment | undefined> {
    const { state, env, report } = options;
    await recoverRuns(state, report);
    const launcher = await findLauncher(env);
    if (!('obstacle' in launcher)) {
      const folder = newRunFolder(state);
      return new Containment(launcher, folder, await tryLock(folder), options);
    }
    const message = `pgokit cannot keep commands from changing your tree, or undo what they install: ${launcher.obstacle}.`;
    const fix = 'Keep the paths in your commands relative to the root, and install only with `package`.';
    // On other systems this is always so, and the manual says it.
    if (isLinux) report(note('unguarded', message, launcher.remedy ? `${launcher.remedy} Or: ${fix}` : fix));
    return undefined;
  }

  guard(copy: string): Guard {
    const build = { copy };
    return {
      followsCommands: true,
      catchesCompilers: this.launcher.catches,
      canSample: this.launcher.catches && process.arch === 'x64',
      trace: (options = {}) => this.startTrace(build, options),
    };
  }

  /** Finds what the commands so far have installed. Call this before a private copy is overwritten or removed. */
  inspect(): Promise<void> {
    return this.inTurn(() => this.installs.inspect());
  }

  /** As of the last inspection. */
  hasInstalled(): boolean {
    return this.installs.outcome.programs.size > 0;
  }

  async close(): Promise<void> {
    for (const trace of [...this.traces.keys()]) trace.close();
    // The supervisors of daemons stop guarding when this folder is gone.
    remove(path.join(this.folder, 'daemons'));
    try {
      (await this.inTurn(() => finishRun(this.folder, this.installs))).forEach(this.options.report);
    } finally {
      this.unlock?.();
    }
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.queue.then(work);
    this.queue = done.catch(() => undefined);
    return done;
  }

  /** Each build has to find its own program wherever it installed that. */
  private async switchTo(build: GuardedBuild): Promise<void> {
    const { current, installs } = this;
    if (current === build) return;
    if (current) {
      const runningSinceMs = Math.min(...this.traces.values());
      current.lifted = await installs.undo(path.join(this.folder, 'lifted'), runningSinceMs);
    }
    this.current = build;
    const failed = [...installs.outcome.failed.keys()];
    if (failed.length > 0)
      throw new Failure(
        'system-error',
        `The next build cannot start, as the last one's change to ${listSome(failed)} could not be undone.`,
        'Correct the cause that the warning `install-left` names, and run again.',
      );
    if (build.lifted) installs.reinstate(build.lifted);
    build.lifted = undefined;
  }

  private startTrace(build: GuardedBuild, options: TraceOptions): Trace {
    const { undoable, delivers, builds, timed, samples } = options;
    const { original, state, report } = this.options;
    const { copy } = build;
    const { installs, places } = this;
    const shared = this.redirection?.except ?? [];
    for (const part of shared) makeMountPoint(path.join(copy, path.relative(original, part)));
    const plan = {
      ...{
        original,
        copy,
        undoable,
        builds,
        timed,
        samples,
        shared,
        own: places.own,
        open: places.open,
        caches: places.caches,
      },
      protected: [...places.protected, ...(delivers ? [] : [state.path('out')]), state.path('profile')],
      installs: delivers ? undefined : installs.changes.journal.folder,
      started: Math.floor(this.built.startedMs / 1000),
      daemons: path.join(this.folder, 'daemons'),
      owner: process.pid,
      redirect: this.redirection !== undefined,
      ...(this.launcher.catches && options.catching),
    };
    const folder = path.join(tracesIn(this.folder), String(this.count++));
    const trace = new SupervisedTrace(this.launcher.program, folder, plan, {
      report,
      beforeCommand: () =>
        this.inTurn(async () => {
          await this.switchTo(build);
          if (delivers) installs.keep();
          else if (builds || !this.built.copies.has(copy))
            installs.changes.mark('copy', [copy], String(builds ? Infinity : Date.now()));
        }),
      onClose: () => {
        this.traces.delete(trace);
        if (builds && !delivers) installs.changes.mark('copy', [copy], String(Date.now() + 1));
        else installs.changes.update();
      },
    });
    this.traces.set(trace, Date.now());
    return trace;
  }
}

/** sudo and its kin cannot work under the launcher, unless the user is root already. */
export const needsPrivileges = (line: ShellLine | string): boolean =>
  process.getuid?.() !== 0 && allWords(line).some((word) => /(^|\/)(sudo|doas|pkexec|su)$/.test(word));

function makeMountPoint(folder: string): void {
  if (!statOf(folder)) makeFolder(folder);
}
