// Redirects build tools that keep their output outside the project, so that no instrumented code is left there.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { orUndefined } from '../base/attempts.js';
import { isFile, isInside, listFolder, makeFolder, readText, realPath, statOf } from '../system/files.js';
import type { Environment } from '../system/host.js';

const home = (env: Environment) => env.HOME ?? os.homedir();

/** A key of `[build]` in the nearest cargo config that has it, and the folder that a relative path starts from. */
export function cargoSetting(
  key: string,
  root: string,
  env: Environment,
): { value: string; base: string } | undefined {
  const fromEnvironment = env[`CARGO_BUILD_${key.toUpperCase().replace('-', '_')}`];
  if (fromEnvironment) return { value: fromEnvironment, base: root };
  const folders = [];
  for (let folder = root; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    folders.push(path.join(folder, '.cargo'));
  }
  for (const folder of [...folders, env.CARGO_HOME ?? path.join(home(env), '.cargo')]) {
    const file = ['config', 'config.toml'].map((name) => path.join(folder, name)).find(isFile);
    const value = file && buildTable(file)?.[key];
    if (typeof value === 'string') return { value, base: path.dirname(folder) };
  }
  return undefined;
}

/** A config that cannot be parsed is ignored. If this build uses cargo at all, cargo will report the error. */
const buildTable = (file: string) =>
  orUndefined(() => parseToml(readText(file)).build as Record<string, unknown> | undefined);

/** Redirects cargo's output folders to the same place under `root`, or to `fallback` if they are outside the project. */
export function redirectCargo(
  original: string,
  root: string,
  fallback: string,
  env: Environment,
): Environment {
  const moved = (setting: { value: string; base: string } | undefined) => {
    if (!setting) return undefined;
    const folder = realPath(path.resolve(setting.base, setting.value));
    const isTemplate = setting.value.includes('{');
    return isInside(original, folder) && !isTemplate
      ? path.join(root, path.relative(original, folder))
      : fallback;
  };
  const named = env.CARGO_TARGET_DIR ? { value: env.CARGO_TARGET_DIR, base: original } : undefined;
  const target = moved(named ?? cargoSetting('target-dir', original, env));
  const build = moved(cargoSetting('build-dir', original, env));
  return { ...(target && { CARGO_TARGET_DIR: target }), ...(build && { CARGO_BUILD_BUILD_DIR: build }) };
}

/** Since 1.31, dub builds in its home folder. This makes a home that links to everything but the build cache. */
export function redirectDub(folder: string, env: Environment): Environment {
  const usual = env.DUB_HOME ?? path.join(env.DPATH ?? home(env), env.DPATH ? 'dub' : '.dub');
  makeFolder(folder);
  for (const name of listFolder(usual)) {
    const link = path.join(folder, name);
    if (name !== 'cache' && !statOf(link)) fs.symlinkSync(path.resolve(usual, name), link);
  }
  return { DUB_HOME: folder };
}
