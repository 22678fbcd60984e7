// How each kind of compiler is given a sampled profile, and how it reports what it did with it.
import { groupBy } from '../../base/collections.js';
import { isFile, readText } from '../../system/files.js';
import { linesOf } from '../../system/lines.js';
import type { Job, Toolchain } from '../../toolchains/family.js';
import { withFlags, type Outcome } from '../../toolchains/job.js';
import { ALL_TRAINED_IS_HOT, SEPARATE_DISPATCH } from '../gcov/protection.js';
import { llvmProfilingOf } from '../llvm/options.js';
import { printAfdo } from './afdo.js';
import { withLines, type FunctionSamples, type SampledLine } from './counts.js';
import type { AppliedLines } from './evidence.js';
import { linesInAfdoDump, namesInOfflineDump, symbolTableReader } from './gcc-dumps.js';
import { remarkMatcher, remarksInYaml, takeRustcRemarks } from './llvm-remarks.js';
import { printSampleText } from './llvm-text.js';

export interface SampleReader {
  /** The profile as this compiler gets it. */
  functions: readonly FunctionSamples[];
  fileName: string;
  print(): Buffer;
  /** Keeps code with few samples, or none, optimized for speed. A recording misses much code that does run. */
  speedFlags: string[];
  /** Has the compiler report what it applies. */
  ask(job: Job, report: string): Job;
  /** `stderr` is what the compiler would have printed without being asked. */
  read(outcome: Outcome, report: string): { applied: AppliedLines; stderr: string };
}

const WHY = 'lists the lines that got their samples';

export const readerFor = (toolchain: Toolchain, functions: readonly FunctionSamples[]): SampleReader =>
  toolchain.llvmVersion
    ? llvmReader(toolchain, functions)
    : gccReader(parseInt(toolchain.version), functions);

function llvmReader({ family }: Toolchain, functions: readonly FunctionSamples[]): SampleReader {
  let matcher: ReturnType<typeof remarkMatcher> | undefined;
  return {
    functions,
    fileName: 'samples.prof',
    print: () => printSampleText(functions),
    speedFlags: llvmProfilingOf(family).llvmOption('-pgso=false'),
    ask: (job, report) => withFlags(job, family.samples?.remarks?.(report) ?? [], WHY),
    read({ stderr }, report) {
      const fromRustc = takeRustcRemarks(stderr);
      const { remarks, calls } = remarksInYaml(isFile(report) ? readText(report) : '');
      matcher ??= remarkMatcher(functions);
      return { applied: matcher([...fromRustc.remarks, ...remarks], calls), stderr: fromRustc.rest };
    },
  };
}

/** From version 16, bits 8 to 14 of a discriminator say how many iterations one execution of vectorized code stands for. */
const multiplied = (lines: SampledLine[]) =>
  lines.map((line) => ({ ...line, count: line.count * ((line.discriminator >> 8) & 0x7f || 1) }));

/** Up to version 12, GCC has one count for each line. */
const hottestOfEachLine = (lines: SampledLine[]) =>
  [...groupBy(lines, ({ offset }) => offset).values()].map((blocks) => ({
    ...blocks.reduce((a, b) => (b.count > a.count ? b : a)),
    targets: blocks.flatMap(({ targets }) => targets),
  }));

function gccReader(major: number, given: readonly FunctionSamples[]): SampleReader {
  const functions = given.map((fn) => {
    // GCC ignores the samples of a function that was never seen to be entered, such as `main`.
    const entered = { ...fn, entries: fn.entries || 1 };
    if (major >= 16) return withLines(entered, multiplied, 0xff);
    return major >= 13
      ? withLines(entered, (lines) => lines, 0xffff)
      : withLines(entered, hottestOfEachLine, 0);
  });
  return {
    functions,
    fileName: 'samples.afdo',
    print: () => printAfdo(functions, major >= 16 ? 3 : major >= 12 ? 2 : 1),
    speedFlags: [
      ...ALL_TRAINED_IS_HOT,
      SEPARATE_DISPATCH,
      ...(major >= 10 ? ['-fprofile-partial-training'] : []),
    ],
    ...(major >= 16 ? afdoDumps : symbolTable(functions)),
  };
}

type Reporting = Pick<SampleReader, 'ask' | 'read'>;

const dumpIn = (file: string) => (isFile(file) ? linesOf(file) : []);

const afdoDumps: Reporting = {
  ask: (job, report) =>
    withFlags(job, [`-fdump-ipa-afdo=${report}`, `-fdump-ipa-afdo_offline=${report}.names`], WHY),
  read: ({ stderr }, report) => ({
    applied: linesInAfdoDump(dumpIn(report), namesInOfflineDump(dumpIn(`${report}.names`))),
    stderr,
  }),
};

function symbolTable(functions: readonly FunctionSamples[]): Reporting {
  const linesIn = symbolTableReader(functions);
  return {
    ask: (job, report) => withFlags(job, [`-fdump-ipa-whole-program=${report}`], WHY),
    read: ({ stderr }, report) => ({ applied: linesIn(dumpIn(report)), stderr }),
  };
}
