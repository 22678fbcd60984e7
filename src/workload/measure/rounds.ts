// Repeats rounds, by the better of the two methods, until the answer is clear or the time is up.
import type { Report } from '../../base/diagnostic.js';
import { sharedCoreWarning } from './advice.js';
import type { Duel } from './duel.js';
import { costsOf, estimateOf, type Method, type Round, type Series } from './measurement.js';
import { disagree, isEnough, type Limits } from './statistics.js';

export interface Observer {
  onRound(): void;
  report: Report;
}

/** What the rounds came to. */
export interface Finding {
  method: Method;
  rounds: Round[];
  deciding: Series[];
  beside?: Series[];
  /** The same by the other method. */
  crossCheck?: Series[];
}

/** Picks what is compared out of the rounds. */
type Reading = (rounds: Round[]) => Series[];

/** How far two ways of measuring may differ beyond their noise. */
export const TOLERANCE = 0.02;
const CROSS_CHECK_ROUNDS = 4;

export class Rounds {
  constructor(
    private readonly duel: Duel,
    /** The alternating rounds so far. */
    private readonly apart: Round[],
    private readonly limits: Limits,
    private readonly observer: Observer,
  ) {}

  /** Shares a core if there is a way to read such rounds. */
  async take(readApart: Reading, readShared: Reading | undefined): Promise<Finding> {
    const { duel, apart, limits } = this;
    const alternate = () => duel.alternate();
    const inTurn = (crossCheck?: Series[]): Finding => ({
      method: 'alternating',
      rounds: apart,
      deciding: readApart(apart),
      crossCheck,
    });
    const shared = readShared ? await this.shareCore(readShared, readShared === readApart) : [];
    const deciding = readShared?.(shared) ?? [];
    if (deciding.length === 0) {
      await this.untilClear(apart, alternate, readApart);
      return inTurn();
    }
    if (limits.trial) return { method: 'shared-core', rounds: shared, deciding };

    // Sharing a core shares its caches too, and processor time leaves out waiting and other cores.
    const agree = () => !disagree(estimateOf(deciding), estimateOf(readApart(apart)), TOLERANCE);
    const isChecked = (seconds: number) =>
      apart.length >= (seconds > limits.seconds / 3 ? 2 : CROSS_CHECK_ROUNDS);
    await this.until(apart, alternate, isChecked);
    if (!agree()) await this.untilClear(apart, alternate, readApart);
    if (agree()) return { method: 'shared-core', rounds: shared, deciding, crossCheck: readApart(apart) };
    this.observer.report(sharedCoreWarning(duel.workload, deciding, readApart(apart)));
    return inTurn(deciding);
  }

  /** No rounds if two servers turn out to want the same port. One then fails, or stands idle. */
  private async shareCore(read: Reading, isScored: boolean): Promise<Round[]> {
    const { duel, apart } = this;
    const rounds: Round[] = [];
    const next = () => duel.shareCore(isScored);
    if (duel.client) {
      const first = await duel.unlessItFails(next());
      const wasBusy = (side: keyof Round) =>
        (first?.[side].server?.cpuSeconds ?? 0) > (apart[0]?.[side].server?.cpuSeconds ?? 0) / 4;
      if (!first || !wasBusy('baseline') || !wasBusy('candidate')) return [];
      rounds.push(first);
    }
    await this.untilClear(rounds, next, read);
    return rounds;
  }

  /** Also stops if the rounds no longer have anything to read in common. */
  private untilClear(rounds: Round[], next: () => Promise<Round>, read: Reading): Promise<void> {
    const { limits } = this;
    return this.until(rounds, next, (seconds) => {
      if (rounds.length === 0) return false;
      const series = read(rounds);
      if (series.length === 0 || isEnough(costsOf(series), seconds, limits)) return true;
      return limits.trial?.isSettled(estimateOf(series), seconds / limits.seconds) ?? false;
    });
  }

  private async until(rounds: Round[], next: () => Promise<Round>, isDone: (seconds: number) => boolean) {
    for (const started = performance.now(); !isDone((performance.now() - started) / 1000);) {
      rounds.push(await next());
      this.observer.onRound();
    }
  }
}
