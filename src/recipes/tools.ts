// The programs that a recipe needs, and a folder that puts them in the place of the build's usual ones.
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import type { Recipe } from '../config/recipe.js';
import { isCacheName } from '../intercept/command.js';
import { shellWord } from '../intercept/shell.js';
import { findProgram, isProgram, listFolder, realPath, searchFolders, writeWhole } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';

export interface BoltTools {
  bolt: string;
  merge: string;
  /** GNU strip, and older llvm-strip, destroy BOLT's output. */
  strip: string;
}

/** An instrumented program reads this section from its own file. */
export const KEEP_BOLT_TABLES = '--keep-section=.bolt.instr.tables';

const versionIn = (name: string) => Number(/-(\d+)$/.exec(name)?.[1] ?? 0);

/** Names such as `clang` and `clang-22` that are on PATH, newest first. */
export function installedVersions(tool: string, env: Environment): string[] {
  const names = searchFolders(env.PATH)
    .flatMap(listFolder)
    .filter((name) => name.replace(/-\d+$/, '') === tool);
  return [...new Set(names)].sort((a, b) => versionIn(b) - versionIn(a));
}

/** Past the links that ccache and distcc install under the compilers' names. */
export function findReal(name: string, env: Environment): string | undefined {
  const files = searchFolders(env.PATH).map((folder) => path.resolve(folder, name));
  return files.find((file) => isProgram(file) && !isCacheName(path.basename(realPath(file))));
}

export function requireCompiler(name: string, env: Environment): string {
  const file = findReal(name, env);
  if (!file)
    throw new Failure(
      'tool-missing',
      `The recipe needs ${name}, which is not on PATH.`,
      `Install it: on Debian, the package ${name}.`,
    );
  return file;
}

export const cxxDriverOf = (compiler: string): string =>
  compiler.replace(/^gcc/, 'g++').replace(/^clang/, 'clang++');

export function findBolt(env: Environment): BoltTools | undefined {
  for (const name of installedVersions('llvm-bolt', env)) {
    // BOLT finds its runtime from the path that it is called by.
    const bolt = realPath(findProgram(name, searchFolders(env.PATH)) ?? name);
    const beside = (file: string) => path.join(path.dirname(bolt), file);
    const hasRuntime = ['lib', 'lib64'].some((folder) =>
      listFolder(beside(`../${folder}`)).includes('libbolt_rt_instr.a'),
    );
    const tools = { bolt, merge: beside('merge-fdata'), strip: beside('llvm-strip') };
    if (hasRuntime && Object.values(tools).every(isProgram)) return tools;
  }
  return undefined;
}

export const BOLT_ADVICE =
  'Install BOLT with its runtime and llvm-strip: on Debian, the packages bolt-22, libbolt-22-dev and llvm-22.';

export function requireBolt(env: Environment): BoltTools {
  const tools = findBolt(env);
  if (!tools)
    throw new Failure('tool-missing', 'The recipe needs BOLT, which is not installed.', BOLT_ADVICE);
  return tools;
}

/** What a recipe's builds need in their environment. A change of compiler is made on PATH, so that configure checks see it too. */
export function recipeEnvironment(recipe: Recipe, env: Environment): Environment {
  const replacements = new Map<string, string>();
  const variables: Environment = {};
  const compiler = recipe.compiler === undefined ? undefined : requireCompiler(recipe.compiler, env);
  if (recipe.compiler !== undefined && compiler !== undefined) {
    const cxx = findReal(cxxDriverOf(recipe.compiler), env);
    const other = recipe.compiler.startsWith('gcc') ? 'clang' : 'gcc';
    for (const name of ['cc', other, ...installedVersions(other, env)]) {
      replacements.set(name, compiler);
      if (cxx) replacements.set(name === 'cc' ? 'c++' : cxxDriverOf(name), cxx);
    }
    // Flags and launchers in these variables stay.
    const routed = (value: string | undefined, name: string) =>
      value?.replace(/\S*\/([^\s/]*(cc|\+\+|clang)(-\d+)?)(?=\s|$)(?<!cache|distcc)/, name);
    Object.assign(variables, { CC: routed(env.CC, 'cc'), CXX: routed(env.CXX, 'c++') });
  }
  if (recipe.lto)
    for (const [name, file] of archiversFor(compiler ?? findReal(env.CC ?? 'cc', env)))
      replacements.set(name, file);
  if (recipe.bolt) replacements.set('strip', requireBolt(env).strip);
  if (replacements.size === 0) return {};

  const folder = cacheFolder('recipes', shortDigest([...replacements], env.PATH));
  for (const [name, file] of replacements) {
    // gcc-ar looks for `ar` on PATH, and must not find this script.
    const restore = /^(ar|ranlib|nm)$/.test(name) ? `PATH=${shellWord(env.PATH ?? '')} ` : '';
    writeWhole(
      path.join(folder, name),
      `#!/bin/sh\n${restore}exec ${shellWord(file)}${name === 'strip' ? ` ${KEEP_BOLT_TABLES}` : ''} "$@"\n`,
      0o755,
    );
  }
  return { ...variables, PATH: `${folder}${path.delimiter}${env.PATH ?? ''}` };
}

/** The ar, ranlib and nm that can read this compiler's LTO objects. */
function archiversFor(compiler: string | undefined): [string, string][] {
  if (compiler === undefined) return [];
  const { dir, base } = path.parse(realPath(compiler));
  const nameOf = (tool: string) =>
    base.includes('clang') ? `llvm-${tool}` : base.replace(/(gcc|g\+\+)(?=(-\d+)?$)/, `gcc-${tool}`);
  const found = ['ar', 'ranlib', 'nm'].map((tool): [string, string] => [tool, path.join(dir, nameOf(tool))]);
  return found.filter(([, file]) => path.basename(file) !== base && isProgram(file));
}
