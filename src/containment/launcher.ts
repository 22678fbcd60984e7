// Compiles runtime/guard, and asks it what this system allows.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { shortDigest } from '../base/digest.js';
import { findProgram, isProgram, listFolder, remove, searchFolders } from '../system/files.js';
import { cacheFolder, type Environment } from '../system/host.js';
import { isLinux } from '../system/platform.js';
import { ask } from '../system/processes.js';

const SOURCES = fileURLToPath(new URL('../runtime/guard', import.meta.url));

export interface Launcher {
  program: string;
  /** Whether the user's path leads to the copy. If not, changes by that path are refused. */
  redirects: boolean;
}

/** Gives the launcher, or the reason why there is none. `PGOKIT_GUARD` can ask for less than the system allows. */
export async function findLauncher(env: Environment): Promise<Launcher | string> {
  if (env.PGOKIT_GUARD === 'off') return 'PGOKIT_GUARD is off';
  if (!isLinux || !['x64', 'arm64'].includes(process.arch)) return 'that needs Linux on x86-64 or AArch64';
  const files = listFolder(SOURCES).map((name) => path.join(SOURCES, name));
  const digest = shortDigest(process.arch, ...files.map((file) => fs.readFileSync(file, 'utf8')));
  const program = path.join(cacheFolder('guard'), `guard-${digest}`);
  if (!isProgram(program) && !(await compile(files, program, env)))
    return 'no C compiler with Linux headers could build its guard';
  const { status, stdout } = await ask([program, '--probe', path.dirname(program)]);
  if (status !== 0) return 'this system does not allow seccomp user notification';
  return { program, redirects: stdout.trim() === 'redirect' && env.PGOKIT_GUARD !== 'refuse' };
}

async function compile(files: string[], program: string, env: Environment): Promise<boolean> {
  // The system's own compiler comes first, since the one on PATH may build for another machine.
  const compilers = [['/usr/bin'], searchFolders(env.PATH)].flatMap((folders) =>
    // eslint-disable-next-line no-restricted-syntax -- These are the names of programs, and any of them will do.
    ['cc', 'gcc', 'clang'].flatMap((name) => findProgram(name, folders) ?? []),
  );
  const sources = files.filter((file) => file.endsWith('.c'));
  const draft = `${program}.${process.pid}`;
  for (const compiler of new Set(compilers)) {
    // A static program starts sooner, and is out of reach of a workload's LD_PRELOAD.
    for (const linking of [['-static'], []]) {
      const { status } = await ask([compiler, '-O1', ...linking, ...sources, '-o', draft], { env });
      if (status !== 0 || !isProgram(draft)) continue;
      fs.renameSync(draft, program);
      return true;
    }
  }
  remove(draft);
  return false;
}
