// Do not import this file: it goes away. Import from ../ingredients/.
import { keysWithScope } from '../ingredients/recipe.js';
import type { LinkIngredient } from '../ingredients/table.js';
export * from '../ingredients/remedies.js';
export type { Addition as Ingredient, LinkIngredient, Sparable } from '../ingredients/table.js';
export const LINK_INGREDIENTS = keysWithScope('link');
export const isLinkIngredient = (name: string): name is LinkIngredient =>
  LINK_INGREDIENTS.some((each) => each === name);
export const INGREDIENTS = [
  ...keysWithScope('post-link', 'link', 'compile'),
  'instrumentation',
  'profile',
] as const;
