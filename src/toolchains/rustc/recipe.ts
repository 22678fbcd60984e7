import { withFlags, withRecipeFlags } from '../job.js';
import { llvmSwitches } from '../llvm/switches.js';
import { withCpuLevel, withLevel } from '../recipe.js';
import type { RecipeSupport } from '../family.js';
import { hasGlobalAllocator } from './allocator.js';
import { llvmOption } from './optimizer.js';
import { hasDebugInfo } from './plan.js';

export const rustcRecipes: RecipeSupport = {
  ...llvmSwitches(llvmOption),
  hasOwnAllocator: hasGlobalAllocator,
  withoutDebugInfo: (job) =>
    hasDebugInfo(job.args) ? withFlags(job, ['-Cdebuginfo=0'], 'a trial needs no debug info') : undefined,
  // Set here instead of through Cargo's profile, which would rename every symbol.
  follow(given, recipe) {
    const { rust_lto, codegen_units, cpu } = recipe;
    const line = given.args.join(' ');
    const level = given.args.findLast((word) => /opt.level=/.test(word))?.at(-1);
    let job = withLevel(given, recipe, level, '-Copt-level=');
    // rustc never contracts into FMAs itself, but a crate may use them when it sees the target feature.
    if (cpu && !/target.cpu=(?!x86-64(-v2)?( |$))/.test(line))
      job = withCpuLevel(job, `-Ctarget-cpu=${cpu}`, '-Ctarget-feature=-fma');
    if (codegen_units)
      job = withRecipeFlags(job, [`-Ccodegen-units=${codegen_units}`], 'fewer codegen units');
    if (!rust_lto || /prefer-dynamic|crate-type[ =]dylib/.test(line)) return job;
    if (line.includes('embed-bitcode=no'))
      job = withRecipeFlags(job, ['-Cembed-bitcode=yes'], 'link-time optimization reads bitcode');
    if (/crate-type[ =]\S*\br?lib\b/.test(line))
      return job.step.link ? job : { ...job, step: { ...job.step, lto: true } };
    return withRecipeFlags(job, [`-Clto=${rust_lto === 'full' ? 'fat' : 'thin'}`], 'link-time optimization');
  },
};
