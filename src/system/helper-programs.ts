// pgokit ships no binaries, so it compiles its own small programs on first use.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../base/digest.js';
import { findProgram, isProgram, remove, searchFolders } from './files.js';
import { cacheFolder, type Environment } from './host.js';
import { ask } from './processes.js';

/** `files` are its sources and headers. Undefined if no C compiler can build it. */
export async function helperProgram(
  name: string,
  files: string[],
  env: Environment,
): Promise<string | undefined> {
  const digest = shortDigest(process.arch, ...files.map((file) => fs.readFileSync(file, 'utf8')));
  const program = path.join(cacheFolder(name), `${name}-${digest}`);
  return isProgram(program) || (await compile(files, program, env)) ? program : undefined;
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
