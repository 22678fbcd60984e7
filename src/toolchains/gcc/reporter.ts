import fs from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { isFile, listFolder, remove } from '../../system/files.js';
import type { Job, Reporter } from '../family.js';
import { withFlags } from '../job.js';
import { textIn, WHY } from '../reports/reporter.js';
import { auxiliaryName } from './auxiliary-name.js';
import { addGccRemarks } from './remarks.js';
import { addGccStatistics, takeGccTimes } from './reports.js';

const RECORDS = '.opt-record.json.gz';
const statisticsFile = (folder: string) => path.join(folder, 'statistics.txt');

/** GCC has no flag to name these files, and -dumpdir would move the profile's files too. */
function filesBesideOutput({ cwd, step }: Job): string[] {
  const output = path.resolve(cwd, step.output);
  const [source] = step.sources;
  if (source) return [auxiliaryName(output) + path.extname(source.path) + RECORDS].filter(isFile);
  const { dir, base } = path.parse(output.replace(/\.exe$/, ''));
  const isOwn = (name: string) =>
    name.startsWith(`${base}.`) &&
    /^(wpa|ltrans\d+\.ltrans)\.(\d+t\.statistics|opt-record\.json\.gz)$/.test(name.slice(base.length + 1));
  return listFolder(dir).flatMap((name) => (isOwn(name) ? path.join(dir, name) : []));
}

export const gccReporter: Reporter = {
  askForFigures(job, { folder }) {
    // The partitions of an LTO link would share a named file, and in parallel would interleave their stderr.
    const statistics =
      job.step.sources.length > 0
        ? [`-fdump-statistics-stats=${statisticsFile(folder)}`]
        : ['-fdump-statistics-stats', '-flto=1'];
    return withFlags(job, [...statistics, '-ftime-report'], WHY);
  },

  askForRemarks: (job, { profiled }) => withFlags(job, profiled ? ['-fsave-optimization-record'] : [], WHY),

  takeFromStderr: takeGccTimes,

  async readReports(report) {
    const { job, folder, profiled, origin, figures, misses } = report;
    addGccStatistics(textIn(statisticsFile(folder)), figures);
    for (const file of filesBesideOutput(job)) {
      if (!file.endsWith(RECORDS)) addGccStatistics(textIn(file), figures);
      else if (profiled) {
        await pipeline(fs.createReadStream(file), createGunzip({ chunkSize: 1 << 18 }), (chunks) =>
          addGccRemarks(chunks as AsyncIterable<Buffer>, origin, misses),
        );
      }
      remove(file);
    }
    if (profiled && job.step.lto)
      report.lacks(
        'GCC does not record its inlining at link time',
        'Build without -flto to see those calls.',
      );
  },
};
