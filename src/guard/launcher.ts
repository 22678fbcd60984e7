// Compiles runtime/guard, and asks it what this system allows.
import path from 'node:path';
import { listFolder } from '../system/files.js';
import { helperProgram } from '../store/helpers.js';
import type { Environment } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import { ask } from '../system/processes.js';
import { runtimeFile } from '../system/runtime-files.js';

const SOURCES = runtimeFile('guard');

export interface Launcher {
  program: string;
  /** Whether the user's path leads to the copy. If not, changes by that path are refused. */
  redirects: boolean;
  /** Whether it can send a compiler through a shim, which takes ptrace. */
  catches: boolean;
}

/** Gives the launcher, or the reason why there is none. `PGOKIT_GUARD` can ask for less than the system allows. */
export async function findLauncher(env: Environment): Promise<Launcher | string> {
  if (env.PGOKIT_GUARD === 'off') return 'PGOKIT_GUARD is off';
  if (!isLinux || !['x64', 'arm64'].includes(process.arch)) return 'that needs Linux on x86-64 or AArch64';
  const files = listFolder(SOURCES).map((name) => path.join(SOURCES, name));
  const program = await helperProgram('guard', files, env);
  if (program === undefined) return 'no C compiler with Linux headers could build its guard';
  const { status, stdout } = await ask([program, '--probe', path.dirname(program)]);
  if (status !== 0) return 'this system does not allow seccomp user notification';
  const allows = (word: string) => stdout.split('\n').includes(word);
  return {
    program,
    redirects: allows('redirect') && env.PGOKIT_GUARD !== 'refuse',
    catches: allows('catch'),
  };
}
