// The installed compilers that a recipe's `compiler` can name.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { isProgram, listFolder, realPath, searchFolders } from '../system/files.js';
import { FAMILIES } from '../toolchains/families.js';
import type { Toolchain } from '../toolchains/family.js';
import { isCacheName, withoutVersion } from '../toolchains/installed.js';
import type { StandIn } from '../toolchains/recipe.js';
import { HOST_TRIPLE, parseTriple, targetName } from '../toolchains/target.js';
import type { Context } from './context.js';

export const STAND_INS = FAMILIES.flatMap(({ name, standIn }) => (standIn ? { ...standIn, name } : []));

export interface Compiler {
  /** With its major version, such as `clang-22`, whatever its file is called. */
  name: string;
  toolchain: Toolchain;
  /** The path of its C++ driver. */
  cxx: string | undefined;
}

/** This family's compilers for this machine, in the order of PATH. A name may have a target before it, as conda's do. */
export async function installedCompilers(
  { env, toolchains }: Pick<Context, 'env' | 'toolchains'>,
  { name: family, cxxDriver }: StandIn & { name: string },
): Promise<Compiler[]> {
  const isDriver = (name: string) => `-${withoutVersion(name)}`.endsWith(`-${family}`);
  const files = unique(searchFolders(env.PATH)).flatMap((folder) =>
    listFolder(folder)
      .filter((name) => isDriver(name) && (name.startsWith(family) || isForHost(name)))
      .sort((a, b) => a.length - b.length)
      .map((name) => path.resolve(folder, name)),
  );
  const cxxBeside = (file: string) =>
    path.join(path.dirname(file), path.basename(file).replace(RegExp(`${family}(?=(-\\d+)?$)`), cxxDriver));
  const found: Compiler[] = [];
  for (const file of files.filter((each) => isProgram(each) && !isCacheName(realPath(each)))) {
    const toolchain = await toolchains.identify({ path: file });
    if (toolchain?.family.name !== family || !isForHost(toolchain.triple)) continue;
    const cxx = [file, realPath(file)]
      .map(cxxBeside)
      .find((each) => each !== realPath(file) && isProgram(each));
    found.push({ name: `${family}-${parseInt(toolchain.version)}`, toolchain, cxx });
  }
  return found;
}

const isForHost = (triple: string) =>
  targetName(parseTriple(triple)) === targetName(parseTriple(HOST_TRIPLE));
