// Applies `include` and `exclude` under [instrument], to both the instrumented and the optimized build.
import picomatch from 'picomatch';
import type { Skip } from '../toolchains/family.js';
import { skipping, type Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import type { Settings } from './format.js';

const FILTERED_OUT: Skip = {
  code: 'filtered',
  reason: 'left out by `include` or `exclude` under [instrument]',
};

/** A folder matches everything inside it, and a glob also matches itself literally. */
export function sourceMatcher(globs: readonly string[]): (name: string) => boolean {
  const plain = globs.map((glob) => glob.replace(/^(\.\/)+|\/+$/g, '') || '.');
  const matches = picomatch(
    plain.flatMap((glob) => (glob === '.' ? '**' : [glob, `${glob}/**`])),
    { dot: true },
  );
  return (name) => plain.includes(name) || matches(name);
}

export function sourceFilter({
  include,
  exclude = [],
}: Pick<Settings, 'include' | 'exclude'>): (name: string) => boolean {
  const [isIncluded, isExcluded] = [include && sourceMatcher(include), sourceMatcher(exclude)];
  return (name) => (isIncluded?.(name) ?? true) && !isExcluded(name);
}

/** A compile of several sources is profiled if any of them is included. */
export function pathFilter(settings: Settings, tree: Tree): Layer {
  const isWanted = sourceFilter(settings);
  return (job, next) => {
    const { sources } = job.step;
    const isKept =
      sources.length === 0 || sources.some(({ path }) => isWanted(tree.name(tree.locate(job.cwd, path))));
    return next(isKept ? job : skipping(job, FILTERED_OUT));
  };
}
