// Finds out whether a compiler's LLVM keeps statistics, by compiling the family's probe program.
import fs from 'node:fs';
import path from 'node:path';
import { note, type Diagnostic } from '../../base/diagnostic.js';
import { makeFolder } from '../../system/files.js';
import { runAndCapture } from '../../system/processes.js';
import { toolchainLabel, type Toolchain } from '../family.js';
import { newJob } from '../job.js';
import { Misses } from './misses.js';
import { emptyFigures } from './figures.js';

/** Every compile increments a counter of these passes. Clang's front end has counters even without statistics. */
const BACK_END = /^(asm-printer|assembler|instcombine|isel|regalloc)$/;

/** Returns a note if the compiler keeps no statistics. */
export async function missingStatistics(
  toolchain: Toolchain,
  scratch: string,
  signal: AbortSignal,
): Promise<Diagnostic | undefined> {
  const { reporter, profiling } = toolchain.family;
  if (!reporter?.statisticsAdvice || !profiling) return undefined;
  const { probeProgram } = profiling;
  fs.writeFileSync(path.join(scratch, probeProgram.file), probeProgram.text);
  const [step] = toolchain.family.plan({
    args: probeProgram.args('sample'),
    cwd: scratch,
    env: {},
    toolchain,
  });
  if (!step) return undefined;
  const request = { folder: makeFolder(path.join(scratch, 'reports')), profiled: false };
  const job = await reporter.askForFigures(newJob(toolchain, step, scratch), request);
  const env = { ...toolchain.env, ...job.variables };
  const line = [...(job.launcher ?? []), toolchain.path, ...job.args];
  const { status, stderr } = await runAndCapture(line, { cwd: scratch, env, signal });
  if (status !== 0) return undefined;

  const figures = emptyFigures();
  reporter.takeFromStderr(stderr, figures);
  const origin = { unit: probeProgram.file, cwd: scratch };
  await reporter.readReports({
    ...request,
    job,
    origin,
    figures,
    misses: new Misses(),
    lacks: () => undefined,
  });
  if (Object.keys(figures.counters).some((pass) => BACK_END.test(pass))) return undefined;
  const message = `The LLVM in ${toolchainLabel(toolchain)} was built without assertions, so it keeps no optimizer statistics. Counts of its remarks are shown instead.`;
  return note('llvm-stats-unavailable', message, reporter.statisticsAdvice);
}
