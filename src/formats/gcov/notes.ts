import fs from 'node:fs';
import { isFile } from '../../system/files.js';
import { withFlags, type Job, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { NotedFunction } from './counts.js';
import { parseNotesFile } from './files.js';
import { besideObject, gcovFlags } from './flags.js';

/** Compiles with the flags that both phases need, and returns GCC's own list of the functions that it saw. */
export async function compileWithNotes(
  job: Job,
  valueProfiling: boolean,
  next: RunJob,
): Promise<{ outcome: Outcome; notes: NotedFunction[] }> {
  let noting = withFlags(job, gcovFlags.notes, 'lists the functions, to tell which ones match');
  if (!valueProfiling) noting = withFlags(noting, gcovFlags.noValues, 'value profiling is off for this file');
  return borrowingName(besideObject(job.cwd, job.step.output, 'gcno'), async (file) => {
    const outcome = await next(noting);
    return {
      outcome,
      notes: outcome.status === 0 && isFile(file) ? parseNotesFile(fs.readFileSync(file)) : [],
    };
  });
}

/** GCC fixes the names of these files, and the user's own coverage data may have the same ones. */
export async function borrowingName<T>(file: string, work: (file: string) => Promise<T>): Promise<T> {
  const aside = `${file}.before-pgokit`;
  if (isFile(file) && !isFile(aside)) fs.renameSync(file, aside);
  try {
    return await work(file);
  } finally {
    fs.rmSync(file, { force: true });
    if (isFile(aside)) fs.renameSync(aside, file);
  }
}
