// Finds which ingredient breaks a build, in which files or functions, and the mildest remedy for each.
//
// A failure may be intermittent. A run that fails proves that a build is broken, but a run that passes only makes it
// likely to be right, so every conclusion rests on a trial that has passed several times. The runner does all the I/O.
import { hasScope } from '../ingredients/recipe.js';
import { neededAmong } from '../base/bisect.js';
import type { RemedyName } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';

/** The build that failed, with something taken away or added. */
export interface TrialChanges {
  /** Taken out of the whole build. */
  without?: readonly Addition[];
  /** The ingredient that `spared` do without, and that `remedied` get a remedy against. */
  against?: Addition;
  spared?: readonly string[];
  remedied?: readonly Remedied[];
}

export interface Remedied {
  /** Absent for every file. */
  suspect?: string;
  remedy: RemedyName;
}

export interface CheckResults {
  runs: number;
  failures: number;
}

export interface TrialRunner {
  /** In the order of blame. Taking out the last takes out all the others too, except those that act after the link. */
  ingredients: readonly Addition[];
  /** Builds the trial, and repeats the check until either count in `until` is reached. A failed build is one failed run. */
  run(trial: TrialChanges, until: CheckResults): Promise<CheckResults>;
  /** Files, or functions for an ingredient that acts after the link. Known once the build has passed without the ingredient. */
  suspects(ingredient: Addition): readonly string[];
  remedies(ingredient: Addition, suspect?: string): readonly RemedyName[];
}

/** Filled in as the search goes, so that a search that is stopped still has what it found. */
export interface CureFindings {
  /** How often the failure came back in the unchanged build. */
  repeats?: CheckResults;
  ingredient?: Addition;
  suspects?: number;
  /** Each needs a cure. Until `cure` is set, there may be more. */
  culprits: readonly string[];
  cure?: Required<Pick<TrialChanges, 'against' | 'spared' | 'remedied'>>;
  obstacle?: 'too-rare' | 'fails-anyway' | 'no-suspect' | 'unsteady';
}

/** With the first failure, these make four in a row. */
const REPEATS: CheckResults = { failures: 3, runs: 30 };
/** The chance that a broken build passes all its runs in one trial. */
const RISK = 0.01;
/** Beyond this many culprits, one flag for all files is more likely the cure. */
const FEW = 4;
/** Each search that contradicts itself is followed by one with this many times the runs. */
const [ATTEMPTS, MORE_RUNS] = [3, 4];

/** How often a build has to pass. One failure is left out of the rate, which a lucky streak would overstate. */
export function runsNeeded({ runs, failures }: CheckResults): number {
  return failures === runs ? 1 : Math.ceil(Math.log(RISK) / Math.log(1 - (failures - 1) / runs));
}

type AddFindings = (more: Partial<CureFindings>) => void;
type SearchOutcome = Pick<CureFindings, 'cure' | 'obstacle'>;

/** Two trials disagree, so one of them passed by chance. */
class Contradiction extends Error {}

export async function searchCure(
  runner: TrialRunner,
  findings: CureFindings,
  onProgress: () => void,
): Promise<void> {
  const note: AddFindings = (more) => {
    Object.assign(findings, more);
    onProgress();
  };
  const repeats = await runner.run({}, REPEATS);
  note({ repeats });
  if (repeats.failures < Math.min(2, repeats.runs)) {
    note({ obstacle: 'too-rare' });
    return;
  }
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      note(await searchOnce(runner, runsNeeded(repeats) * MORE_RUNS ** attempt, note));
      return;
    } catch (cause) {
      if (!(cause instanceof Contradiction)) throw cause;
      note({ ingredient: undefined, suspects: undefined, culprits: [] });
    }
  }
  note({ obstacle: 'unsteady' });
}

async function searchOnce(runner: TrialRunner, runs: number, note: AddFindings): Promise<SearchOutcome> {
  const verdicts = new Map<string, boolean>();
  async function passes(trial: TrialChanges, times = runs): Promise<boolean> {
    const key = JSON.stringify([trial, times]);
    if (!verdicts.has(key))
      verdicts.set(key, (await runner.run(trial, { runs: times, failures: 1 })).failures === 0);
    return verdicts.get(key) === true;
  }
  async function confirm(trial: TrialChanges): Promise<void> {
    if (!(await passes(trial, runs + REPEATS.failures - 1))) throw new Contradiction();
  }

  // A post-link optimizer may be a second cause beside any other, so it is left out here. A later search finds that.
  const isPostLink = (ingredient: Addition) => hasScope(ingredient, 'post-link');
  const aside = (ingredient: Addition) =>
    isPostLink(ingredient) ? [] : runner.ingredients.filter(isPostLink);
  const lacking = (ingredient: Addition): TrialChanges => ({ without: [...aside(ingredient), ingredient] });
  const last = runner.ingredients.at(-1);
  if (!last || !(await passes(lacking(last)))) return { obstacle: 'fails-anyway' };
  const against = (await firstThat(runner.ingredients, (ingredient) => passes(lacking(ingredient)))) ?? last;

  const suspects = runner.suspects(against);
  const base = { without: aside(against), against };
  const sparing = (spared: readonly string[]): TrialChanges => ({ ...base, spared });
  const conclude = async (spared: readonly string[], remedied: readonly Remedied[]) => {
    await confirm({ ...base, spared, remedied });
    return { cure: { against, spared, remedied } };
  };
  const firstRemedy = (suspect: string | undefined, around: TrialChanges) => {
    const choices = runner.remedies(against, suspect).map((remedy): Remedied => ({ suspect, remedy }));
    return firstThat(choices, (choice) =>
      passes({ ...around, remedied: [...(around.remedied ?? []), choice] }),
    );
  };
  const isSparable = suspects.length > 0 && (await passes(sparing(suspects), runs + REPEATS.failures - 1));
  if (!isSparable) await confirm(lacking(against));
  note({ ingredient: against, suspects: suspects.length });

  // A script's own test files have names that change, and so cannot be spared one by one.
  let forAll = isSparable ? undefined : await firstRemedy(undefined, base);
  const culprits =
    isSparable &&
    (await neededAmong(suspects, {
      suffices: (spared) => passes(sparing(spared)),
      async onNarrowed(found, rest) {
        await confirm(sparing([...rest, ...found]));
        note({ culprits: [...found] });
        if (found.length === FEW) forAll = await firstRemedy(undefined, base);
        return forAll !== undefined;
      },
    }));
  if (forAll) return conclude([], [forAll]);
  if (!culprits) return { obstacle: 'no-suspect' };
  note({ culprits });

  let [spared, remedied] = [culprits, [] as Remedied[]];
  for (const culprit of culprits) {
    const others = spared.filter((each) => each !== culprit);
    const found = await firstRemedy(culprit, { ...base, spared: others, remedied });
    if (found) [spared, remedied] = [others, [...remedied, found]];
  }
  return conclude(spared, remedied);
}

async function firstThat<T>(
  choices: readonly T[],
  works: (choice: T) => Promise<boolean>,
): Promise<T | undefined> {
  for (const choice of choices) if (await works(choice)) return choice;
  return undefined;
}
