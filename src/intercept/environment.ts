// The environment that routes a build's compilers through the shims, and changes nothing else.
import path from 'node:path';
import { findProgram, listFolder, realPath, searchFolders } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { hasFolder, programName, programSpellings } from '../system/platform.js';
import { isToolName } from '../toolchains/families.js';
import { FOUND_BESIDE_COMPILER, isCacheName, readsCompileCommands } from '../toolchains/installed.js';
import { cargoSetting } from '../workspace/build-caches.js';
import { canShim, type Shims } from './shims.js';

const NAMES_A_COMPILER =
  /^(CC|CXX|FC|DC|DMD|LD|RUSTC|GO|OBJC|OBJCXX|(HOST|TARGET|BUILD)_?(CC|CXX)|(CC|CXX)_(FOR_BUILD|[a-z]\w*[_-][\w.-]+))$/;

const CMAKE_LAUNCHERS = ['C', 'CXX', 'Fortran', 'OBJC', 'OBJCXX'].flatMap((language) => [
  `CMAKE_${language}_COMPILER_LAUNCHER`,
  `CMAKE_${language}_LINKER_LAUNCHER`,
]);

/** A cache in front of a shim cannot see the flags that the shim adds, so it is disabled. The shim restores both. */
export const IN_FRONT_OF_CACHES = { CCACHE_DISABLE: '1', SCCACHE_RECACHE: '1' };

const needsShim = (name: string) => isToolName(name) || isCacheName(name) || readsCompileCommands(name);

/** `root` is the user's own tree, where cargo's config is read from. */
export function routedEnvironment(env: Environment, root: string, shims: Shims): Environment {
  const folders = searchFolders(env.PATH).filter((folder) => !shims.holds(folder));
  const mirrored = new Set<string>();

  function mirrorOf(folder: string, evenIfEmpty = false): string[] {
    const names = path.isAbsolute(folder) ? readableNames(folder) : [];
    const tools = names.filter((name) => needsShim(name) && canShim(path.join(folder, name)));
    if (tools.length === 0 && !evenIfEmpty) return [];
    if (!mirrored.has(folder)) shims.fill(folder, names, tools, companionsOf(folder, names, folders));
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
  // Ignore a recipe's tool folders, which are meant to shadow the usual tools.
  const recipes = cacheFolder('recipes');
  const usual = searched.filter((each) => path.dirname(each) !== recipes);
  return names
    .filter((name) => FOUND_BESIDE_COMPILER.test(programName(name)))
    .filter((name) => {
      const [beside, onPath] = [path.join(folder, name), findProgram(name, usual)];
      return canShim(beside) && (!onPath || realPath(onPath) !== realPath(beside));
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
