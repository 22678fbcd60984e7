// Finds which ingredient breaks a build, in which files or functions, and the mildest remedy for each. No I/O.
import { neededAmong } from '../base/bisect.js';
import type { RemedyName } from '../ingredients/remedies.js';
import type { Addition } from '../ingredients/table.js';

/** The build that failed, with something taken away or added. */
export interface Trial {
  /** Taken out of the whole build. */
  without?: readonly Addition[];
  /** The ingredient that `spared` do without, and that `remedied` get a remedy against. */
  against?: Addition;
  spared?: readonly string[];
  remedied?: readonly Remedied[];
}

export interface Remedied {
  /** Absent for all of them. */
  suspect?: string;
  remedy: RemedyName;
}

export interface Tally {
  runs: number;
  failures: number;
}

export interface Lab {
  /** What the build has, the first to blame first. The last one takes all the others with it, but for BOLT. */
  ingredients: readonly Addition[];
  /** Builds it, and runs the check until it has run or failed that often. A build that fails is certain to. */
  run(trial: Trial, until: Tally): Promise<Tally>;
  /** Files, or functions for BOLT. Known once the build has passed without the ingredient. */
  suspects(ingredient: Addition): readonly string[];
  remedies(ingredient: Addition, suspect?: string): readonly RemedyName[];
}

/** Filled in as the search goes, so that one which is stopped still has what it found. */
export interface Findings {
  /** Of the build as it failed. */
  repeats?: Tally;
  ingredient?: Addition;
  suspects?: number;
  /** Each has to be treated, and there may be more until there is a cure. */
  culprits: readonly string[];
  cure?: Required<Pick<Trial, 'against' | 'spared' | 'remedied'>>;
  obstacle?: 'too-rare' | 'fails-anyway' | 'no-suspect' | 'unsteady';
}

/** With the first failure, these make four in a row. */
const REPEATS: Tally = { failures: 3, runs: 30 };
/** The chance that a broken build passes all its runs in one trial. */
const RISK = 0.01;
/** Beyond this many culprits, one flag for all files is more likely the cure. */
const FEW = 4;
/** Each search that contradicts itself is followed by one with this many times the runs. */
const [ATTEMPTS, MORE_RUNS] = [3, 4];

/** How often a build has to pass. One failure is left out of the rate, which a lucky streak would overstate. */
export function runsNeeded({ runs, failures }: Tally): number {
  return failures === runs ? 1 : Math.ceil(Math.log(RISK) / Math.log(1 - (failures - 1) / runs));
}

type Note = (more: Partial<Findings>) => void;
type Conclusion = Pick<Findings, 'cure' | 'obstacle'>;

class Contradiction extends Error {}

export async function searchCure(lab: Lab, findings: Findings, onProgress: () => void): Promise<void> {
  const note: Note = (more) => {
    Object.assign(findings, more);
    onProgress();
  };
  const repeats = await lab.run({}, REPEATS);
  note({ repeats });
  note(
    repeats.failures < Math.min(2, repeats.runs)
      ? { obstacle: 'too-rare' }
      : await searchUntilSteady(lab, repeats, note),
  );
}

async function searchUntilSteady(lab: Lab, repeats: Tally, note: Note): Promise<Conclusion> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      return await searchOnce(lab, runsNeeded(repeats) * MORE_RUNS ** attempt, note);
    } catch (cause) {
      if (!(cause instanceof Contradiction)) throw cause;
      note({ ingredient: undefined, suspects: undefined, culprits: [] });
    }
  }
  return { obstacle: 'unsteady' };
}

async function searchOnce(lab: Lab, runs: number, note: Note): Promise<Conclusion> {
  const verdicts = new Map<string, boolean>();
  async function passes(trial: Trial, times = runs): Promise<boolean> {
    const key = JSON.stringify([trial, times]);
    if (!verdicts.has(key))
      verdicts.set(key, (await lab.run(trial, { runs: times, failures: 1 })).failures === 0);
    return verdicts.get(key) === true;
  }
  // A failure is certain, and a pass only likely. So all that is concluded rests on a pass that was confirmed.
  async function confirm(trial: Trial): Promise<void> {
    if (!(await passes(trial, runs + REPEATS.failures - 1))) throw new Contradiction();
  }

  // BOLT works on the linked program, so it may be a second cause beside any other. A later search finds that.
  const [first] = lab.ingredients;
  const aside = (ingredient: Addition) => (first === 'bolt' && ingredient !== first ? [first] : []);
  const lacking = (ingredient: Addition): Trial => ({ without: [...aside(ingredient), ingredient] });
  const last = lab.ingredients.at(-1);
  if (!last || !(await passes(lacking(last)))) return { obstacle: 'fails-anyway' };
  const against = (await firstThat(lab.ingredients, (ingredient) => passes(lacking(ingredient)))) ?? last;

  const suspects = lab.suspects(against);
  const base = { without: aside(against), against };
  const sparing = (spared: readonly string[]): Trial => ({ ...base, spared });
  const conclude = async (spared: readonly string[], remedied: readonly Remedied[]) => {
    await confirm({ ...base, spared, remedied });
    return { cure: { against, spared, remedied } };
  };
  const firstRemedy = (suspect: string | undefined, around: Trial) => {
    const choices = lab.remedies(against, suspect).map((remedy): Remedied => ({ suspect, remedy }));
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
