// Decides how often each build must run before a difference is held against the candidate. Equal results cost no further run.
import { remember, unique } from '../../base/collections.js';
import type { Comparer, Disturbance, Observation, RunVerdict } from './observation.js';

export interface RunSource {
  compare: Comparer;
  /** Undefined if the run failed, or cannot be disturbed in that way. */
  runBaseline(disturbance?: Disturbance): Promise<Observation | undefined>;
  runCandidate(disturbance?: Disturbance): Promise<Observation | undefined>;
}

/**
 * A plain run comes first: it follows the candidate's, so a date that has moved on is seen to vary. The first slow clock
 * is mild, because a benchmark that sizes its work by the clock takes that much longer.
 */
const ALWAYS = [undefined, 1 / 4, 37, 'paused', 'padded'] as const;
/** Other speeds bring other units and widths. Plain runs follow, for as long as the output is seen to vary. */
const PLAN = [...ALWAYS, 1 / 60, 1300, 1 / 1700, undefined, 3];
const MOST_RUNS = 30;
const CANDIDATE_REPEATS = 4;
/** Once the repeats have taken this long, only the necessary ones follow. */
const BUDGET_SECONDS = 120;

const speedOf = ({ disturbance }: Observation) => (typeof disturbance === 'number' ? disturbance : 1);
export const faultsIn = (verdict: RunVerdict): RunVerdict => verdict.filter(({ difference }) => difference);
const agrees = (verdict: RunVerdict) => faultsIn(verdict).length === 0;

/** Adds the runs that it makes to `baseline`, which holds at least one. */
export async function judge(baseline: Observation[], candidate: Observation, source: RunSource) {
  const deadline = performance.now() + BUDGET_SECONDS * 1000;
  const repeats = new Map<number, Promise<Observation>>();
  const repeat = (id: number, speed?: number) =>
    remember(repeats, id, async () => (await source.runCandidate(speed)) ?? candidate);

  /** Where the baseline's lines race, a line counts as out of place only if it is so in each of the candidate's runs. */
  async function compare(known: readonly Observation[], run: Observation): Promise<RunVerdict> {
    const verdict = await source.compare(known, run);
    const races = verdict.some(({ reorders }) => reorders);
    const kinds = () => String(unique(faultsIn(verdict).map(({ difference }) => difference?.kind)));
    for (let id = 0; races && id < CANDIDATE_REPEATS && kinds() === 'order'; id++) {
      const again = await source.compare(known, await repeat(id));
      for (const fault of faultsIn(verdict)) {
        const { difference } = again.find(({ output }) => output?.name === fault.output?.name) ?? fault;
        if (difference && (difference.kind !== 'order' || !difference.places)) continue;
        const recurring = new Set(difference?.places);
        const places = fault.difference?.places?.filter((place) => recurring.has(place));
        const isLeft = places ? places.length > 0 : difference;
        Object.assign(fault, {
          difference: isLeft ? { ...fault.difference, places } : undefined,
          reorders: true,
        });
      }
    }
    return verdict;
  }

  /** A fast clock may cut work short at a time limit. So what only it explains must agree under a slow clock. */
  async function decide(): Promise<RunVerdict> {
    const verdict = await compare(baseline, candidate);
    const others = baseline.filter((run) => speedOf(run) <= 1);
    if (!agrees(verdict) || agrees(await compare(others, candidate))) return verdict;
    const slowest = Math.min(...others.map(speedOf));
    const confirmation = await compare(others, slowest < 1 ? await repeat(slowest, slowest) : candidate);
    return agrees(confirmation) ? verdict : confirmation;
  }

  /** A wrong result is not forgiven for being rare, but the baseline may have the same rare result. */
  async function isNoisy(name?: string): Promise<boolean> {
    const varies = (runs: Observation[]) =>
      unique(runs.map(({ outputs }) => outputs.find((output) => output.name === name)?.digest)).length > 1;
    return varies(baseline.filter(({ disturbance }) => !disturbance)) || varies([candidate, await repeat(0)]);
  }

  let verdict = await decide();
  for (let count = 0; !agrees(verdict) && count < MOST_RUNS; count++) {
    if (count >= ALWAYS.length && performance.now() > deadline) break;
    if (count === PLAN.length && !(await isNoisy(faultsIn(verdict)[0]?.output?.name))) break;
    const run = await source.runBaseline(PLAN[count]);
    // The oldest plain repeat makes way, so that a search over many candidates keeps a bounded number.
    if (run && baseline.push(run) > MOST_RUNS) baseline.splice(1 + PLAN.length, 1);
    if (run) verdict = await decide();
  }
  return verdict;
}
