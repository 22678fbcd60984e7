// The ingredients that change more than speed, as far as they can apply to this project.
import type { Reference } from '../../engine/candidate.js';
import type { Context } from '../../engine/context.js';
import { runnableLevels } from '../../toolchains/cpu.js';
import type { Allowance, Recipe } from '../../toolchains/recipe.js';

export interface Extra {
  key: Allowance;
  change: Recipe;
}

/** Allowed or not, the likeliest to gain first. All but `cpu` change only links. */
export function extrasFor(_context: Context, { baseline }: Reference): Promise<Extra[]> {
  const cpu = runnableLevels().at(-1);
  const fits = cpu && baseline.ledger.links().every(({ target }) => target === 'x86_64-linux');
  return Promise.resolve(fits ? [{ key: 'cpu', change: { cpu } }] : []);
}
