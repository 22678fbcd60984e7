// The gcov format, which GCC writes and reads.
import fs from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { sum } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { readRange } from '../../system/files.js';
import { toolchainLabel } from '../../toolchains/family.js';
import type { Outcome } from '../../toolchains/job.js';
import { totalOf } from '../counts.js';
import { countsIn, type CompilerFormat } from '../format.js';
import { GccApplier } from './apply.js';
import { copiedCounterFiles } from './copied.js';
import { arcCounts, gcovUnitSchema, mergeUnits, type GcovUnit } from './counts.js';
import { exportGcov } from './export.js';
import { gcovFlags, RAW_PREFIX } from './flags.js';
import { collectCounterFiles, instrumentGcc, notedCompiles } from './instrument.js';
import { GccLines } from './lines.js';

/** Earlier versions have another .gcda layout, and lack `-fprofile-prefix-path`. */
const OLDEST_GCC = 11;

export const gcov: CompilerFormat<GcovUnit[]> = {
  name: 'gcov',
  schema: z.array(gcovUnitSchema),
  empty: [],
  collect: (source) => Promise.resolve(collectCounterFiles(source)),
  copied: copiedCounterFiles,
  merge: mergeUnits,
  total: (units) => sum(units, ({ functions }) => sum(functions, (fn) => totalOf(arcCounts(fn)))),
  functions: (units) =>
    units.flatMap(({ key, functions }) =>
      functions.map((fn) => ({
        name: fn.name,
        symbol: fn.name,
        checksum: String(fn.cfgChecksum),
        counts: arcCounts(fn),
        sites: fn.counters.flatMap((block) => ('sites' in block ? block.sites : [])),
        unit: key,
        file: fn.file,
      })),
    ),

  rulesOut: (toolchain) =>
    parseInt(toolchain.version) < OLDEST_GCC
      ? `${toolchainLabel(toolchain)} is older than GCC ${OLDEST_GCC}`
      : undefined,

  async probe(program) {
    const trained = await program.collect({ rawFormat: RAW_PREFIX, runtime: program.runtime });
    const [unit] = countsIn(trained, gcov);
    if (!unit) return 'no-counts';
    const probed = { rawFormat: RAW_PREFIX + unit.version, runtime: program.runtime };
    // GCC does not report which functions got counts, but it puts hot functions in .text.hot.
    const hasHotSection = ({ job }: Outcome) =>
      /text[._$]hot/.test(fs.readFileSync(path.resolve(job.cwd, job.step.output), 'latin1'));
    return (await program.apply(trained, probed)).some(hasHotSection) ? probed : 'ignored';
  },

  // A .gcno file begins as a .gcda file does, with a magic word and then the version.
  async probeUnrun(program) {
    const notes = (await program.filesWith(gcovFlags.notes)).find((file) => file.endsWith('.gcno'));
    if (!notes)
      throw new Failure(
        'probe-failed',
        `${toolchainLabel(program.toolchain)} writes no notes file.`,
        'Check that it was built with gcov support.',
      );
    const head = readRange(notes, 0, 8);
    const version = (head.toString('latin1', 0, 4) === 'gcno' ? head : head.swap32()).toString('latin1', 4);
    return { rawFormat: RAW_PREFIX + version, runtime: program.runtime };
  },

  instrument: instrumentGcc,
  counterFiles: (entries) => notedCompiles(entries).map(({ notes }) => notes.counterFile),
  apply: (setting) => new GccApplier(countsIn(setting.profile, gcov), setting),
  export: ({ profile, tree }, toolchain, probed) =>
    Promise.resolve(exportGcov(countsIn(profile, gcov), toolchain, probed, tree)),
  lines: (folder) => new GccLines(folder, (trained) => countsIn(trained, gcov)),
  countersNeedSymbols: true,
};
