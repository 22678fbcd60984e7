// The guards of one run's builds.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { Socket } from 'node:net';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { unique } from '../base/collections.js';
import { note, warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { makeFolder, remove, statOf, writeJson } from '../system/files.js';
import { isLinux } from '../system/platform.js';
import { allWords, type ShellLine } from '../system/shell-line.js';
import type { Redirection } from '../workspace/tree.js';
import { BuiltCode } from './built-code.js';
import { Installs } from './installs.js';
import { findLauncher, type Launcher } from './launcher.js';
import { findPlaces, type Places, type Surroundings } from './places.js';
import { buildsIn, copyNoteIn, recoverRuns, tracesIn } from './recovery.js';
import { SupervisedTrace } from './supervised-trace.js';
import type { Guard, Trace, TraceOptions } from './trace.js';

const JANITOR = fileURLToPath(new URL('./janitor.js', import.meta.url));

export interface ContainmentOptions extends Surroundings {
  report: Report;
  signal: AbortSignal;
}

interface GuardedBuild {
  copy: string;
  folder: string;
  installs: Installs;
  /** Its open traces, each with the way to take over what it has installed so far. */
  traces: Map<Trace, () => void>;
}

export class Containment {
  readonly built: BuiltCode;
  /** Set where the path of the user's tree leads to the copy. */
  readonly redirection: Redirection | undefined;
  private readonly places: Places;
  private readonly builds: GuardedBuild[] = [];
  private readonly dismissJanitor: () => void;
  /** The build whose install is in place. */
  private current: GuardedBuild | undefined;
  private count = 0;

  private constructor(
    private readonly launcher: Launcher,
    private readonly folder: string,
    private readonly options: ContainmentOptions,
  ) {
    this.places = findPlaces(options);
    const redirects = launcher.redirects && !this.places.needsOriginal;
    this.redirection = redirects ? { from: options.original, except: this.places.shared } : undefined;
    this.built = new BuiltCode(folder);
    this.dismissJanitor = startJanitor(folder);
    makeFolder(path.join(folder, 'daemons'));
  }

  /** Undefined where commands cannot be followed. */
  static async open(options: ContainmentOptions): Promise<Containment | undefined> {
    const runs = await recoverRuns(options.state);
    const launcher = await findLauncher(options.env);
    if (typeof launcher !== 'string')
      return new Containment(launcher, fs.mkdtempSync(path.join(makeFolder(runs), 'run-')), options);
    const message = `pgokit cannot keep commands from changing your tree, or undo what they install: ${launcher}.`;
    const fix = 'Keep the paths in your commands relative to the root, and install only with `package`.';
    // Elsewhere this is always so, and the manual says it.
    if (isLinux) options.report(note('unguarded', message, fix));
    return undefined;
  }

  guard(copy: string): Guard {
    const folder = path.join(buildsIn(this.folder), this.nextName());
    writeJson(copyNoteIn(folder), copy);
    const build = { copy, folder, installs: new Installs(folder), traces: new Map<Trace, () => void>() };
    this.builds.push(build);
    return {
      catchesCompilers: this.launcher.catches,
      trace: (options = {}) => this.startTrace(build, options),
    };
  }

  hasInstalled(): boolean {
    return this.builds.some(({ installs }) => installs.programs.size > 0);
  }

  close(): void {
    const { report } = this.options;
    for (const trace of this.builds.flatMap(({ traces }) => [...traces.keys()])) trace.close();
    const failed = this.current?.installs.undo() ?? [];
    const programs = unique(this.builds.flatMap(({ installs }) => [...installs.programs]));
    if (failed.length > 0) {
      const message = `The build installed ${listSome(failed)}, which could not be put back as before and may be instrumented.`;
      report(warning('install-left', message, 'Remove it, or install it again from a plain build.'));
    } else if (programs.length > 0) {
      const message = `The build installed ${listSome(programs)} before it was verified, so pgokit has undone that install.`;
      report(
        note('install-undone', message, 'Install with `package`, which runs in the build that is delivered.'),
      );
    }
    remove(this.folder);
    this.dismissJanitor();
  }

  /** Sorts in the order in which the names were given. */
  private nextName(): string {
    return String(this.count++).padStart(6, '0');
  }

  /** Builds take turns, so each finds its own program wherever it installed that. */
  private turnTo(build: GuardedBuild): void {
    if (this.current === build) return;
    for (const settle of this.current?.traces.values() ?? []) settle();
    this.current?.installs.lift();
    this.current = build;
    build.installs.reinstate();
  }

  private startTrace(build: GuardedBuild, options: TraceOptions): Trace {
    const { undoable = false, delivers = false, savesLarge = false } = options;
    const { original, state, report, signal } = this.options;
    const { copy, installs, traces } = build;
    if (delivers) {
      this.turnTo(build);
      installs.keep();
      for (const other of this.builds) other.installs.programs.clear();
    }
    const shared = this.redirection?.except ?? [];
    for (const part of shared) makeMountPoint(path.join(copy, path.relative(original, part)));
    const plan = {
      original,
      copy,
      protected: [...this.places.protected, ...(delivers ? [] : [state.path('out')]), state.path('profile')],
      own: this.places.own,
      open: this.places.open,
      shared,
      daemons: path.join(this.folder, 'daemons'),
      owner: process.pid,
      redirect: this.redirection !== undefined,
      undoable,
      'keeps-installs': delivers,
      'saves-large': savesLarge,
      ...(this.launcher.catches && options.catching),
    };
    const folder = path.join(tracesIn(build.folder), this.nextName());
    let settled = 0;
    const settle = () => {
      const entries = trace.journal.entries();
      if (this.current === build) {
        installs.addFrom(
          { folder, copy, entries: entries.slice(settled), wasKilled: signal.aborted },
          this.built,
        );
        installs.noteVersions(entries);
      }
      settled = entries.length;
    };
    const trace = new SupervisedTrace(this.launcher.program, folder, plan, {
      launching: () => this.turnTo(build),
      closing(setuidPrograms) {
        traces.delete(trace);
        settle();
        remove(folder);
        if (setuidPrograms.length > 0) report(setuidWarning(setuidPrograms));
      },
    });
    traces.set(trace, settle);
    return trace;
  }
}

export const setuidWarning = (programs: string[]) =>
  warning(
    'setuid-blocked',
    `${listSome(programs)} cannot gain privileges under the guard that pgokit puts in front of each command.`,
    'Install with `package`, whose line may use sudo. For any other step, set PGOKIT_GUARD=off.',
  );

/** sudo and its kin cannot work under the launcher, unless the user is root already. */
export const needsPrivileges = (line: ShellLine | string): boolean =>
  process.getuid?.() !== 0 && allWords(line).some((word) => /(^|\/)(sudo|doas|pkexec|su)$/.test(word));

function makeMountPoint(folder: string): void {
  if (!statOf(folder)) makeFolder(folder);
}

/** A shell that waits for pgokit's end of a pipe to close, which costs far less than a waiting Node. */
function startJanitor(run: string): () => void {
  const janitor = spawn('/bin/sh', ['-c', 'read -r _ || exec "$@"', 'sh', process.execPath, JANITOR, run], {
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  janitor.unref();
  janitor.stdin.on('error', () => undefined);
  if (janitor.stdin instanceof Socket) janitor.stdin.unref();
  return () => janitor.stdin.end('done\n');
}
