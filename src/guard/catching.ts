// Has the guard catch the compilers of a build, in a private copy or in the user's own tree.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../base/collections.js';
import type { Report } from '../base/diagnostic.js';
import { makeFolder, remove, statOf } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { setuidWarning } from './containment.js';
import { readJournal } from './journal.js';
import { findLauncher } from './launcher.js';
import { writePlan } from './supervised-trace.js';
import { NO_GUARD, type Catching, type Guard } from './trace.js';

/** `copy` is the guard of a private copy. Without it, commands may change anything and only compilers are followed. */
export async function catchingGuard(
  copy: Guard | undefined,
  catching: Catching,
  { env, report }: { env: Environment; report: Report },
): Promise<Guard> {
  if (copy) return { ...copy, trace: (options) => copy.trace({ ...options, catching }) };
  const launcher = await findLauncher(env);
  if (typeof launcher === 'string' || !launcher.catches) return NO_GUARD;
  const daemons = makeFolder(path.join(catching.broker, 'daemons'));
  return {
    catchesCompilers: true,
    trace() {
      const folder = fs.mkdtempSync(path.join(catching.broker, 'trace-'));
      writePlan(folder, { ...catching, daemons, owner: process.pid });
      return {
        ...NO_GUARD.trace(),
        launcher: [launcher.program, folder],
        close() {
          if (!statOf(folder)) return;
          const setuid = readJournal(folder).filter(({ kind }) => kind === 'setuid');
          if (setuid.length > 0) report(setuidWarning(unique(setuid.map((entry) => entry.path))));
          remove(folder);
        },
      };
    },
  };
}
