// Refuses a recipe whose fast paths would go around a definition other than glibc's. A compile cannot know of such a
// definition, so each linked file is examined.
import { isElfImage, linkageOf } from '../binary/linkage.js';
import { functionSymbols } from '../formats/footprint/symbols.js';
import { FAST_PATHS, type FastPath } from '../ingredients/library-time.js';
import { BY_RECIPE, isSanitized, linksImage, withLinkerWords, wraps, type Layer } from '../toolchains/job.js';
import { withoutStripping } from '../toolchains/stripping.js';
import type { Tree } from '../workspace/tree.js';
import { UnusableIngredient } from './failure-kinds.js';

export function refusingOwnDefinitions(paths: readonly FastPath[], tree: Tree): Layer {
  const names = paths.flatMap((path) => FAST_PATHS[path]);
  return async (job, next) => {
    const { step } = job;
    const isConcerned = linksImage(job) && step.target.os === 'linux' && step.target.arch === 'x86_64';
    // A sanitizer's runtime defines these functions, and the code that it checks has no fast paths.
    if (!isConcerned || step.purpose || isSanitized(job)) return next(job);

    // LLVM's LTO would inline a hidden definition, and leave no symbol of it. It keeps those of memcpy and its kin.
    const kept = step.lto
      ? names.flatMap((name) => (name.startsWith('mem') ? [] : `--undefined=${name}`))
      : [];
    const keeping = withLinkerWords(job, kept, 'shows who defines these', BY_RECIPE);
    const unstripped = withoutStripping(keeping, 'its symbols are read');
    const outcome = await next(unstripped);
    const file = tree.locate(job.cwd, step.output);
    if (outcome.status !== 0 || !isElfImage(file)) return outcome;
    const { imports, exports, libraries } = linkageOf(file);
    const defined = new Set(functionSymbols(file));
    // All of glibc's symbols have a version.
    const isFromOther = (name: string) => imports.get(name) === false && libraries.includes('libc.so.6');
    for (const path of paths) {
      const own = FAST_PATHS[path].find(
        (name) => defined.has(name) || exports.has(name) || isFromOther(name) || wraps(job, name),
      );
      if (own === undefined) continue;
      throw new UnusableIngredient(
        'fast_paths',
        `${tree.name(file)} does not get ${own} from glibc's shared library, and a fast path would go around the definition that it has.`,
        `Take "${path}" out of \`fast_paths\`.`,
      );
    }
    return unstripped === keeping ? outcome : next(job);
  };
}
