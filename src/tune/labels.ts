// How the tables of `tune` name their rows.
import { describeDifference } from '../ingredients/recipe.js';
import type { RecipeResult } from './tournament.js';

/** Most recipes are one move away from the winner, so a row shows that difference, unless its full name is shorter. */
export function withLabels(rows: readonly RecipeResult[]): (RecipeResult & { label: string })[] {
  const winner = rows.find(({ outcome }) => outcome === 'won');
  return rows.map((row) => {
    const difference = winner && describeDifference(row.recipe, winner.recipe);
    const relative = difference ? `winner ${difference}` : row.name;
    return { ...row, label: relative.length < row.name.length ? relative : row.name };
  });
}
