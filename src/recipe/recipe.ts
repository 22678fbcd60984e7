// Applies a recipe to a build: layers add its flags to each compile, and a folder on PATH replaces the build's tools.
// The instrumented and the optimized build get the same, because counts fit only the flags that they were taken with.
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { refinementsOf } from '../formats/formats.js';
import { projectCompiles, type CompileEntry, type Ledger } from '../intercept/ledger.js';
import { shellWord } from '../intercept/shell.js';
import { fileVersionAt } from '../system/file-version.js';
import { isProgram, realPath, searchFolders, writeWhole } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { runnableLevels } from '../toolchains/cpu.js';
import { isToolName } from '../toolchains/families.js';
import type { Toolchain } from '../toolchains/family.js';
import { findReal, installedVersions, withoutVersion } from '../toolchains/installed.js';
import { compilesCode, linksImage, withRecipeFlags, type Layer } from '../toolchains/job.js';
import { isPlainRecipe, recipeWithout, type Recipe } from '../ingredients/recipe.js';
import type { Tree } from '../workspace/tree.js';
import { chosenByBuild, cxxBeside, driversOnPath, requireCompiler, STAND_INS } from './compilers.js';
import type { Context } from '../context/context.js';

/** `compiler` is a recipe's, such as `clang-22`. */
const standInFor = (compiler: string | undefined) =>
  STAND_INS.find(({ name }) => compiler !== undefined && withoutVersion(compiler) === name);

export function recipeLayers(context: Context, recipe: Recipe): Layer[] {
  if (isPlainRecipe(recipe)) return [];
  if (recipe.cpu && !runnableLevels().includes(recipe.cpu)) {
    const message = `The recipe is for ${recipe.cpu}, and this machine is not known to support that CPU level.`;
    throw new Failure(
      'bad-recipe',
      message,
      'Build on a Linux machine that does, or take `cpu` out of the recipe.',
    );
  }
  const standIn = standInFor(recipe.compiler);
  return [
    async (job, next) => {
      const outcome = await next(job);
      const { family } = job.toolchain;
      // Another family's driver cannot read the objects that the recipe's compiler makes for LTO.
      const isOthersLink =
        linksImage(job) && !job.step.purpose && family.standIn && family.name !== standIn?.name;
      if (outcome.status !== 0 && recipe.lto && recipe.compiler && isOthersLink)
        throw chosenByBuild(recipe.compiler, job);
      return outcome;
    },
    async (job, next) => {
      if (job.step.purpose || job.toolchain.family.name !== standIn?.name) return next(job);
      const replaced = await compilerCalled(context, path.basename(job.toolchain.path));
      if (!replaced || isSameRelease(replaced, job.toolchain)) return next(job);
      const lenient = job.args.includes('-Werror') ? ['-Wno-error'] : [];
      const why = 'a different compiler gives different warnings';
      return next(withRecipeFlags(await standIn.keepDefaults(job, replaced), lenient, why));
    },
    async (given, next) => {
      const { recipes } = given.toolchain.family;
      if (!recipes || given.step.purpose || given.skip) return next(given);
      const own = recipeWithout(recipe, [
        ...(given.spared ?? []),
        ...(given.step.target.arch === 'x86_64' ? [] : ['cpu']),
      ]);
      let job = (await recipes.follow?.(given, own)) ?? given;
      const optimizes = compilesCode(job) || (linksImage(job) && job.step.lto);
      for (const name of optimizes ? (own.switches ?? []) : [])
        if (!given.spared?.includes(name))
          job = recipes.addSwitch(job, recipes.spell(name, job.toolchain, job.step.target), name);
      return next(job);
    },
  ];
}

const isSameRelease = (a: Toolchain, b: Toolchain) => a.family === b.family && a.version === b.version;

/** The compiler that this name gives a build with no recipe. `cc` and `c++` also stand for the paths in CC and CXX. */
async function compilerCalled({ env, toolchains }: Context, name: string): Promise<Toolchain | undefined> {
  const variable = { cc: env.CC, 'c++': env.CXX }[name];
  const file = findReal(variable?.split(/\s+/).find(isToolPath) ?? name, env);
  return file === undefined ? undefined : toolchains.identify({ path: file });
}

const isToolPath = (word: string) => word.includes('/') && isToolName(path.basename(word));

