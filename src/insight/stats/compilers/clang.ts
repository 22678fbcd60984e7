import { withFlags, withLinkerWords } from '../../../intercept/job.js';
import { takeLlvmReports } from '../llvm-reports.js';
import { harvestLlvm, LLVM_ADVICE, llvmFiles, WHY, type Reporter } from '../reporter.js';

/** `spell` gives a flag of Clang's own driver in the dialect of this one. */
export const clangReporter = (spell: (flag: string) => string): Reporter => ({
  statisticsAdvice: LLVM_ADVICE,

  request(job, { folder, profiled }) {
    const { statistics, reports, remarks } = llvmFiles(folder);
    if (job.step.sources.length > 0) {
      const flags = [
        // What -save-stats does, but with a file of our choice.
        ...['-Xclang', `-stats-file=${statistics}`, '-mllvm', `-info-output-file=${reports}`],
        ...['-ftime-report', '-fsave-optimization-record=yaml', `-foptimization-record-file=${remarks}`].map(
          spell,
        ),
      ];
      return withFlags(job, flags, WHY);
    }
    const options = [
      ...[`stats-file=${statistics}`, `-info-output-file=${reports}`, `opt-remarks-filename=${remarks}`],
      'opt-remarks-format=yaml',
      ...(profiled ? ['opt-remarks-with-hotness'] : []),
      // LLVM's timers are not safe on several threads.
      ...['-time-passes', 'jobs=1'],
    ];
    return withLinkerWords(
      job,
      options.map((option) => `-plugin-opt=${option}`),
      WHY,
    );
  },

  // Clang 14 prints the code generator's timers here, whatever file it was given.
  takeFromStderr: takeLlvmReports,

  harvest: (harvest) => harvestLlvm(harvest, Boolean(harvest.job.step.lto) && !harvest.job.step.link),
});
