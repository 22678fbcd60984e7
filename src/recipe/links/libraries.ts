// The amendments that change how shared libraries are used: local binding and the static C++ library.
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import type { Linkage } from '../../binary/linkage.js';
import type { Environment } from '../../system/host.js';
import type { Job } from '../../toolchains/family.js';
import { BY_RECIPE, withLinkerWords } from '../../toolchains/job.js';
import { OF_GLIBC } from '../needs.js';
import type { Amendment, LinkSetting } from './amending.js';
import { loadedBy } from './loaded.js';

export function boundLocally(job: Job, { recipe }: LinkSetting): Amendment | string {
  const isInlined = recipe.bind_locally === 'inline';
  const has = (flag: RegExp) => job.args.some((word) => flag.test(word));
  // The objects are compiled by now, so the link can no longer keep a function replaceable.
  if (isInlined && has(/-(Bno-symbolic|dynamic-list)/))
    throw new Failure(
      'bad-recipe',
      `The link of ${path.basename(job.step.output)} keeps some functions replaceable, but the recipe lets the compiler inline them.`,
      'Set `bind_locally = true` in the recipe.',
    );
  if (!has(/-(Bsymbolic|Bno-symbolic|dynamic-list)/))
    return { job: withLinkerWords(job, ['-Bsymbolic-functions'], 'binds its own calls', BY_RECIPE) };
  return isInlined ? { job } : 'its link command already chooses how symbols are bound';
}

export function withStaticCxx(job: Job, { context }: LinkSetting): Amendment | undefined {
  const changed = job.toolchain.family.recipes?.withStaticCxx?.(job);
  return (
    changed && { job: changed, obstacleIn: (linked, file) => staticCxxObstacle(linked, file, context.env) }
  );
}

/** Two copies of the C++ library in one process would each have their own streams and locales. */
function staticCxxObstacle({ imports }: Linkage, file: string, env: Environment): string | undefined {
  if (imports.has('dlopen')) return 'it calls dlopen, which may load a second copy of the C++ library';
  const libraries = [...loadedBy(file, env)];
  // A library that is not found may need it too. Those of the C runtime do not, and a cross build's are never found.
  const isUnknown = (name: string) => !OF_GLIBC.test(name) && !name.startsWith('libgcc_s.');
  return libraries.some(([name, found]) => /lib(std)?c\+\+/.test(name) || (!found && isUnknown(name)))
    ? 'the shared C++ library would still be loaded, or one of its libraries may load it'
    : undefined;
}
