// What later candidates can borrow from earlier ones, in place of a training or a search for a cure.
import { isDeepStrictEqual } from 'node:util';
import { unique } from '../base/collections.js';
import type { ProfileFormat } from '../formats/format.js';
import { COMPILER_FORMATS, refinementsOf } from '../formats/formats.js';
import { hasCounts, narrowedTo, type Profile } from '../profile/profile.js';
import { recipeName, type Recipe } from '../ingredients/recipe.js';
import type { Addition } from '../ingredients/table.js';

export interface Loan {
  profile: Profile;
  /** In the build that it was made for. */
  match: number;
}

export class Lender {
  constructor(
    /** By what the counts depend on. */
    readonly loans = new Map<string, Loan>(),
    /** The recipes so far, with the cures that they needed. */
    readonly cured: Recipe[] = [],
  ) {}

  learn(profile: Profile, match: number, isTrainedAnew: boolean): void {
    this.cured.push(profile.recipe);
    for (const { key, formats } of shareableRounds(profile.recipe))
      if (isTrainedAnew || !this.loans.has(key))
        this.loans.set(key, { profile: narrowedTo(profile, formats), match });
  }

  lend(recipe: Recipe): Loan | undefined {
    return shareableRounds(recipe)
      .map(({ key }) => this.loans.get(key))
      .findLast(Boolean);
  }

  /** That of plain PGO, once it has been built. */
  usualMatch(): number | undefined {
    return this.loans.get(recipeName({}))?.match;
  }

  buildsNeeded(recipe: Recipe): number {
    const known = this.lend(recipe)?.profile;
    const untrained = refinementsOf(recipe).filter((format) => !(known && hasCounts(known, format)));
    return 1 + Number(!known) + untrained.length;
  }

  /** A cure holds for every later recipe that has the same ingredient, which saves a search for each. */
  withKnownCures(recipe: Recipe): Recipe {
    const earlier = this.cured.filter(({ compiler }) => compiler === recipe.compiler);
    const shares = (other: Recipe, key: Addition) =>
      isDeepStrictEqual(other[key as keyof Recipe], recipe[key as keyof Recipe]);
    const all = earlier.flatMap(
      (other) => other.cures?.filter(({ against }) => shares(other, against)) ?? [],
    );
    const cures = [...new Map(all.map((cure) => [JSON.stringify(cure), cure])).values()];
    const skipped = unique(earlier.flatMap((other) => (recipe.bolt && other.bolt_skip) || []));
    return {
      ...recipe,
      ...(cures.length > 0 && { cures }),
      ...(skipped.length > 0 && { bolt_skip: skipped }),
    };
  }
}

/** Each round of a recipe that other recipes can share, with the formats of the rounds up to it. */
function shareableRounds(recipe: Recipe): { key: string; formats: ProfileFormat[] }[] {
  // The first counts are taken before any switch acts.
  const { compiler, level, codegen_units, cpu } = recipe;
  let shared: Recipe = { compiler, level, codegen_units, cpu };
  let formats: ProfileFormat[] = [...COMPILER_FORMATS];
  // They mostly fit with and without LTO, but GCC's changes a few functions early, so those of the same kind go first.
  const rounds = ['', recipe.lto ? ', with LTO' : ', without LTO'].map((kind) => ({
    key: recipeName(shared) + kind,
    formats,
  }));
  for (const format of refinementsOf(recipe)) {
    if (!format.dependsOn) break;
    shared = { ...shared, ...format.dependsOn(recipe), [format.ingredient]: true };
    formats = [...formats, format];
    rounds.push({ key: recipeName(shared), formats });
  }
  return rounds;
}
