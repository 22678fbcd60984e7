// The installed compilers that a recipe's `compiler` can name.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { isProgram, listFolder, realPath, searchFolders } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { FAMILIES } from '../toolchains/families.js';
import type { Toolchain, StandIn } from '../toolchains/family.js';
import { isCacheName, withoutVersion } from '../toolchains/installed.js';
import { HOST_TRIPLE, parseTriple, targetName } from '../toolchains/target.js';
import type { Context } from '../context/context.js';

type NamedStandIn = StandIn & { name: string };

export const STAND_INS: NamedStandIn[] = FAMILIES.flatMap(({ name, standIn }) =>
  standIn ? { ...standIn, name } : [],
);

export interface InstalledCompiler {
  /** With its major version, such as `clang-22`, whatever its file is called. */
  name: string;
  toolchain: Toolchain;
  /** The path of its C++ driver. */
  cxx: string | undefined;
}

const isForHost = (triple: string) =>
  targetName(parseTriple(triple)) === targetName(parseTriple(HOST_TRIPLE));

/** In the order of PATH. A name may have this machine's target before it, as conda's do, and a version after it. */
export function driversOnPath(family: string, env: Environment): string[] {
  const isDriver = (name: string) =>
    withoutVersion(name) === family ||
    (withoutVersion(name).endsWith(`-${family}`) && isForHost(name) && !name.includes('musl'));
  return unique(searchFolders(env.PATH)).flatMap((folder) =>
    listFolder(folder)
      .filter(isDriver)
      .sort((a, b) => a.length - b.length)
      .map((name) => path.resolve(folder, name)),
  );
}

/** The C++ driver that goes with a C driver's name or path. */
export const cxxBeside = (driver: string, { name, cxxDriver }: NamedStandIn): string =>
  driver.replace(RegExp(`${name}(?=(-\\d+)?$)`), cxxDriver);

/** This family's compilers for this machine, in the order of PATH. */
export async function* installedCompilers(
  { env, toolchains }: Context,
  standIn: NamedStandIn,
  files = driversOnPath(standIn.name, env),
): AsyncGenerator<InstalledCompiler> {
  for (const file of files.filter((each) => isProgram(each) && !isCacheName(realPath(each)))) {
    const toolchain = await toolchains.identify({ path: file });
    if (toolchain?.family.name !== standIn.name || !isForHost(toolchain.triple)) continue;
    const cxx = [file, realPath(file)]
      .map((each) => cxxBeside(each, standIn))
      .find((each) => each.includes(standIn.cxxDriver) && isProgram(each));
    yield { name: `${standIn.name}-${parseInt(toolchain.version)}`, toolchain, cxx };
  }
}

/** The first compiler on PATH with that file name, or else the first of that family and major version. */
export async function requireCompiler(context: Context, name: string): Promise<InstalledCompiler> {
  for (const standIn of STAND_INS.filter((each) => each.name === withoutVersion(name))) {
    const files = driversOnPath(standIn.name, context.env);
    const named = files.filter((file) => path.basename(file) === name);
    for await (const found of installedCompilers(context, standIn, named)) return found;
    for await (const found of installedCompilers(context, standIn)) if (found.name === name) return found;
  }
  const message = `The recipe needs ${name}, which is not on PATH.`;
  throw new Failure('tool-missing', message, `Install it: on Debian, the package ${name}.`);
}

export const chosenByBuild = (compiler: string, { toolchain }: { toolchain: { path: string } }): Failure =>
  new Failure(
    'bad-recipe',
    `The build does not take the recipe's ${compiler}, because it has chosen ${toolchain.path} itself.`,
    'Have it find the compiler on PATH, or change the compiler in the build itself.',
  );
