// What the GCC and Clang families have in common.
import type { RemedyFlags } from '../../ingredients/remedies.js';
import { insertBefore } from '../arguments/arguments.js';
import { gnuResponseFiles } from '../arguments/response-files.js';
import type { Family, PathMapping } from '../family.js';
import { planGnuCaching } from './caching.js';
import { gnuFolding } from './folding.js';
import { compilesAtLink, planLinkCaching } from './link-caching.js';

const addFlags: Family['addFlags'] = (args, flags) => insertBefore(args, flags, /^--$/);

export const forLinker = (words: readonly string[]): string[] => words.flatMap((word) => ['-Xlinker', word]);

export const gnuDriver = {
  responseFiles: gnuResponseFiles,
  addFlags,
  addLinkerWords: (args, words) => addFlags(args, forLinker(words)),
  compilesAtLink,
  folding: gnuFolding,
  planCaching: (job, site) => (compilesAtLink(job) ? planLinkCaching : planGnuCaching)(job, site),
  compileC: (source, output, defines) => [
    ...['-x', 'c', '-c', '-O1', '-fPIC', '-w', '-U_FORTIFY_SOURCE', source, '-o', output],
    ...defines.map((define) => `-D${define}`),
  ],
} satisfies Partial<Family>;

/** Not -ffile-prefix-map, which GCC would also apply to the names in its .gcno files. */
export const prefixMaps = ({ from, to }: PathMapping): string[] =>
  to.includes('=') ? [] : [`-fdebug-prefix-map=${from}=${to}`, `-fmacro-prefix-map=${from}=${to}`];

export const C_PROBE_PROGRAM = {
  file: 'sample.c',
  text: `static volatile unsigned sum;
__attribute__((noinline)) void step(unsigned n) { if (n % 7) sum = sum + n; }
int main(void) { unsigned n; for (n = 0; n < 1000; n++) step(n); return 0; }
`,
  args: (output: string) => ['-O2', 'sample.c', '-o', output],
};

export const GNU_REMEDIES: RemedyFlags = {
  'fat-objects': ['-ffat-lto-objects'],
  'no-fusing': ['-ffp-contract=off'],
  'no-strict-aliasing': ['-fno-strict-aliasing'],
  'wrapping-integers': ['-fwrapv'],
  'null-checks': ['-fno-delete-null-pointer-checks'],
};
