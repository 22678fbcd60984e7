// Compiles runtime/guard, and asks it what this system allows.
import path from 'node:path';
import { listFolder } from '../system/files.js';
import { helperProgram } from '../store/helpers.js';
import type { Environment } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import { runAndCapture } from '../system/processes.js';
import { runtimeFile } from '../system/runtime-files.js';

const SOURCES = runtimeFile('guard');

export interface Launcher {
  program: string;
  /** Whether the user's path leads to the copy. If not, changes by that path are refused. */
  redirects: boolean;
  /** Whether it can send a compiler through a shim, which takes ptrace. */
  catches: boolean;
}

/** Why there is no launcher, as the end of a sentence, and what would change that. */
export interface NoLauncher {
  obstacle: string;
  remedy?: string;
}

/** `PGOKIT_GUARD` can ask for less than the system allows. */
export async function findLauncher(env: Environment): Promise<Launcher | NoLauncher> {
  if (env.PGOKIT_GUARD === 'off') return { obstacle: 'PGOKIT_GUARD is off' };
  if (!isLinux || !['x64', 'arm64'].includes(process.arch))
    return { obstacle: 'that needs Linux on x86-64 or AArch64' };
  const files = listFolder(SOURCES).map((name) => path.join(SOURCES, name));
  const program = await helperProgram('guard', files, env);
  if (program === undefined)
    return {
      obstacle: 'no C compiler could build its guard',
      remedy: "Install one, with the C library's and the kernel's headers.",
    };
  const { status, stdout, stderr } = await runAndCapture([program, '--probe', path.dirname(program)]);
  // The kernel allows a process one listener.
  if (stderr.includes('second seccomp listener'))
    return {
      obstacle:
        'a seccomp listener is already in place, as in WSL2 with mirrored networking and in some containers',
      remedy: 'In WSL2, set `networkingMode=nat` in .wslconfig.',
    };
  if (status !== 0) return { obstacle: 'this system does not allow seccomp user notification' };
  const allows = (word: string) => stdout.split('\n').includes(word);
  return {
    program,
    redirects: allows('redirect') && env.PGOKIT_GUARD !== 'refuse',
    catches: allows('catch'),
  };
}
