// The flags of a recipe, which the instrumented and the optimized build both get.
import path from 'node:path';
import { remember } from '../base/collections.js';
import type { Recipe } from '../config/recipe.js';
import { withFlags, withLinkerWords, type Job, type Layer } from '../intercept/job.js';
import { PROFILED_LANGUAGES, type Toolchain } from '../toolchains/family.js';
import { spellSwitch } from './switches.js';

export const BY_RECIPE = 'the recipe';

const add = (job: Job, flags: readonly string[], why: string) => withFlags(job, flags, why, BY_RECIPE);
export const compiles = ({ step }: Job): boolean =>
  step.sources.some(({ language }) => PROFILED_LANGUAGES.includes(language));
export const links = ({ step }: Job): boolean => step.link === 'program' || step.link === 'shared';

export function recipeLayer(recipe: Recipe): Layer {
  const hasLld = new Map<string, Promise<boolean>>();
  const findLld = async (toolchain: Toolchain) =>
    path.isAbsolute((await toolchain.ask(['-print-prog-name=ld.lld'])).stdout.trim());

  async function withLto(job: Job): Promise<Job> {
    const { toolchain, step } = job;
    const family = toolchain.family.name;
    // A partial link would need flags of its own to stay an ordinary object.
    if (
      !recipe.lto ||
      !(family === 'gcc' || family === 'clang') ||
      !(links(job) || (compiles(job) && step.optimized))
    )
      return job;
    const flag = family === 'gcc' ? '-flto=auto' : `-flto=${recipe.lto}`;
    const needsLld =
      family === 'clang' && links(job) && !job.args.some((word) => /^(-fuse-ld|--ld-path)=/.test(word));
    const linker =
      needsLld && (await remember(hasLld, toolchain.id, () => findLld(toolchain))) ? ['-fuse-ld=lld'] : [];
    return { ...add(job, [flag, ...linker], 'link-time optimization'), step: { ...step, lto: true } };
  }

  return async (given, next) => {
    if (given.step.purpose || given.skip !== undefined) return next(given);
    let job = await withLto(given);
    if (job.toolchain.family.name === 'rustc') job = withRustSettings(job, recipe);
    if (compiles(job) || (links(job) && job.step.lto)) job = withSwitches(withLevel(job, recipe), recipe);
    if (recipe.bolt && job.toolchain.family.name === 'gcc' && (compiles(job) || job.step.lto)) {
      job = add(job, ['-fno-reorder-blocks-and-partition'], 'BOLT splits functions itself');
    }
    return next(job);
  };
}

/** Code at any other level, or at one that an override set, is there for a reason. */
function withLevel(job: Job, { level }: Recipe): Job {
  const family = job.toolchain.family.name;
  if (
    level === undefined ||
    job.changes.some(({ flags }) => flags.some((flag) => /^-O|opt-level/.test(flag)))
  )
    return job;
  if (family === 'rustc') {
    const given = job.args.findLast((word) => /opt.level=/.test(word))?.at(-1);
    return given === String(5 - level) ? add(job, [`-Copt-level=${level}`], 'the level') : job;
  }
  const given = job.args.findLast((word) => word.startsWith('-O')) ?? (compiles(job) ? '' : `-O${5 - level}`);
  return given === `-O${5 - level}` && (family === 'gcc' || family === 'clang')
    ? add(job, [`-O${level}`], 'the level')
    : job;
}

/** Set here and not through cargo, which would rename every symbol. */
function withRustSettings(job: Job, { rust_lto, codegen_units }: Recipe): Job {
  const line = job.args.join(' ');
  let result =
    codegen_units === undefined ? job : add(job, [`-Ccodegen-units=${codegen_units}`], 'fewer codegen units');
  if (!rust_lto || /prefer-dynamic|crate-type[ =]dylib/.test(line)) return result;
  if (line.includes('embed-bitcode=no'))
    result = add(result, ['-Cembed-bitcode=yes'], 'link-time optimization reads bitcode');
  const isFinal = !/crate-type[ =]\S*\br?lib\b/.test(line);
  return isFinal
    ? add(result, [`-Clto=${rust_lto === 'full' ? 'fat' : 'thin'}`], 'link-time optimization')
    : result;
}

function withSwitches(job: Job, { switches = [] }: Recipe): Job {
  const { family, llvmVersion } = job.toolchain;
  const { profiling } = family;
  return switches.reduce((result, name) => {
    const spelled = spellSwitch(name, { family: family.name, llvmVersion }, job.step.target);
    if (profiling?.kind !== 'llvm') return add(result, spelled, name);
    // Older LLVM refuses an option that is given twice.
    const options = spelled.filter(
      (option) => !job.args.some((word) => word.includes(option.split('=')[0] ?? '')),
    );
    if (compiles(job))
      return add(
        result,
        options.flatMap((option) => profiling.llvmOption(option)),
        name,
      );
    return withLinkerWords(
      result,
      options.map((option) => `-plugin-opt=${option}`),
      name,
      BY_RECIPE,
    );
  }, job);
}
