import type { Job, Reporter } from '../family.js';
import { withFlags, withLinkerWords } from '../job.js';
import { takesPluginOptions } from '../llvm/switches.js';
import { takeLlvmReports } from '../llvm/reports.js';
import { readLlvmReports, LLVM_ADVICE, llvmFiles, WHY } from '../reports/reporter.js';

function withLtoOptions(job: Job, options: string[]): Job {
  const words = options.map((option) => `-plugin-opt=${option}`);
  return takesPluginOptions(job.step.target) ? withLinkerWords(job, words, WHY) : job;
}

/** `spell` translates a flag of the clang driver into this driver's dialect. */
export const clangReporter = (spell: (flag: string) => string): Reporter => ({
  statisticsAdvice: LLVM_ADVICE,

  askForFigures(job, { folder }) {
    const { statistics, reports } = llvmFiles(folder);
    const toFile = `-info-output-file=${reports}`;
    // LLVM's timers are not thread-safe.
    if (job.step.sources.length === 0)
      return withLtoOptions(job, [`stats-file=${statistics}`, toFile, '-time-passes', 'jobs=1']);
    // The same as -save-stats, but with a file that pgokit chooses.
    return withFlags(
      job,
      ['-Xclang', `-stats-file=${statistics}`, '-mllvm', toFile, spell('-ftime-report')],
      WHY,
    );
  },

  askForRemarks(job, { folder, profiled }) {
    const { remarks } = llvmFiles(folder);
    if (job.step.sources.length > 0)
      return withFlags(
        job,
        ['-fsave-optimization-record=yaml', `-foptimization-record-file=${remarks}`].map(spell),
        WHY,
      );
    const hotness = profiled ? ['opt-remarks-with-hotness'] : [];
    return withLtoOptions(job, [`opt-remarks-filename=${remarks}`, 'opt-remarks-format=yaml', ...hotness]);
  },

  // Clang 14 prints the code generator's timers here, whatever file it was given.
  takeFromStderr: takeLlvmReports,

  readReports(report) {
    const { lto, link, target } = report.job.step;
    if (link && !takesPluginOptions(target))
      report.lacks(
        "This target's linker does not report its link-time optimization",
        'Build without -flto to see every pass.',
      );
    return readLlvmReports(report, Boolean(lto) && !link);
  },
});
