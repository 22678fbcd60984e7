import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { isFile, listFolder, remove } from '../../system/files.js';
import { withTemporaryFolder } from '../../system/host.js';
import { runAndCapture } from '../../system/processes.js';
import type { Toolchain, Job, Reporter } from '../family.js';
import { withFlags, withVariables } from '../job.js';
import { addTimeTrace } from '../llvm/time-trace.js';
import { bytesAsText, readLlvmReports, llvmFiles, WHY, withStdoutIn } from '../reports/reporter.js';
import { codegenOption, hasDebugInfo, parseRustc } from './plan.js';

/** Not `all`, which makes LLVM count the whole module's instructions again for each function. */
const REMARKING_PASSES = `inline licm gvn loop-vectorize slp-vectorizer loop-unroll loop-delete loop-idiom
  loop-distribute tailcallelim argpromotion deadargelim instcombine chr pgo-icall-prom pgo-memop-opt
  regalloc shrink-wrap`.split(/\s+/);

const optionOf = ({ args }: Job, name: string) => codegenOption(parseRustc(args), name);

interface Abilities {
  hasJsonStatistics: boolean;
  /** Enabling -Z flags makes a stable rustc mangle as a nightly one does, and then no profile would match. */
  manglesLegacy: boolean;
}

const known = new Map<string, Promise<Abilities>>();

const abilitiesOf = (toolchain: Toolchain) => remember(known, toolchain.id, () => findAbilities(toolchain));

function findAbilities(toolchain: Toolchain): Promise<Abilities> {
  return withTemporaryFolder('rustc', async (folder) => {
    fs.writeFileSync(path.join(folder, 'sample.rs'), '#[inline(never)] pub fn step() {}');
    const [help, code] = await Promise.all([
      runAndCapture([toolchain.path, '-Zhelp'], { env: { ...toolchain.env, RUSTC_BOOTSTRAP: '1' } }),
      toolchain.ask(['--crate-type=lib', '--emit=llvm-ir=-', 'sample.rs'], folder),
    ]);
    return {
      hasJsonStatistics: help.stdout.includes('print-codegen-stats-json'),
      manglesLegacy: code.stdout.includes('_ZN6sample4step'),
    };
  });
}

/** Only remarks need line tables, but every run gets them, so that all runs compile the same code. */
async function withUnstableFlags(job: Job, flags: readonly string[]): Promise<Job> {
  const keepsLegacy =
    (await abilitiesOf(job.toolchain)).manglesLegacy && !optionOf(job, 'symbol-mangling-version');
  const common = [
    ...(hasDebugInfo(job.args) ? [] : ['-Cdebuginfo=line-tables-only']),
    ...(keepsLegacy ? ['-Zunstable-options', '-Csymbol-mangling-version=legacy'] : []),
  ];
  // Set for this call only: a build script that saw the variable would enable nightly features.
  return withVariables(withFlags(job, [...flags, ...common], WHY), { RUSTC_BOOTSTRAP: '1' });
}

/** The trace is named like the output, without a library's `lib` prefix. */
function timeTraceOf({ cwd, step }: Job): string | undefined {
  const { dir, name } = path.parse(path.resolve(cwd, step.output));
  return [name, name.replace(/^lib/, ''), name.replaceAll('-', '_')]
    .map((stem) => path.join(dir, `${stem}.llvm_timings.json`))
    .find(isFile);
}

export const rustcReporter: Reporter = {
  statisticsAdvice: 'Use a rustc that was built with `llvm.assertions = true` in its bootstrap.toml.',

  async askForFigures(job, { folder }) {
    const { statistics, reports } = llvmFiles(folder);
    const flags = [
      (await abilitiesOf(job.toolchain)).hasJsonStatistics
        ? `-Zprint-codegen-stats-json=${statistics}`
        : '-Zprint-codegen-stats',
      // -Z time-llvm-passes prints nothing for a crate of several codegen units.
      optionOf(job, 'codegen-units') === '1' ? '-Ztime-llvm-passes' : '-Zllvm-time-trace',
    ];
    return withStdoutIn(await withUnstableFlags(job, flags), reports);
  },

  askForRemarks: (job, { folder }) =>
    withUnstableFlags(job, [`-Zremark-dir=${folder}`, `-Cremark=${REMARKING_PASSES.join(' ')}`]),

  takeFromStderr: (stderr) => stderr,

  async readReports(report) {
    const { job, folder, figures } = report;
    const trace = timeTraceOf(job);
    if (trace) {
      const traced = await addTimeTrace(bytesAsText(trace), figures);
      remove(trace);
      // On a busy machine rustc may write the trace before its last thread has submitted its events.
      if (traced < listFolder(folder).filter((name) => name.endsWith('.codegen.opt.yaml')).length)
        report.lacks(
          'rustc left a codegen unit out of its pass times',
          'Run again, or with one codegen unit.',
        );
    }
    const units = listFolder(folder).filter((name) => /-cgu\.\d+.*\.opt\.opt\.yaml$/.test(name)).length;
    const lto = optionOf(job, 'lto') ?? optionOf(job, 'linker-plugin-lto');
    const beforeLto = job.step.optimized && (lto === undefined ? units > 1 : !/^(off|no?|false)$/.test(lto));
    if (beforeLto) {
      report.lacks(
        'rustc writes no remarks from its LTO stage, where it inlines across codegen units and vectorizes',
        'To see those too, run with CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 and CARGO_PROFILE_RELEASE_LTO=off.',
      );
    }
    await readLlvmReports(report, beforeLto);
  },
};
