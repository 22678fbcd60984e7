// The profiles and cures of a search's earlier recipes, which save later recipes a training or a search for a cure.
import { isDeepStrictEqual } from 'node:util';
import { remember } from '../base/collections.js';
import { COMPILER_FORMATS, refinementsOf } from '../formats/formats.js';
import {
  curesIn,
  keysWhere,
  recipeKey,
  recipeWithOnly,
  withCures,
  type Recipe,
} from '../ingredients/recipe.js';
import type { Addition } from '../ingredients/table.js';
import { hasCounts, narrowedTo, type Profile } from '../profile/profile.js';
import type { CacheKey, Store } from '../store/store.js';

export interface CachedProfile {
  profile: Profile;
  /** Its match in the build that it was trained for. */
  match: number;
}

const CURED = 'cured recipes';

export class ProfileCache {
  /** Saves parsing a large profile for each recipe. */
  private readonly loaded = new Map<string, unknown>();

  /** `finalists` are the profiles that other searches have saved. */
  constructor(
    private readonly store: Store,
    private readonly keyOf: (name: string) => CacheKey,
    readonly finalists: readonly Profile[] = [],
  ) {}

  /** A profile that is `isRetrained`, because a cached one did not fit its build, replaces the cached one. */
  add(profile: Profile, match: number, isRetrained: boolean): void {
    this.write(CURED, [...this.curedRecipes(), profile.recipe]);
    for (const name of sharedNames(profile.recipe))
      if (isRetrained || !this.read(name))
        this.write(name, { profile: narrowedTo(profile, COMPILER_FORMATS), match } satisfies CachedProfile);
  }

  /** A finalist's own profile is used whatever its match, as `run --profile` would. Other recipes share the first counts. */
  find(recipe: Recipe): CachedProfile | undefined {
    const finalist = this.finalists.find((each) => recipeKey(each.recipe) === recipeKey(recipe));
    if (finalist) return { profile: finalist, match: 0 };
    return sharedNames(recipe)
      .map((name) => this.read(name) as CachedProfile | undefined)
      .findLast(Boolean);
  }

  /** The match of plain PGO, once that has been built. */
  plainMatch(): number | undefined {
    return (this.read(recipeKey({})) as CachedProfile | undefined)?.match;
  }

  buildsNeeded(recipe: Recipe): number {
    const known = this.find(recipe)?.profile;
    const untrained = refinementsOf(recipe).filter((format) => !(known && hasCounts(known, format)));
    return 1 + Number(!known) + untrained.length;
  }

  /** A cure holds for every later recipe that has the same compiler and the ingredient that the cure is against. */
  withKnownCures(recipe: Recipe): Recipe {
    const earlier = this.curedRecipes().filter(({ compiler }) => compiler === recipe.compiler);
    const shares = (other: Recipe, key: Addition) =>
      isDeepStrictEqual(other[key as keyof Recipe], recipe[key as keyof Recipe]);
    return withCures(
      recipe,
      earlier.flatMap((other) => curesIn(other).filter(({ against }) => shares(other, against))),
    );
  }

  private curedRecipes(): Recipe[] {
    return (this.read(CURED) as Recipe[] | undefined) ?? [];
  }

  private read(name: string): unknown {
    return remember(this.loaded, name, () => {
      const found = this.store.get(this.keyOf(name));
      return 'facts' in found ? found.facts : undefined;
    });
  }

  private write(name: string, value: unknown): void {
    this.store.put(this.keyOf(name), {}, value);
    this.loaded.set(name, value);
  }
}

/** The names under which a recipe shares the compilers' counts with others, the best fit last. */
function sharedNames(recipe: Recipe): string[] {
  const shared = recipeKey(
    recipeWithOnly(
      recipe,
      keysWhere(
        ({ key, changesCounts, changesCountsAs }) =>
          changesCounts === true || (changesCountsAs && recipe[key] === changesCountsAs),
      ),
    ),
  );
  // Counts mostly fit with and without LTO, but GCC's LTO changes a few functions before it counts them.
  const slight = keysWhere(({ key, changesCounts }) => changesCounts === 'slightly' && recipe[key]);
  return [shared, shared + JSON.stringify(slight)];
}
