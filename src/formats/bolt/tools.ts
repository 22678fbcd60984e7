import { spawnSync } from 'node:child_process';
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { findProgram, isProgram, listFolder, realPath, searchFolders } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { installedVersions } from '../../toolchains/installed.js';

export interface BoltTools {
  bolt: string;
  /** GNU strip and older versions of llvm-strip corrupt BOLT's output. */
  strip: string;
}

/** An instrumented program reads this section from its own file. */
export const KEEP_BOLT_TABLES = '--keep-section=.bolt.instr.tables';

export const ORDER_OF_FUNCTIONS = '-reorder-functions=cdsort';

const answers = new Map<string, boolean>();

/** BOLT prints an error for an unknown option before its version, but still exits with status 0. */
export const takesOption = (bolt: string, option: string): boolean =>
  remember(answers, `${bolt} ${option}`, () => {
    const { status, stderr } = spawnSync(bolt, [option, '--version'], { encoding: 'utf8' });
    return status === 0 && !stderr.includes(option.split('=')[1] ?? option);
  });

/** The installations that have both the runtime and llvm-strip, newest first. */
const installedBolts = (env: Environment): BoltTools[] =>
  installedVersions('llvm-bolt', env).flatMap((name) => {
    // BOLT locates its runtime relative to argv[0].
    const bolt = realPath(findProgram(name, searchFolders(env.PATH)) ?? name);
    const beside = (file: string) => path.join(path.dirname(bolt), file);
    const hasRuntime = ['lib', 'lib64'].some((folder) =>
      listFolder(beside(`../${folder}`)).includes('libbolt_rt_instr.a'),
    );
    const tools = { bolt, strip: beside('llvm-strip') };
    return hasRuntime && Object.values(tools).every(isProgram) ? tools : [];
  });

export const findBolt = (env: Environment): BoltTools | undefined =>
  installedBolts(env).find(({ bolt }) => takesOption(bolt, ORDER_OF_FUNCTIONS));

export const BOLT_ADVICE =
  'Install BOLT 18 or later, with its runtime and llvm-strip: on Debian, the packages bolt-22, libbolt-22-dev and llvm-22.';

export function requireBolt(env: Environment): BoltTools {
  const tools = findBolt(env);
  if (tools) return tools;
  const [old] = installedBolts(env);
  const problem = old
    ? `and ${old.bolt} is too old: it lacks ${ORDER_OF_FUNCTIONS}`
    : 'which is not installed';
  throw new Failure('tool-missing', `The recipe needs BOLT, ${problem}.`, BOLT_ADVICE);
}
