import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { findProgram, isProgram, listFolder, realPath, searchFolders } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { installedVersions } from '../../toolchains/installed.js';

export interface BoltTools {
  bolt: string;
  /** GNU strip, and older llvm-strip, destroy BOLT's output. */
  strip: string;
}

/** An instrumented program reads this section from its own file. */
export const KEEP_BOLT_TABLES = '--keep-section=.bolt.instr.tables';

export function findBolt(env: Environment): BoltTools | undefined {
  for (const name of installedVersions('llvm-bolt', env)) {
    // BOLT finds its runtime from the path that it is called by.
    const bolt = realPath(findProgram(name, searchFolders(env.PATH)) ?? name);
    const beside = (file: string) => path.join(path.dirname(bolt), file);
    const hasRuntime = ['lib', 'lib64'].some((folder) =>
      listFolder(beside(`../${folder}`)).includes('libbolt_rt_instr.a'),
    );
    const tools = { bolt, strip: beside('llvm-strip') };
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
