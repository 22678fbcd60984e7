// The ingredients `fast_paths` and `cxx_templates`. Each puts a folder of runtime/ in front of the system's headers.
import type { Recipe } from '../../ingredients/recipe.js';
import { runtimeFile } from '../../system/runtime-files.js';
import type { Job } from '../family.js';
import { linksImage, withRecipeFlags } from '../job.js';

/** A sanitizer has to see each call. With the others, the system's headers are not used, or not read as text. */
const RULES_OUT_BOTH = /^-(fsanitize=|ffreestanding$|nostdinc$|fmodules$)/;
/** The build asks for real calls, or for a hook in each function. */
const RULES_OUT_FAST_PATHS = /^-(fno-builtin($|-(str|mem|f?[gp]..c|fwrite|is|to))|finstrument-functions)/;

export function withLibraryHeaders(given: Job, { fast_paths: paths = [], cxx_templates }: Recipe): Job {
  const { sources, optimized, target } = given.step;
  const has = (flag: RegExp) => given.args.some((word) => flag.test(word));
  const isIn = (...languages: string[]) => sources.some(({ language }) => languages.includes(language));
  // Bazel rejects a compile that reads a header which no rule declares.
  const isUnderBazel = given.pwd === '/proc/self/cwd';
  if (target.os !== 'linux' || has(RULES_OUT_BOTH) || isUnderBazel) return given;
  let job = given;
  // The headers keep warnings out of their own code, but not under the build's own LTO.
  if ((cxx_templates || paths.length > 0) && linksImage(given) && given.step.lto && has(/^-Werror$/))
    job = withRecipeFlags(job, ['-Wno-error'], 'the link inlines library code, and may warn of it');
  if (!optimized) return job;
  if (cxx_templates && isIn('cpp'))
    job = withRecipeFlags(job, inFront('cxx-templates'), 'instantiates strings and streams');
  if (paths.length > 0 && isIn('c', 'cpp') && !has(RULES_OUT_FAST_PATHS)) {
    const macros = paths.map((name) => `-D__PGOKIT_FAST_${name.toUpperCase()}`);
    job = withRecipeFlags(job, [...inFront('fast-paths'), ...macros], 'fast paths for calls of glibc');
  }
  return job;
}

/** The debug info does not say where pgokit is installed. */
function inFront(name: string): string[] {
  const folder = runtimeFile(name);
  return [`-isystem${folder}`, `-fdebug-prefix-map=${folder}=pgokit/${name}`];
}
