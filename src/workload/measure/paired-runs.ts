// Runs one workload in two builds under equal conditions, so that a difference in time comes from the delivered code.
//
// Each run starts from the same files, and the builds take turns in random order. The first runs show what else has to
// be made equal: the client of a server, a warm-up, and a program that the workload compiles before it runs.
import path from 'node:path';
import { Failure, type Diagnostic } from '../../base/diagnostic.js';
import { binaryKind, isLinked } from '../../binary/binaries.js';
import { packageKind } from '../../binary/packages.js';
import type { Build } from '../../build/builder.js';
import type { Workload } from '../../config/schema.js';
import type { LoadedFile } from '../../guard/trace.js';
import { isFile, isInside } from '../../system/files.js';
import type { Replacement } from '../replacement.js';
import type { RunEffects, Runner, RunRecord, WorkloadOptions } from '../runner.js';
import { isServerTheSubject } from '../subject.js';
import { BaselineClient } from './baseline-client.js';
import type { Round } from './measurement.js';
import { timedRunOf, type TimedRun } from './timed-run.js';

type BuildRole = keyof Round;

/** The baseline's version of the code that a workload runs, and that is not delivered. verify/harness.ts makes it. */
export interface Harness {
  /** The files that each build runs in place of its own. */
  files: ReadonlyMap<Build, readonly Replacement[]>;
  /** Throws `Unmeasurable` if a run has loaded the build's own harness in spite of `files`. */
  check?(build: Build, loaded: readonly LoadedFile[]): void;
  /** Says which harness was measured. */
  note?: Diagnostic;
}

export interface BuildPair extends Record<BuildRole, Build> {
  harness?: Harness;
}

const ROLES = ['baseline', 'candidate'] as const;
const inRandomOrder = () => (Math.random() < 0.5 ? ROLES : ROLES.toReversed());

/** A first run counts as a round if the guard took less than this share of its time. */
const NEGLIGIBLE_SHARE = 0.002;
/** A longer run is its own warm-up. */
const LONGEST_WARM_UP_SECONDS = 5;
/** A server that uses less CPU time than this has had nothing to do. */
export const LEAST_SERVER_SECONDS = 0.005;

export class PairedRuns {
  /** Set where the server, and not its client, is what is measured. */
  client: BaselineClient | undefined;
  /** Whether the builds may have run different clients, whose gain would then be in the figures. */
  hasOwnClients = false;
  /** False if the runs were seen to start neither a program of the build nor an emulator on this machine. */
  runsHere = false;
  private warmUp = false;
  /** What each build's first run has shown. */
  private readonly known: Partial<Record<BuildRole, Pick<WorkloadOptions, 'expectedWrites' | 'unfollowed'>>> =
    {};

  constructor(
    readonly runner: Runner,
    readonly workload: Workload,
    private readonly builds: BuildPair,
    private readonly log: string,
  ) {}

  /** Returns the first round, after the runs that show how to make the rounds fair. */
  async open(): Promise<Round> {
    if (this.workload.serve === undefined) return this.round((role) => this.firstRun(role));
    const { baseline, candidate } = this.builds;
    const cold = await this.firstRun('baseline', ({ serverLoaded: server, loaded: client }) => {
      this.hasOwnClients = !server || !client;
      if (server && client && isServerTheSubject({ server, client }, baseline))
        this.client ??= new BaselineClient(client, baseline.root);
    });
    await this.firstRun('candidate', ({ loaded = [], serverLoadedLate = [] }) => {
      const own = [
        this.client?.exclude(serverLoadedLate, candidate.root),
        this.client?.bypassedBy(loaded, candidate.root),
      ];
      this.hasOwnClients ||= own.some((names) => names?.length);
    });
    if (!this.client || cold.seconds > LONGEST_WARM_UP_SECONDS) return this.alternate();
    // Not every client can run twice against one server. It may fail, hang, or find its work done.
    const limited = { ...this.workload, timeout: 2 + 4 * cold.seconds };
    const warm = await this.unlessItFails(this.run('baseline', { warmUp: true }, limited));
    const isBusy = ({ server }: TimedRun) => (server?.cpuSeconds ?? 0) >= LEAST_SERVER_SECONDS;
    this.warmUp = warm !== undefined && (isBusy(warm) || !isBusy(cold));
    return this.alternate();
  }

  alternate(): Promise<Round> {
    return this.round((role) => this.run(role));
  }

