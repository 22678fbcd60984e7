// What GCC calls the base name for auxiliary files: a compile's counter file, notes and reports all start with it.
import path from 'node:path';
import { valuesOf } from '../arguments/arguments.js';
import { gnuResponseFiles } from '../arguments/response-files.js';
import { parseGnu } from '../gnu/flags.js';
import type { Job } from '../family.js';
import { uncached } from '../job.js';

const MOVES_IT = /^--?(save-temps|dumpdir|dumpbase)/;

/** Where no flag moves it. */
export function auxiliaryName(output: string): string {
  return output.slice(0, output.length - path.extname(output).length);
}

/** The rules for the flags that move it fill pages of GCC's manual, so the driver is asked. */
export async function auxiliaryNameOf(job: Job): Promise<string> {
  if (!job.args.some((word) => MOVES_IT.test(word))) return auxiliaryName(job.step.output);
  const { stderr } = await job.toolchain.ask(['-###', ...uncached(job).args], job.cwd);
  const command = stderr.split('\n').findLast((line) => /^ .* -dumpbase /.test(line));
  if (command === undefined) return auxiliaryName(job.step.output);
  const parsed = parseGnu(gnuResponseFiles.split(Buffer.from(command)));
  const [folder = '', base = '', suffix = ''] = [/^-dumpdir$/, /^-dumpbase$/, /^-dumpbase-ext$/].map((flag) =>
    valuesOf(parsed, flag).at(-1),
  );
  const stem = base.endsWith(suffix) ? base.slice(0, base.length - suffix.length) : base;
  return path.isAbsolute(stem) ? stem : folder + stem;
}
