// Finds out whether a compiler's LLVM counts its optimizations, by having it compile the family's sample.
import fs from 'node:fs';
import path from 'node:path';
import { newJob } from '../../intercept/job.js';
import { makeFolder } from '../../system/files.js';
import { ask } from '../../system/processes.js';
import type { Toolchain } from '../../toolchains/family.js';
import { Misses } from './misses.js';
import type { Reporter } from './reporter.js';
import { emptyFigures } from './tally.js';

/** Any compile reaches one of these. Clang's front end has a few counters that are always on. */
const BACK_END = /^(asm-printer|assembler|instcombine|isel|regalloc)$/;

/** Undefined if the sample does not compile. */
export async function countsOptimizations(
  toolchain: Toolchain,
  reporter: Reporter,
  scratch: string,
  signal: AbortSignal,
): Promise<boolean | undefined> {
  const sample = toolchain.family.profiling?.sample;
  if (!sample) return undefined;
  fs.writeFileSync(path.join(scratch, sample.file), sample.text);
  const [step] = toolchain.family.plan({ args: sample.args('sample'), cwd: scratch, env: {}, toolchain });
  if (!step) return undefined;
  const request = { folder: makeFolder(path.join(scratch, 'reports')), profiled: false };
  const job = await reporter.askForFigures(newJob(toolchain, step, scratch), request);
  const line = [...(job.launcher ?? []), toolchain.path, ...job.args];
  const { status, stderr } = await ask(line, { cwd: scratch, env: toolchain.env, signal });
  if (status !== 0) return undefined;

  const figures = emptyFigures();
  reporter.takeFromStderr(stderr, figures);
  const origin = { unit: sample.file, cwd: scratch };
  await reporter.harvest({ ...request, job, origin, figures, misses: new Misses(), lacks: () => undefined });
  return Object.keys(figures.counters).some((pass) => BACK_END.test(pass));
}
