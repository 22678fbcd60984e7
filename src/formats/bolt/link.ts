// Runs BOLT as part of each link, so that the build's later steps (strip, copy, package) work on BOLT's output.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { elfSection } from '../../binary/elf.js';
import { wholeFile } from '../../binary/extents.js';
import { remove } from '../../system/files.js';
import { errorExcerpt } from '../../system/logs.js';
import { runAndCapture, type Place } from '../../system/processes.js';
import type { Step, Job } from '../../toolchains/family.js';
import { BY_RECIPE, linksImage, withFacts, withLinkerWords, type Layer } from '../../toolchains/job.js';
import { withoutStripping } from '../../toolchains/stripping.js';
import type { Recipe } from '../../ingredients/recipe.js';
import type { Tree } from '../../workspace/tree.js';
import { functionSymbols } from '../footprint/symbols.js';
import type { Tooling } from '../format.js';
import { countsWithoutSymbol, totalOfFdata } from './fdata.js';
import { isRecordedProfile, unrecognizedShare } from './recorded.js';
import { functionWithFixedBranch, skipPattern } from './skipping.js';
import { KEEP_BOLT_TABLES, requireBolt, takesOption } from './tools.js';

/** By default, the new code is aligned to 2 MB, which adds up to that much padding. */
const NO_PADDING = ['-no-huge-pages'];

const KEEP_RELOCATIONS = '--emit-relocs';

export const rewrittenFunctions = (job: Job, file: string): string[] =>
  job.args.some((word) => word.includes(KEEP_RELOCATIONS)) ? functionSymbols(file) : [];

/** Go's runtime finds functions through its own address table, which BOLT would not update. */
export const holdsGo = (file: string): boolean => elfSection(wholeFile(file), '.go.buildinfo') !== undefined;

interface Rewrite {
  options: string[];
  /** The counts that it applies, and the name of the file that they were collected from. */
  counts?: { of: string; text: string };
}

/** `rewriteOf` is given a link's name in the tree, and returns undefined to leave that link unchanged. */
export function boltLayer(
  { tree, place, recipe }: { tree: Tree; place: Tooling; recipe?: Recipe },
  rewriteOf: (output: string, step: Step) => Rewrite | undefined,
): Layer {
  const tools = requireBolt(place.env);
  return async (job, next) => {
    const { step } = job;
    const file = tree.locate(job.cwd, step.output);
    const isEligible = linksImage(job) && !step.purpose && !step.freestanding && step.target.os === 'linux';
    const { options, counts } = (isEligible && rewriteOf(tree.name(file), step)) || {};
    if (!options) return next(job);

    const keepingSymbols = withoutStripping(job, 'it is stripped after BOLT');
    let outcome = await next(
      withLinkerWords(keepingSymbols, [KEEP_RELOCATIONS], 'BOLT needs relocations', BY_RECIPE),
    );
    if (outcome.status !== 0 || holdsGo(file)) return outcome;
    const rewritten = `${file}.bolt`;
    try {
      const own = optionsOfFile(tools.bolt, file, step.link === 'program', options.includes('-instrument'));
      const compact = counts && recipe?.bolt_compact ? ['-use-old-text'] : [];
      const argv = [tools.bolt, file, '-o', rewritten, ...options, ...NO_PADDING, ...compact, ...own];
      const ending = await runBolt(argv, file, new Set(recipe?.bolt_skip), place);
      const said = outputOf(tools.bolt, ending, tree.name(file));
      if (counts) {
        const stale = Number(/(\d+) out of \d+ samples in the binary .* invalid/.exec(said)?.[1] ?? 0);
        const lost = isRecordedProfile(counts.text)
          ? unrecognizedShare(said)
          : (stale + countsWithoutSymbol(counts.text, functionSymbols(file))) / totalOfFdata(counts.text);
        outcome = withFacts(outcome, { refined: { of: counts.of, lost: Math.min(1, lost || 0) } });
      }
      // BOLT's runtime aborts a program that has no counters, so keep the original.
      if (said.includes('Total number of counters: 0\n')) fs.copyFileSync(file, rewritten);
      if (keepingSymbols !== job) {
        const stripping = await runAndCapture([tools.strip, KEEP_BOLT_TABLES, rewritten], place);
        outputOf(tools.strip, stripping, tree.name(file));
      }
      fs.chmodSync(rewritten, fs.statSync(file).mode);
      fs.renameSync(rewritten, file);
    } finally {
      remove(rewritten);
    }
    return outcome;
  };
}

function optionsOfFile(bolt: string, file: string, isProgram: boolean, instruments: boolean): string[] {
  const has = (section: string) => elfSection(wholeFile(file), section);
  // The address translation table lets BOLT read a recording of its own output.
  if (!instruments) return has('.debug_info') ? ['-update-debug-sections', '-enable-bat'] : [];
  // A BOLT that has this option starts its runtime from DT_INIT by default, which nothing calls in a static PIE.
  const hook = '-runtime-lib-init-hook=init_array';
  return isProgram && has('.dynamic') && !has('.interp') && takesOption(bolt, hook) ? [hook] : [];
}

type ToolRun = Awaited<ReturnType<typeof runAndCapture>>;

/** A function on which BOLT aborts is skipped too, if BOLT has named it. */
async function runBolt(argv: string[], file: string, skipped: Set<string>, place: Place): Promise<ToolRun> {
  const list = `${file}.bolt-skip`;
  const pattern = skipped.size > 0 ? skipPattern(functionSymbols(file), skipped) : undefined;
  if (pattern !== undefined) fs.writeFileSync(list, `${pattern}\n`);
  const skip = pattern === undefined ? [] : [`-skip-funcs-file=${list}`];
  const ending = await runAndCapture([...argv, ...skip], place).finally(() => remove(list));
  const culprit = ending.status === 0 ? undefined : functionWithFixedBranch(ending.stdout);
  return culprit === undefined || skipped.has(culprit)
    ? ending
    : runBolt(argv, file, skipped.add(culprit), place);
}

/** Fails unless the tool has succeeded. */
function outputOf(tool: string, { status, stderr, stdout }: ToolRun, subject: string): string {
  if (status === 0) return stdout + stderr;
  const message = `${path.basename(tool)} ended with status ${status} on ${subject}.`;
  throw new Failure(
    'bolt-failed',
    message,
    'Remove `bolt` from the recipe.',
    errorExcerpt(beforeStackDump(stderr) || stdout),
  );
}

/** A crashing LLVM tool prints its reason before the stack dump. */
const beforeStackDump = (stderr: string) => stderr.split(/^(?:PLEASE submit|Stack dump| #0 0x)/m)[0]?.trim();
