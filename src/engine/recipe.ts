// What a recipe does to a build: flags for its compiles, and tools in the place of its usual ones.
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { refinementsOf } from '../formats/formats.js';
import { lastingCompiles, type CompileEntry } from '../intercept/ledger.js';
import { shellWord } from '../intercept/shell.js';
import { isProgram, realPath, searchFolders, writeWhole } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { FAMILIES, isToolName } from '../toolchains/families.js';
import { findReal, installedVersions, withoutVersion } from '../toolchains/installed.js';
import { compilesCode, linksImage, type Layer } from '../toolchains/job.js';
import { ingredientsOf, recipeWithout, type Recipe } from '../toolchains/recipe.js';
import type { Build } from './builder.js';
import type { Context } from './context.js';

const STAND_INS = FAMILIES.flatMap(({ name, standIn }) => (standIn ? { ...standIn, name } : []));

/** `compiler` is a recipe's, such as `clang-22`. */
const standInFor = (compiler: string | undefined) =>
  STAND_INS.find(({ name }) => compiler !== undefined && withoutVersion(compiler) === name);

/** The name of the C++ driver that goes with it. */
export function cxxDriverOf(compiler: string): string {
  const standIn = standInFor(compiler);
  return standIn ? compiler.replace(standIn.name, standIn.cxxDriver) : 'c++';
}

function requireCompiler(name: string, env: Environment): string {
  const file = findReal(name, env);
  if (file) return file;
  throw new Failure(
    'tool-missing',
    `The recipe needs ${name}, which is not on PATH.`,
    `Install it: on Debian, the package ${name}.`,
  );
}

/** The instrumented and the optimized build both get these. `env` is the user's own. */
export function recipeLayers(recipe: Recipe, env: Environment): Layer[] {
  if (ingredientsOf(recipe).length === 0) return [];
  const standIn = standInFor(recipe.compiler);
  const keepingDefaults = standIn?.layer(env);
  return [
    (job, next) =>
      keepingDefaults && !job.step.purpose && job.toolchain.family.name === standIn?.name
        ? keepingDefaults(job, next)
        : next(job),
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

/** A change of compiler is made on PATH, so that configure checks see it too. */
export function recipeEnvironment(recipe: Recipe, env: Environment): Environment {
  const commands = new Map(
    refinementsOf(recipe).flatMap((format) => Object.entries(format.tools?.(env) ?? {})),
  );
  const variables: Environment = {};
  let compiler = findReal(env.CC ?? 'cc', env);
  if (recipe.compiler !== undefined) {
    compiler = requireCompiler(recipe.compiler, env);
    const cxx = findReal(cxxDriverOf(recipe.compiler), env);
    const others = STAND_INS.filter((each) => each !== standInFor(recipe.compiler));
    for (const name of [
      'cc',
      ...others.flatMap((other) => [other.name, ...installedVersions(other.name, env)]),
    ]) {
      commands.set(name, [compiler]);
      if (cxx) commands.set(cxxDriverOf(name), [cxx]);
    }
    // Flags and launchers in these variables stay.
    const routed = (value: string | undefined, name: string) =>
      value?.replace(/\S*\/([^\s/]+)(?=\s|$)/g, (word, base: string) => (isToolName(base) ? name : word));
    Object.assign(variables, { CC: routed(env.CC, 'cc'), CXX: routed(env.CXX, 'c++') });
  }
  if (recipe.lto && compiler !== undefined) {
    const { dir, base } = path.parse(realPath(compiler));
    const standIn = STAND_INS.find(
      ({ name, cxxDriver }) => base.includes(name) || base.split('-').includes(cxxDriver),
    );
    for (const tool of ['ar', 'ranlib', 'nm']) {
      const name = standIn?.archiver(base, tool) ?? base;
      // gcc-ar looks for `ar` on PATH, and must not find this script.
      if (name !== base && isProgram(path.join(dir, name)))
        commands.set(tool, ['env', `PATH=${env.PATH ?? ''}`, path.join(dir, name)]);
    }
  }
  if (commands.size === 0) return {};

  const folder = cacheFolder('recipes', shortDigest([...commands], env.PATH));
  for (const [name, words] of commands)
    writeWhole(path.join(folder, name), `#!/bin/sh\nexec ${words.map(shellWord).join(' ')} "$@"\n`, 0o755);
  return { ...variables, PATH: [folder, ...searchFolders(env.PATH)].join(path.delimiter) };
}

/** The baseline's compiles as they will be with the recipe's compiler, for planning the passes. */
export async function compilesUnder(
  { env, toolchains, prove }: Context,
  { compiler }: Recipe,
  baseline: Build,
): Promise<CompileEntry[]> {
  const compiles = lastingCompiles(baseline);
  const toolchain =
    compiler === undefined ? undefined : await toolchains.identify({ path: requireCompiler(compiler, env) });
  const proof = toolchain && (await prove(toolchain));
  if (!toolchain || !proof || 'unusable' in proof) return compiles;
  const { family, version } = toolchain;
  return compiles.map((entry) =>
    entry.rawFormat && entry.toolchain.family !== family.name && standInFor(entry.toolchain.family)
      ? {
          ...entry,
          rawFormat: proof.rawFormat,
          toolchain: { ...entry.toolchain, family: family.name, version },
        }
      : entry,
  );
}
