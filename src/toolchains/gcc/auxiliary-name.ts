// GCC's base name for auxiliary files, from which it names a compile's .gcda, .gcno and report files.
import path from 'node:path';
import { valuesOf } from '../arguments/arguments.js';
import { gnuResponseFiles } from '../arguments/response-files.js';
import { parseGnu } from '../gnu/flags.js';
import type { Job } from '../family.js';
import { uncached } from '../job.js';

const CHANGES_NAME = /^--?(save-temps|dumpdir|dumpbase)/;

/** The default, when no flag changes it. */
export function auxiliaryName(output: string): string {
  return output.slice(0, output.length - path.extname(output).length);
}

/** The rules for -dumpdir, -dumpbase and -save-temps are intricate, so with those flags this asks the driver. */
export async function auxiliaryNameOf(job: Job): Promise<string> {
  if (!job.args.some((word) => CHANGES_NAME.test(word))) return auxiliaryName(job.step.output);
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
