// Predicts how long one build of a recipe takes, from the builds that the search has made so far. No I/O.
import {
  ingredientsIn,
  keysWithScope,
  recipeKey,
  recipeWithout,
  type Recipe,
} from '../ingredients/recipe.js';

/** The usual time of each kind of build, over that of plain PGO. It serves until one of the kind has been made. */
const USUAL = { relink: 0.25, plain: 1, costly: 1.5 };

type Kind = keyof typeof USUAL;

const withoutLinking = (recipe: Recipe) => recipeKey(recipeWithout(recipe, keysWithScope('link')));

export class BuildCosts {
  private readonly made: { recipe: Recipe; kind: Kind; seconds: number }[] = [];

  /** `seconds` is the mean time of the recipe's builds, each with its workloads. */
  add(recipe: Recipe, seconds: number): void {
    this.made.push({ recipe, kind: this.kindOf(recipe), seconds });
  }

  /** The longest of the last three builds of its kind, with the same compiler if there are any. */
  expectedSeconds(recipe: Recipe): number {
    const kind = this.kindOf(recipe);
    const ofKind = this.made.filter((each) => each.kind === kind);
    const alike = ofKind.filter((each) => each.recipe.compiler === recipe.compiler);
    const known = (alike.length > 0 ? alike : ofKind).slice(-3);
    if (known.length > 0) return Math.max(...known.map(({ seconds }) => seconds));
    const [first] = this.made;
    return first ? (first.seconds * USUAL[kind]) / USUAL[first.kind] : 0;
  }

  /** With LTO, a change of the link compiles the whole program again. */
  private kindOf(recipe: Recipe): Kind {
    const isCompiled = this.made.some((each) => withoutLinking(each.recipe) === withoutLinking(recipe));
    if (isCompiled && !recipe.lto && !recipe.rust_lto) return 'relink';
    return ingredientsIn(recipe).some(({ isCostly }) => isCostly) ? 'costly' : 'plain';
  }
}
