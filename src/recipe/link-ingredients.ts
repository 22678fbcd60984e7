// The ingredients whose scope is `link`, each with the function in links/ that amends a link for it.
import { groupBy } from '../base/collections.js';
import type { Report } from '../base/diagnostic.js';
import type { Context } from '../context/context.js';
import type { Recipe } from '../ingredients/recipe.js';
import type { LinkIngredient } from '../ingredients/table.js';
import type { Ledger } from '../intercept/ledger.js';
import type { Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import { amending, linkIngredientsIn, reportObstacles, type Amend } from './links/amending.js';
import { refuseLiteralCalls, withCachedCasts, withDirectNew, withFastCalls } from './links/calls.js';
import { LibraryFolder } from './links/fold.js';
import { boundLocally, withStaticCxx } from './links/libraries.js';
import { heapAmender, withHugeCode, withMallocSettings } from './links/memory.js';
import { refusingOwnDefinitions } from './own-definitions.js';

/** The `inner` ones go inside all other layers, where a file is still as the linker wrote it. */
export function linkLayers(
  context: Context,
  recipe: Recipe,
  tree: Tree,
  scratch: string,
): Record<'outer' | 'inner', Layer[]> {
  const setting = { context, recipe, tree };
  const folder = new LibraryFolder(setting, scratch);
  const withHeap = heapAmender();
  // Ingredients that share a function change a link together.
  const amenders: Record<LinkIngredient, Amend> = {
    fold_libraries: folder.amend,
    malloc_settings: withMallocSettings,
    fast_calls: withFastCalls,
    cached_casts: withCachedCasts,
    direct_new: withDirectNew,
    allocator: withHeap,
    huge_pages: withHeap,
    huge_code: withHugeCode,
    bind_locally: boundLocally,
    static_cxx: withStaticCxx,
  };
  const groups = groupBy(linkIngredientsIn(recipe), ({ key }) => amenders[key]);
  const inner = [
    ...[...groups].map(([amend, asked]) => amending(amend, asked, setting)),
    ...(recipe.fast_paths?.length ? [refusingOwnDefinitions(recipe.fast_paths, tree)] : []),
  ];
  return { outer: recipe.fold_libraries ? [folder.recording] : [], inner };
}

/** Fails if the build's links could not follow the recipe, and names the files that do without a part of it. */
export function accountForLinks(report: Report, recipe: Recipe, { ledger }: { ledger: Ledger }): void {
  if (recipe.fast_calls?.length) refuseLiteralCalls(ledger);
  reportObstacles(report, recipe, ledger);
}
