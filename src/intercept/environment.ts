// The environment that routes a build's compilers through the shims, and changes nothing else.
import path from 'node:path';
import { remember } from '../base/collections.js';
import { fileVersionAt } from '../system/file-version.js';
import { findProgram, listFolder, searchFolders } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { comparable, hasFolder, programName, programSpellings } from '../system/platform.js';
import { isToolName } from '../toolchains/families.js';
import { FOUND_BESIDE_COMPILER, isCacheName, readsCompileCommands } from '../toolchains/installed.js';
import { cargoSetting } from '../workspace/build-caches.js';
import { canShim, type Shims, type ToolFolder } from './shims.js';

const NAMES_A_COMPILER =
  /^(CC|CXX|FC|DC|DMD|LD|RUSTC|GO|OBJC|OBJCXX|(HOST|TARGET|BUILD)_?(CC|CXX)|(CC|CXX)_(FOR_BUILD|[a-z]\w*[_-][\w.-]+))$/;

const CMAKE_LAUNCHERS = ['C', 'CXX', 'Fortran', 'OBJC', 'OBJCXX'].flatMap((language) => [
  `CMAKE_${language}_COMPILER_LAUNCHER`,
  `CMAKE_${language}_LINKER_LAUNCHER`,
]);

/** A cache in front of a shim cannot see the flags that the shim adds, so it is disabled. The shim restores both. */
export const IN_FRONT_OF_CACHES = { CCACHE_DISABLE: '1', SCCACHE_RECACHE: '1' };

const needsShim = (name: string) => isToolName(name) || isCacheName(name) || readsCompileCommands(name);

/** Scanning PATH takes thousands of system calls, so a process repeats it only when a folder's listing has changed. */
const scans = new Map<string, ToolFolder>();

/** `root` is the user's own tree, where cargo's config is read from. */
export function routedEnvironment(env: Environment, root: string, shims: Shims): Environment {
  const folders = searchFolders(env.PATH).filter((folder) => !shims.holds(folder));
  const versions = folders.map(fileVersionAt);
  const mirrored = new Set<string>();

  function mirrorOf(folder: string, evenIfEmpty = false): string[] {
    const key = JSON.stringify([folder, fileVersionAt(folder), folders, versions]);
    const found = remember(scans, key, () => scan(folder, folders));
    if (found.tools.length === 0 && !evenIfEmpty) return [];
    if (!mirrored.has(folder)) shims.fill(folder, found);
    mirrored.add(folder);
    return [shims.mirror(folder)];
  }

  function shimFor(program: string, wrapsRustc = false): string {
    const file = path.resolve(program);
    if (shims.holds(file)) return file;
    mirrorOf(path.dirname(file), true);
    return shims.inFrontOf(file, wrapsRustc);
  }

  /** Replaces absolute paths with shims. A bare name is looked up in PATH, which already leads to the shims. */
  function routeCommand(value: string, wrapsRustc: boolean): string {
    const fileOf = (word: string) => programSpellings(word).find(canShim);
    const route = (word: string) => {
      const file = path.isAbsolute(word) ? fileOf(word) : undefined;
      return file === undefined ? word : shimFor(file, wrapsRustc);
    };
    return fileOf(value)
      ? route(value)
      : value.replace(/^[^-]\S*( +[^-]\S*)*/, (words) => words.replace(/\S+/g, route));
  }

  const launcher = shims.launcher('launcher');
  const routed: Environment = {
    ...env,
    PATH: folders
      .flatMap((folder) => [...mirrorOf(path.normalize(folder).replace(/([^:])[/\\]$/, '$1')), folder])
      .join(path.delimiter),
    PGOKIT_LAUNCHER: launcher,
    PGOKIT_INSIDE: undefined,
    PGOKIT_DRIVER: undefined,
    ...IN_FRONT_OF_CACHES,
    // The key of SCons's CacheDir lacks pgokit's flags, so later builds would be given instrumented objects.
    SCONSFLAGS: `${env.SCONSFLAGS ?? ''} --cache-disable`,
  };
  for (const [name, value] of Object.entries(env)) {
    if (value && NAMES_A_COMPILER.test(name)) routed[name] = routeCommand(value, name === 'RUSTC');
  }
  for (const name of CMAKE_LAUNCHERS) routed[name] = env[name] ? `${launcher};${env[name]}` : launcher;
  const wrapper = rustcWrapper(env, root, folders);
  if (wrapper === undefined) routed.RUSTC_WRAPPER = shims.launcher('rustc-launcher');
  else routed.RUSTC_WRAPPER = canShim(wrapper) ? shimFor(wrapper, true) : wrapper;
  return routed;
}

/** The folder is also put on PATH, because some build systems keep nothing else of the environment. */
export const withBroker = (env: Environment, folder: string): Environment => ({
  ...env,
  PGOKIT_BROKER: folder,
  PATH: `${env.PATH ?? ''}${path.delimiter}${folder}`,
});

function scan(folder: string, searched: readonly string[]): ToolFolder {
  const names = path.isAbsolute(folder) ? readableNames(folder) : [];
  const tools = names.filter((name) => needsShim(name) && canShim(path.join(folder, name)));
  return { names, tools, companions: companionsOf(folder, names, searched) };
}

function readableNames(folder: string): string[] {
  try {
    return listFolder(folder);
  } catch {
    return [];
  }
}

/**
 * The tools beside a compiler that PATH would not find. Others are left out, so that configure reports their usual
 * paths.
 */
function companionsOf(folder: string, names: readonly string[], searched: readonly string[]): string[] {
  const candidates = names.filter((name) => FOUND_BESIDE_COMPILER.test(programName(name)));
  if (candidates.length === 0) return [];
  // Ignore a recipe's tool folders, which are meant to shadow the usual tools.
  const recipes = cacheFolder('recipes');
  const usual = searched.filter((each) => path.dirname(each) !== recipes);
  const listings = usual.map((each) => new Set(readableNames(each).map(comparable)));
  return candidates.filter((name) => {
    const holders = usual.filter((_, index) => listings[index]?.has(comparable(name)));
    const [beside, onPath] = [path.join(folder, name), findProgram(name, holders)];
    return (
      onPath !== beside && canShim(beside) && (!onPath || fileVersionAt(onPath) !== fileVersionAt(beside))
    );
  });
}

function rustcWrapper(env: Environment, root: string, folders: readonly string[]): string | undefined {
  const setting =
    env.RUSTC_WRAPPER === undefined
      ? cargoSetting('rustc-wrapper', root, env)
      : { value: env.RUSTC_WRAPPER, base: root };
  if (!setting?.value) return undefined;
  return hasFolder(setting.value)
    ? path.resolve(setting.base, setting.value)
    : (findProgram(setting.value, folders) ?? setting.value);
}
