// Do not import this file: it goes away. Import from ../ingredients/.
import type { IngredientKey } from '../ingredients/table.js';
export { ALLOCATORS, SWITCHES, type Allocator, type Switch } from '../ingredients/ingredient.js';
export {
  ALLOWANCES,
  recipeName,
  recipeWithout,
  recipeWords as ingredientsOf,
  type Recipe,
} from '../ingredients/recipe.js';
export type Allowance = IngredientKey;
