// Has the guard catch the compilers of a build, in a private copy or in the user's own tree.
import fs from 'node:fs';
import path from 'node:path';
import type { Report } from '../base/diagnostic.js';
import { makeFolder } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { findLauncher } from './launcher.js';
import { SupervisedTrace } from './supervised-trace.js';
import { NO_TRACE, type Catching, type Guard } from './trace.js';

/** `copy` is the guard of a private copy. Without it, commands may change anything and only compilers are followed. */
export async function catchingGuard(
  copy: Guard | undefined,
  catching: Catching,
  { env, report }: { env: Environment; report: Report },
): Promise<Guard> {
  if (copy) return { ...copy, trace: (options) => copy.trace({ ...options, catching }) };
  const launcher = await findLauncher(env);
  if ('obstacle' in launcher || !launcher.catches) return { trace: () => NO_TRACE };
  const plan = {
    ...catching,
    daemons: makeFolder(path.join(catching.broker, 'daemons')),
    owner: process.pid,
  };
  return {
    catchesCompilers: true,
    trace() {
      const folder = fs.mkdtempSync(path.join(catching.broker, 'trace-'));
      const trace = new SupervisedTrace(launcher.program, folder, plan, { report });
      return { ...NO_TRACE, prepare: () => trace.prepare(), close: () => trace.close() };
    },
  };
}
