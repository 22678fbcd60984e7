import path from 'node:path';
import { remember } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import type { Toolchain, RecipeSupport, StandIn } from '../family.js';
import { withDefaultsOf } from '../gcc/hardening.js';
import {
  withoutDebugInfo,
  withCommonIngredients,
  withStaticCxx,
  withStrictArithmetic,
} from '../gnu/recipe.js';
import { linksImage, withLinkerWords, withSpared } from '../job.js';
import { llvmSwitches } from '../llvm/switches.js';
import { llvmOption } from './optimizer.js';

const lldByToolchain = new Map<string, Promise<boolean>>();
const hasLld = (toolchain: Toolchain) =>
  remember(lldByToolchain, toolchain.id, async () =>
    path.isAbsolute((await toolchain.ask(['-print-prog-name=ld.lld'])).stdout.trim()),
  );

export const clangRecipes: RecipeSupport = {
  ...llvmSwitches(llvmOption),
  async follow(job, recipe) {
    if (!recipe.lto) return withCommonIngredients(job, recipe, []);
    const needsLld = linksImage(job) && !job.args.some((word) => /^(-fuse-ld|--ld-path)=/.test(word));
    const linker = needsLld && (await hasLld(job.toolchain)) ? ['-fuse-ld=lld'] : [];
    return withCommonIngredients(job, recipe, [`-flto=${recipe.lto}`, ...linker]);
  },
  withStaticCxx,
  withoutDebugInfo,
  onlyForCounting: (job) => withSpared(job, ['lto']),
  withLtoCache(link, folder) {
    const last = (flag: RegExp) => link.args.findLast((word) => flag.test(word));
    const isThinByLld = last(/^-f(no-)?lto/) === '-flto=thin' && last(/^-fuse-ld=/) === '-fuse-ld=lld';
    // The cache's key may lack the content of a profile that the link reads.
    if (!isThinByLld || link.step.target.os !== 'linux' || last(/^-f(cs-)?profile-|thinlto-cache-dir/))
      return undefined;
    // In older versions it also lacks the options for LLVM, so each set of those gets a folder.
    const options = link.args.filter((word, at) => /plugin-opt|-mllvm/.test(`${link.args[at - 1]} ${word}`));
    const flag = `--thinlto-cache-dir=${path.join(folder, shortDigest(options))}`;
    return withLinkerWords(link, [flag], 'other recipes link the same code');
  },
  lto: ['thin', 'full'],
};

export const clangStandIn: StandIn = {
  cxxDriver: 'clang++',
  packages: 'clang-22, libclang-rt-22-dev, llvm-22 and lld-22',
  archiver: (_driver, tool) => `llvm-${tool}`,
  keepDefaults(job, replaced) {
    // In ISO C mode, GCC never contracts a multiply and an add into an FMA. Clang does within a statement.
    const isIso = /=(c|iso)|-ansi/.test(job.args.findLast((word) => /^(--?std=|-ansi$)/.test(word)) ?? '');
    return withDefaultsOf(
      replaced,
      isIso && replaced.family !== job.toolchain.family ? withStrictArithmetic(job) : job,
    );
  },
};