  /** A printed score goes by the wall clock, so with `isScored` the slower build must never get the core to itself. */
  async shareCore(isScored: boolean): Promise<Round> {
    const roles = inRandomOrder();
    const records = await this.runner.runOnOneCore(
      roles.map((role) => [this.builds[role], this.workload, this.optionsFor(role)]),
      isScored,
    );
    const runOf = (role: BuildRole) => this.timed(role, records[roles.indexOf(role)] as RunRecord);
    return { baseline: runOf('baseline'), candidate: runOf('candidate') };
  }

  async run(
    role: BuildRole,
    options: Partial<WorkloadOptions> = {},
    workload = this.workload,
  ): Promise<TimedRun> {
    return this.timed(
      role,
      await this.runner.run(this.builds[role], workload, { ...this.optionsFor(role), ...options }),
    );
  }

  /** For an experiment that the workload may not tolerate. */
  async unlessItFails<T>(attempt: Promise<T>): Promise<T | undefined> {
    try {
      return await attempt;
    } catch (cause) {
      if (ROLES.some((role) => this.builds[role].signal.aborted) || !(cause instanceof Failure)) throw cause;
      return undefined;
    }
  }

  close(): void {
    this.client?.close();
  }

  /** The baseline's files are replaced too, so that both builds run files that have just been written. */
  private optionsFor(role: BuildRole): WorkloadOptions {
    return {
      log: `${this.log}-${role}`,
      undo: 'now',
      meter: true,
      replace: this.builds.harness?.files.get(this.builds[role]),
      replaceClient: this.client?.replacements(),
      warmUp: this.warmUp,
      ...this.known[role],
    };
  }

  private timed(role: BuildRole, record: RunRecord): TimedRun {
    return timedRunOf(this.workload, record, this.builds[role].title);
  }

  private async round(run: (role: BuildRole) => Promise<TimedRun>): Promise<Round> {
    const round: Partial<Round> = {};
    for (const role of inRandomOrder()) round[role] = await run(role);
    return round as Round;
  }

  /**
   * Learns what a run loads and writes. `make bench` and `cargo bench` first compile what they run. Those files are kept
   * if the next run then compiles nothing, since otherwise every round would time the compiler.
   */
  private async firstRun(role: BuildRole, inspect?: (effects: RunEffects) => void): Promise<TimedRun> {
    const { runner, workload } = this;
    const { [role]: build, harness } = this.builds;
    const observe = async () => {
      const record = await runner.run(build, workload, {
        ...this.optionsFor(role),
        undo: 'later',
        tracesServer: true,
      });
      held.unshift(record);
      inspect?.(record);
      this.runsHere ||= runsHere(record, build.root);
      return record;
    };
    const held: RunRecord[] = [];
    let last: RunRecord;
    try {
      const first = (last = await observe());
      const artifacts = new Set(
        this.builds.baseline.inventory.mainFiles().map((name) => path.join(build.root, name)),
      );
      if (compilesWhatItRuns(first) && !first.written?.some((file) => artifacts.has(file.path))) {
        runner.undoSetup(first);
        const second = await this.unlessItFails(observe());
        if (second && !compilesWhatItRuns(second)) {
          harness?.check?.(build, second.loaded ?? []);
          runner.undo((last = second));
          runner.keep(first);
          held.length = 0;
        }
      }
      if (last === first) harness?.check?.(build, first.loaded ?? []);
    } finally {
      for (const record of held) runner.undo(record);
    }
    const { written = [], writes, guardSeconds = 0, seconds } = last;
    // A run that may be installing code has to stay under the guard, which undoes that.
    const mayInstall =
      !writes || writes.some(({ path: file }) => !isInside(build.root, file) && holdsCode(file));
    this.known[role] = { expectedWrites: written.map((file) => file.path), unfollowed: !mayInstall };
    const isInflated = workload.serve === undefined && guardSeconds > NEGLIGIBLE_SHARE * seconds;
    return isInflated ? this.run(role) : this.timed(role, last);
  }
}

const holdsCode = (file: string) => Boolean(binaryKind(file) ?? packageKind(file));

export const isEmulator = (file: LoadedFile): boolean => /^(qemu-|wine)/.test(path.basename(file.path));

function runsHere({ loaded, serverLoaded = [] }: RunEffects, root: string): boolean {
  const isEvidence = (file: LoadedFile) =>
    isEmulator(file) || (isInside(root, file.path) && isLinked(file.content));
  return !loaded || [...loaded, ...serverLoaded].some(isEvidence);
}

function compilesWhatItRuns({ loaded, written = [] }: RunEffects): boolean {
  const paths = new Set(written.map((file) => file.path));
  return loaded
    ? loaded.some((file) => paths.has(file.path))
    : [...paths].some((file) => isFile(file) && isLinked(file));
}
