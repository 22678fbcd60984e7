// Two builds that run one workload in rounds, under the same noise and the same conditions.
import { once } from 'node:events';
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import type { Workload } from '../../config/schema.js';
import type { LoadedFile, Trace } from '../../guard/trace.js';
import { isLinked } from '../../binary/binaries.js';
import { isFile, isInside, statOf } from '../../system/files.js';
import { keepCoreBusy, lastCore } from './meter.js';
import type { Venue } from '../run.js';
import { isServerTheSubject } from '../subject.js';
import type { Round } from './measurement.js';
import { Client } from './same-client.js';
import { takeSample, type Doings, type Sample, type SampleOptions } from './sample.js';
import type { Inventory } from '../../build/inventory.js';

export interface Rivals {
  baseline: Venue;
  candidate: Venue;
  /** The baseline's. */
  inventory: Inventory;
}

type Side = keyof Round;

const SIDES = ['baseline', 'candidate'] as const;
const inRandomOrder = () => (Math.random() < 0.5 ? SIDES : SIDES.toReversed());

const SLIGHT_BYTES = 1 << 20;
/** A longer run is its own warm-up. */
const LONGEST_WARM_UP_SECONDS = 5;
/** A server that needs less than this has had nothing to do. */
export const LEAST_SERVER_SECONDS = 0.005;

export class Duel {
  /** Set where the server is what is measured. */
  client: Client | undefined;
  /** Whether the figures may owe something to a client that differs between the builds. */
  hasOwnClients = false;
  /** False if its runs were seen to start neither a program of the build nor an emulator on this machine. */
  runsHere = false;
  private warmsUp = false;
  private readonly changes: Partial<Record<Side, string[]>> = {};

  constructor(
    readonly workload: Workload,
    private readonly rivals: Rivals,
    private readonly common: Pick<SampleOptions, 'log' | 'meter'>,
  ) {}

  /** The first round, with the runs before it that show how to run the others. */
  async open(): Promise<Round> {
    if (this.workload.serve === undefined) return this.round((side) => this.firstRun(side));
    const { baseline, candidate, inventory } = this.rivals;
    const cold = await this.firstRun('baseline', ({ server, client }) => {
      this.hasOwnClients = !server || !client;
      if (!server || !client || !isServerTheSubject({ server, client }, { root: baseline.root, inventory }))
        return;
      this.client ??= new Client(client, baseline.root);
    });
    await this.firstRun('candidate', ({ client = [], serverLater = [] }) => {
      const own = [
        this.client?.spare(serverLater, candidate.root),
        this.client?.missedBy(client, candidate.root),
      ];
      this.hasOwnClients ||= own.some((names) => names?.length);
    });
    if (!this.client || cold.seconds > LONGEST_WARM_UP_SECONDS) return this.alternate();
    // Not every client can run twice against one server. It may fail, hang, or find its work done.
    const impatient = { ...this.workload, timeout: 2 + 4 * cold.seconds };
    const warm = await this.unlessItFails(this.run('baseline', { warmsUp: true }, impatient));
    const isBusy = (sample: Sample) => (sample.server?.cpuSeconds ?? 0) >= LEAST_SERVER_SECONDS;
    this.warmsUp = warm !== undefined && (isBusy(warm) || !isBusy(cold));
    return this.alternate();
  }

  /** One after the other. */
  alternate(): Promise<Round> {
    return this.round((side) => this.run(side));
  }

  /** Both start together on one core, so that whatever slows the machine slows both. */
  async shareCore(isScored: boolean): Promise<Round> {
    const core = lastCore();
    const [ready, done] = [new Meeting(), new Meeting()];
    // A score is by the wall clock, so the later build must not get the core to itself once the other has ended.
    const { meter } = this.common;
    const afterRun = isScored && meter ? () => keepCoreBusy(meter, core, done.arrive()) : undefined;
    const round: Partial<Round> = {};
    const runs = await Promise.allSettled(
      inRandomOrder().map(async (side) => {
        try {
          round[side] = await this.run(side, { core, beforeRun: () => ready.arrive(), afterRun });
        } finally {
          for (const meeting of [ready, done]) meeting.callOff();
        }
      }),
    );
    for (const run of runs) if (run.status === 'rejected') throw run.reason;
    return round as Round;
  }