/** A change of compiler is made on PATH, so that configure checks see it too. */
export async function recipeEnvironment(context: Context, recipe: Recipe): Promise<Environment> {
  const { env } = context;
  const commands = new Map(
    refinementsOf(recipe).flatMap((format) => Object.entries(format.tools?.(env) ?? {})),
  );
  const variables: Environment = {};
  let compiler = findReal(env.CC ?? 'cc', env);
  if (recipe.compiler !== undefined) {
    const { toolchain, cxx } = await requireCompiler(context, recipe.compiler);
    const system = await compilerCalled(context, 'cc');
    const fits = system && !isSameRelease(system, toolchain);
    const flags = (fits && (await toolchain.family.standIn?.fitTo?.(toolchain, system))) || [];
    compiler = toolchain.path;
    const names = STAND_INS.flatMap((each) =>
      [each.name, ...driversOnPath(each.name, env).map((file) => path.basename(file))].map((name) => ({
        name,
        cxxName: cxxBeside(name, each),
      })),
    );
    for (const { name, cxxName } of [{ name: 'cc', cxxName: 'c++' }, ...names]) {
      // A build that already calls this compiler by name has chosen its libraries too, so it gets no extra flags.
      if (findReal(name, env) === compiler) continue;
      commands.set(name, [compiler, ...flags]);
      if (cxx) commands.set(cxxName, [cxx, ...flags]);
    }
    // Flags and launchers in these variables stay.
    const routed = (value: string | undefined, name: string) =>
      value?.replace(/\S+/g, (word) => (isToolPath(word) ? name : word));
    Object.assign(variables, { CC: routed(env.CC, 'cc'), CXX: routed(env.CXX, 'c++') });
  }
  if ((recipe.lto ?? recipe.compiler) && compiler !== undefined) {
    const { dir, base } = path.parse(realPath(compiler));
    const standIn = STAND_INS.find(
      ({ name, cxxDriver }) => base.includes(name) || base.split('-').includes(cxxDriver),
    );
    for (const tool of ['ar', 'ranlib', 'nm']) {
      const name = standIn?.archiver(base, tool) ?? base;
      if (name === base || !isProgram(path.join(dir, name))) continue;
      // A build with LTO of its own names the archiver of its own compiler.
      const ofCompilers = STAND_INS.map((each) => each.archiver(each.name, tool));
      const replaced = recipe.compiler ? ofCompilers.flatMap((each) => installedVersions(each, env)) : [];
      // gcc-ar looks for `ar` on PATH, and must not find this script.
      for (const each of [...(recipe.lto ? [tool] : []), ...replaced])
        commands.set(each, ['env', `PATH=${env.PATH ?? ''}`, path.join(dir, name)]);
    }
  }
  if (commands.size === 0) return {};

  // Existing scripts are kept. A new mtime would look like a new compiler, which is probed again and misses every cache.
  const folder = cacheFolder(
    'recipes',
    shortDigest([...commands], env.PATH, compiler && fileVersionAt(compiler)),
  );
  for (const [name, words] of commands) {
    const script = path.join(folder, name);
    if (!isProgram(script))
      writeWhole(script, `#!/bin/sh\nexec ${words.map(shellWord).join(' ')} "$@"\n`, 0o755);
  }
  return { ...variables, PATH: [folder, ...searchFolders(env.PATH)].join(path.delimiter) };
}

/** The baseline's compiles as they will be with the recipe's compiler, for planning the profile groups. */
export async function compilesUnder(
  context: Context,
  { compiler }: Recipe,
  baseline: { ledger: Ledger; tree: Tree },
): Promise<CompileEntry[]> {
  const compiles = projectCompiles(baseline);
  const toolchain = compiler === undefined ? undefined : (await requireCompiler(context, compiler)).toolchain;
  const probed = toolchain && (await context.probeCompiler(toolchain));
  if (!toolchain || !probed || 'unusable' in probed) return compiles;
  const { family, version } = toolchain;
  return compiles.map((entry) =>
    entry.rawFormat && /^(c|cpp)$/.test(entry.sources[0].language) && standInFor(entry.toolchain.family)
      ? {
          ...entry,
          rawFormat: probed.rawFormat,
          toolchain: { ...entry.toolchain, family: family.name, version },
        }
      : entry,
  );
}
