import { withFlags } from '../job.js';
import { takeLlvmReports } from '../llvm/reports.js';
import type { Reporter } from '../family.js';
import { readLlvmReports, LLVM_ADVICE, llvmFiles, WHY, withStdoutIn } from '../reports/reporter.js';

export const ldcReporter: Reporter = {
  statisticsAdvice: LLVM_ADVICE,

  askForFigures: (job, { folder }) =>
    withFlags(job, ['-stats', '-time-passes', `-info-output-file=${llvmFiles(folder).reports}`], WHY),

  askForRemarks(job, { folder }) {
    const { remarks, stdout } = llvmFiles(folder);
    // With one file, each module would overwrite the previous one's remarks. But stdout is not free if the build reads
    // it.
    const toStdout =
      job.step.sources.length > 1 && !job.args.some((word) => /^--?(v|deps|makedeps)$/.test(word));
    const asking = withFlags(job, [`-fsave-optimization-record=${toStdout ? '-' : remarks}`], WHY);
    return toStdout ? withStdoutIn(asking, stdout) : asking;
  },

  takeFromStderr: takeLlvmReports,

  readReports(report) {
    const beforeLto = report.job.args.some((word) => /^--?flto=/.test(word));
    if (beforeLto)
      report.lacks("LDC's link-time optimization is not reported", 'Build without -flto to see every pass.');
    return readLlvmReports(report, beforeLto);
  },
};
