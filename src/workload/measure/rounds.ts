// Repeats rounds until the interval is narrow or the time is up. Sharing a core is less noisy than taking turns, but is
// trusted only if a few alternating rounds agree with it.
import type { Report } from '../../base/diagnostic.js';
import { sharedCoreWarning } from './advice.js';
import type { PairedRuns } from './paired-runs.js';
import { costsOf, estimateOf, roundsBetween, type Method, type Round, type Series } from './measurement.js';
import { disagree, stoppingRule, type GainBetween, type Limits } from './statistics.js';

export interface RoundObserver {
  onRound(): void;
  report: Report;
}

export interface RoundsResult {
  method: Method;
  rounds: Round[];
  /** How `deciding` was read from the rounds. */
  read: SeriesReader;
  deciding: Series[];
  beside?: Series[];
  /** The deciding quantity as the other method measured it. */
  crossCheck?: Series[];
}

/** Picks what is compared out of the rounds. */
type SeriesReader = (rounds: Round[]) => Series[];

export const gainsIn =
  ({ rounds, read }: Pick<RoundsResult, 'rounds' | 'read'>): GainBetween =>
  (from, to) =>
    estimateOf(read(roundsBetween(rounds, from, to)));

/** Runs a round of the builds with these numbers, or of all. */
type NextRound = (numbers?: number[]) => Promise<Round>;

/** How far two ways of measuring may differ beyond their noise. */
export const TOLERANCE = 0.02;
const CROSS_CHECK_ROUNDS = 4;

export class Rounds {
  constructor(
    private readonly runs: PairedRuns,
    /** The alternating rounds so far. */
    private readonly alternating: Round[],
    private readonly limits: Limits,
    private readonly observer: RoundObserver,
  ) {}

  /** Shares a core if `readShared` is given. */
  async take(readAlternating: SeriesReader, readShared: SeriesReader | undefined): Promise<RoundsResult> {
    const { runs, alternating, limits } = this;
    const alternate: NextRound = (numbers) => runs.alternate(numbers);
    const inTurn = (crossCheck?: Series[]): RoundsResult => ({
      method: 'alternating',
      rounds: alternating,
      read: readAlternating,
      deciding: readAlternating(alternating),
      crossCheck,
    });
    const shared = readShared ? await this.shareCore(readShared, readShared === readAlternating) : [];
    const deciding = readShared?.(shared) ?? [];
    if (!readShared || deciding.length === 0) {
      await this.untilClear(alternating, alternate, readAlternating);
      return inTurn();
    }
    const together: RoundsResult = { method: 'shared-core', rounds: shared, read: readShared, deciding };
    if (limits.stillRacing) return together;

    // Sharing a core shares its caches too, and CPU time leaves out waiting and the use of several cores.
    const agree = () => !disagree(estimateOf(deciding), estimateOf(readAlternating(alternating)), TOLERANCE);
    const isChecked = (seconds: number) =>
      alternating.length >= (seconds > limits.seconds / 3 ? 2 : CROSS_CHECK_ROUNDS);
    await this.until(alternating, alternate, isChecked);
    if (!agree()) await this.untilClear(alternating, alternate, readAlternating);
    if (agree()) return { ...together, crossCheck: readAlternating(alternating) };
    this.observer.report(sharedCoreWarning(runs.workload, deciding, readAlternating(alternating)));
    return inTurn(deciding);
  }

  /** Returns no rounds if the servers need the same port, which shows in one of them failing or staying idle. */
  private async shareCore(read: SeriesReader, isScored: boolean): Promise<Round[]> {
    const { runs, alternating } = this;
    const rounds: Round[] = [];
    const next: NextRound = (numbers) => runs.shareCore(isScored, numbers);
    if (runs.client) {
      const first = await runs.unlessItFails(next());
      const served = (round: Round | undefined, number: number) =>
        round?.runs.get(number)?.server?.cpuSeconds ?? 0;
      const wasBusy = (number: number) => served(first, number) > served(alternating[0], number) / 4;
      if (!first || !runs.all.every(wasBusy)) return [];
      rounds.push(first);
    }
    await this.untilClear(rounds, next, read);
    return rounds;
  }

  /** Also stops if the rounds no longer have a score in common. */
  private untilClear(rounds: Round[], next: NextRound, read: SeriesReader): Promise<void> {
    const { limits } = this;
    const isEnough = stoppingRule(limits);
    let racing: number[] | undefined;
    return this.until(
      rounds,
      () => next(racing),
      (seconds) => {
        if (rounds.length === 0) return false;
        const series = read(rounds);
        if (series.length === 0 || isEnough(costsOf(series), seconds)) return true;
        racing = limits.stillRacing?.(gainsIn({ rounds, read }), seconds / limits.seconds);
        return racing?.length === 0;
      },
    );
  }

  private async until(rounds: Round[], next: () => Promise<Round>, isDone: (seconds: number) => boolean) {
    const { runner } = this.runs;
    for (const started = runner.now(); !isDone(runner.now() - started);) {
      rounds.push(await next());
      this.observer.onRound();
    }
  }
}
