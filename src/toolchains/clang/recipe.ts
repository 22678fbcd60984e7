import path from 'node:path';
import { remember } from '../../base/collections.js';
import type { Toolchain, RecipeSupport, StandIn } from '../family.js';
import { withDefaultsOf } from '../gcc/hardening.js';
import { withLinesOnly, withLtoAndLevel, withStaticCxx, withStrictArithmetic } from '../gnu/recipe.js';
import { linksImage } from '../job.js';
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
    if (!recipe.lto) return withLtoAndLevel(job, recipe, []);
    const needsLld = linksImage(job) && !job.args.some((word) => /^(-fuse-ld|--ld-path)=/.test(word));
    const linker = needsLld && (await hasLld(job.toolchain)) ? ['-fuse-ld=lld'] : [];
    return withLtoAndLevel(job, recipe, [`-flto=${recipe.lto}`, ...linker]);
  },
  withStaticCxx,
  withLinesOnly,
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