  run(side: Side, options: Partial<SampleOptions> = {}, workload = this.workload): Promise<Sample> {
    const { client, warmsUp, common } = this;
    const log = `${common.log}-${side}`;
    // The baseline gets the stand-ins too, so that both run files that are equally fresh.
    return takeSample(workload, this.rivals[side], {
      ...common,
      log,
      client,
      warmsUp,
      changes: this.changes[side],
      ...options,
    });
  }

  /** For a run that tries something that the workload may not bear. */
  async unlessItFails<T>(attempt: Promise<T>): Promise<T | undefined> {
    try {
      return await attempt;
    } catch (cause) {
      if (SIDES.some((side) => this.rivals[side].signal.aborted) || !(cause instanceof Failure)) throw cause;
      return undefined;
    }
  }

  close(): void {
    this.client?.close();
  }

  private async round(run: (side: Side) => Promise<Sample>): Promise<Round> {
    const round: Partial<Round> = {};
    for (const side of inRandomOrder()) round[side] = await run(side);
    return round as Round;
  }

  /** Learns which files a run changes. If saving them took part of its time, it is not the one that counts. */
  private async firstRun(side: Side, inspect?: (doings: Doings) => void): Promise<Sample> {
    const seen = { written: [] as string[], bytes: 0 };
    const sample = await this.keepingWhatItBuilds(side, (doings) => {
      inspect?.(doings);
      this.runsHere ||= runsHere(doings, this.rivals[side].root);
      seen.written = doings.written;
      seen.bytes = sum(doings.written, (file) => statOf(file)?.size ?? 0);
    });
    this.changes[side] = seen.written;
    return seen.bytes > SLIGHT_BYTES && this.workload.serve === undefined ? this.run(side) : sample;
  }

  /** `make bench` and `cargo bench` first build what they run. That stays, or every round would time the compiler. */
  private async keepingWhatItBuilds(side: Side, inspect: (doings: Doings) => void): Promise<Sample> {
    const artifacts = new Set(
      this.rivals.inventory.mainFiles().map((name) => path.join(this.rivals[side].root, name)),
    );
    const held: { trace?: Trace; stays?: boolean } = {};
    try {
      const first = await this.run(side, {
        inspect(doings) {
          inspect(doings);
          if (buildsWhatItRuns(doings) && !doings.written.some((file) => artifacts.has(file)))
            held.trace = doings.keep();
        },
      });
      if (!held.trace) return first;
      const check = (doings: Doings) => {
        inspect(doings);
        held.stays = !buildsWhatItRuns(doings);
      };
      const again = await this.unlessItFails(this.run(side, { inspect: check }));
      return held.stays && again ? again : first;
    } finally {
      if (!held.stays) held.trace?.undo();
      held.trace?.close();
    }
  }
}

function runsHere({ client, server = [] }: Doings, root: string): boolean {
  const isSign = ({ path: file, content }: LoadedFile) =>
    /^(qemu-|wine)/.test(path.basename(file)) || (isInside(root, file) && isLinked(content));
  return !client || [...client, ...server].some(isSign);
}

function buildsWhatItRuns({ client, written }: Doings): boolean {
  if (!client) return written.some((file) => isFile(file) && isLinked(file));
  const made = new Set(written);
  return client.some((file) => made.has(file.path));
}

/** Where the first of two waits for the second. */
class Meeting {
  private readonly over = new AbortController();
  private readonly met = once(this.over.signal, 'abort');
  private arrivals = 0;

  async arrive(): Promise<void> {
    if (++this.arrivals === SIDES.length) this.callOff();
    await this.met;
  }

  callOff(): void {
    this.over.abort();
  }
}
