// Which folders a guarded command may change, and which of the user's it can still see.
import os from 'node:os';
import path from 'node:path';
import { unique } from '../base/collections.js';
import { isInside, makeFolder, realPath, searchFolders, statOf } from '../system/files.js';
import { cacheFolder, LIBRARY_PATH, scratchFolder, type Environment } from '../system/host.js';
import type { State } from '../workspace/state.js';

export interface Surroundings {
  /** The user's tree. */
  original: string;
  /** The git objects that the copies borrow. */
  borrowed: readonly string[];
  /** Build folders that the copies lack. */
  leftOut: readonly string[];
  /** Whether they also lack data, which a command may well read by its full path. */
  lacksData: boolean;
  state: State;
  env: Environment;
}

export interface Places {
  /** The user's repositories, which may lie outside the tree or stay visible in it. */
  protected: string[];
  /** pgokit's own folders, in which changes are neither refused nor recorded. */
  own: string[];
  /** Folders in the user's tree that may change, like those elsewhere. */
  open: string[];
  /** Folders in the user's tree that stay visible when the copy is mounted over it. */
  shared: readonly string[];
  /** Where build tools keep downloads and compiled files, which are no part of an install. */
  caches: string[];
  /** Mounting the copy would hide something that the commands need. */
  needsOriginal: boolean;
}

/** GitLab's runners keep only what is in the checkout, so their users point these into it. */
const TOOL_FOLDERS =
  /^(TMPDIR|XDG_CACHE_HOME|(S?CCACHE|(PIP|UV)_CACHE|ZIG_GLOBAL_CACHE)_DIR|(CARGO|RUSTUP|CONAN|GRADLE_USER)_HOME|GO(MOD)?CACHE|GOPATH|npm_config_cache)$/;

export function findPlaces(surroundings: Surroundings): Places {
  const { original, borrowed, leftOut, lacksData, state, env } = surroundings;
  const isBelowRoot = (folder: string) => folder !== original && isInside(original, folder);
  const own = [state.folder, cacheFolder(), scratchFolder()];
  const open = Object.entries(env)
    .flatMap(([name, value]) => (value && TOOL_FOLDERS.test(name) && path.isAbsolute(value) ? value : []))
    .map(realPath)
    .filter((folder) => isBelowRoot(folder) && statOf(folder)?.isDirectory() !== false)
    .map(makeFolder);
  const visible = unique([...own, ...open, ...borrowed].map(realPath).filter(isBelowRoot));
  const shared = visible.filter((part) => !visible.some((other) => other !== part && isInside(other, part)));
  const hidden = leftOut
    .map((name) => path.join(original, name))
    .filter((folder) => !shared.some((part) => isInside(part, folder) || isInside(folder, part)));
  const isHidden = (entry: string) => hidden.some((folder) => isInside(folder, realPath(entry)));
  // The tools on PATH may be in a build folder.
  const needsTools = [env.PATH, env[LIBRARY_PATH]].flatMap(searchFolders).some(isHidden);
  const repositories = borrowed.map((objects) => (isBelowRoot(objects) ? objects : path.dirname(objects)));
  return {
    protected: repositories,
    own,
    open,
    shared,
    caches: cachesIn(env),
    needsOriginal: lacksData || needsTools,
  };
}

function cachesIn(env: Environment): string[] {
  const home = env.HOME ?? os.homedir();
  const named = Object.entries(env).flatMap(([name, value]) =>
    value && TOOL_FOLDERS.test(name) && name.toUpperCase().includes('CACHE') ? value : [],
  );
  const cargo = path.join(env.CARGO_HOME ?? path.join(home, '.cargo'), 'registry');
  return [...named, path.join(home, '.cache'), cargo].filter((each) => path.isAbsolute(each)).map(realPath);
}
