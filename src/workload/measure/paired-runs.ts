// Runs one workload in two or more builds under equal conditions, so that a difference in time comes from the delivered code.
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
import { isEmulator } from '../../toolchains/emulators.js';
import { isFile, isInside } from '../../system/files.js';
import type { Replacement } from '../replacement.js';
import type { RunEffects, Runner, RunRecord, WorkloadOptions } from '../runner.js';
import { isServerTheSubject } from '../subject.js';
import { BaselineClient } from './baseline-client.js';
import type { Round } from './measurement.js';
import { timedRunOf, type TimedRun } from './timed-run.js';

/** The baseline's version of the code that a workload runs, and that is not delivered. verify/harness.ts makes it. */
export interface Harness {
  /** The files that each build runs in place of its own. */
  files: ReadonlyMap<Build, readonly Replacement[]>;
  /** Throws `Unmeasurable` if a run has loaded the build's own harness in spite of `files`. */
  check?(build: Build, loaded: readonly LoadedFile[]): void;
  /** Says which harness was measured. */
  note?: Diagnostic;
}

export interface ComparedBuilds {
  /** The baseline, the candidate, and in a race the candidate's rivals. A build's number is its index here. */
  builds: readonly [Build, Build, ...Build[]];
  harness?: Harness;
}

export const [BASELINE, CANDIDATE] = [0, 1];

function inRandomOrder(numbers: readonly number[]): number[] {
  const left = [...numbers];
  return numbers.flatMap(() => left.splice(Math.floor(Math.random() * left.length), 1));
}

const roundOf = (runs: ReadonlyMap<number, TimedRun>): Round => ({
  baseline: runs.get(BASELINE) as TimedRun,
  candidate: runs.get(CANDIDATE) as TimedRun,
  runs,
});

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
  private readonly known: Pick<WorkloadOptions, 'expectedWrites' | 'unfollowed'>[] = [];

  constructor(
    readonly runner: Runner,
    readonly workload: Workload,
    private readonly compared: ComparedBuilds,
    private readonly log: string,
  ) {}

  /** The numbers of all the builds. */
  get all(): number[] {
    return [...this.compared.builds.keys()];
  }

  /** Returns the first round, after the runs that show how to make the rounds fair. */
  async open(): Promise<Round> {
    if (this.workload.serve === undefined) return this.round(this.all, (number) => this.firstRun(number));
    const [baseline] = this.compared.builds;
    const cold = await this.firstRun(BASELINE, ({ serverLoaded: server, loaded: client }) => {
      this.hasOwnClients = !server || !client;
      if (server && client && isServerTheSubject({ server, client }, baseline))
        this.client ??= new BaselineClient(client, baseline.root);
    });
    for (const number of this.all.slice(1))
      await this.firstRun(number, ({ loaded = [], serverLoadedLate = [] }) => {
        const { root } = this.build(number);
        const own = [this.client?.exclude(serverLoadedLate, root), this.client?.bypassedBy(loaded, root)];
        this.hasOwnClients ||= own.some((names) => names?.length);
      });
    if (!this.client || cold.seconds > LONGEST_WARM_UP_SECONDS) return this.alternate();
    // Not every client can run twice against one server. It may fail, hang, or find its work done.
    const limited = { ...this.workload, timeout: 2 + 4 * cold.seconds };
    const warm = await this.unlessItFails(this.run(BASELINE, { warmUp: true }, limited));
    const isBusy = ({ server }: TimedRun) => (server?.cpuSeconds ?? 0) >= LEAST_SERVER_SECONDS;
    this.warmUp = warm !== undefined && (isBusy(warm) || !isBusy(cold));
    return this.alternate();
  }

  alternate(numbers = this.all): Promise<Round> {
    return this.round(numbers, (number) => this.run(number));
  }

  /** A printed score goes by the wall clock, so with `isScored` the slower build must never get the core to itself. */
  async shareCore(isScored: boolean, numbers = this.all): Promise<Round> {
    const order = inRandomOrder(numbers);
    const records = await this.runner.runOnOneCore(
      order.map((number) => [this.build(number), this.workload, this.optionsFor(number)]),
      isScored,
    );
    return roundOf(
      new Map(order.map((number, at) => [number, this.timed(number, records[at] as RunRecord)])),
    );
  }

  async run(
    number: number,
    options: Partial<WorkloadOptions> = {},
    workload = this.workload,
  ): Promise<TimedRun> {
    return this.timed(
      number,
      await this.runner.run(this.build(number), workload, { ...this.optionsFor(number), ...options }),
    );
  }

  /** For an experiment that the workload may not tolerate. */
  async unlessItFails<T>(attempt: Promise<T>): Promise<T | undefined> {
    try {
      return await attempt;
    } catch (cause) {
      if (this.compared.builds.some(({ signal }) => signal.aborted) || !(cause instanceof Failure))
        throw cause;
      return undefined;
    }
  }

  close(): void {
    this.client?.close();
  }

  private build(number: number): Build {
    return this.compared.builds[number] as Build;
  }

  /** The baseline's files are replaced too, so that both builds run files that have just been written. */
  private optionsFor(number: number): WorkloadOptions {
    return {
      log: `${this.log}-${['baseline', 'candidate'][number] ?? `rival-${number - 1}`}`,
      undo: 'now',
      meter: true,
      replace: this.compared.harness?.files.get(this.build(number)),
      replaceClient: this.client?.replacements(),
      warmUp: this.warmUp,
      ...this.known[number],
    };
  }

  private timed(number: number, record: RunRecord): TimedRun {
    return timedRunOf(this.workload, record, this.build(number).title);
  }

  private async round(
    numbers: readonly number[],
    run: (number: number) => Promise<TimedRun>,
  ): Promise<Round> {
    const runs = new Map<number, TimedRun>();
    for (const number of inRandomOrder(numbers)) runs.set(number, await run(number));
    return roundOf(runs);
  }

  /**
   * Learns what a run loads and writes. `make bench` and `cargo bench` first compile what they run. Those files are kept
   * if the next run then compiles nothing, since otherwise every round would time the compiler.
   */
  private async firstRun(number: number, inspect?: (effects: RunEffects) => void): Promise<TimedRun> {
    const { runner, workload } = this;
    const [build, { harness }] = [this.build(number), this.compared];
    const observe = async () => {
      const record = await runner.run(build, workload, {
        ...this.optionsFor(number),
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
        this.build(BASELINE)
          .inventory.mainFiles()
          .map((name) => path.join(build.root, name)),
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
    this.known[number] = { expectedWrites: written.map((file) => file.path), unfollowed: !mayInstall };
    const isInflated = workload.serve === undefined && guardSeconds > NEGLIGIBLE_SHARE * seconds;
    return isInflated ? this.run(number) : this.timed(number, last);
  }
}

const holdsCode = (file: string) => Boolean(binaryKind(file) ?? packageKind(file));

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
