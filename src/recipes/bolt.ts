// BOLT runs as part of each link, so that whatever the build then does to a program, it does to BOLT's output.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { changed, withLinkerWords, type Job, type Layer } from '../intercept/job.js';
import { elfSection } from '../system/elf.js';
import { wholeFile } from '../system/extents.js';
import { listFolder, remove, statOf, writeWhole } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { tellingLines } from '../system/logs.js';
import { ask, type Place } from '../system/processes.js';
import type { Tree } from '../workspace/tree.js';
import { BY_RECIPE } from './flags.js';
import { KEEP_BOLT_TABLES, type BoltTools } from './tools.js';

export interface Bolting {
  tools: BoltTools;
  tree: Tree;
  place: Place;
}

/** No folding of equal functions, which would make their addresses equal. */
const REARRANGE = [
  '-reorder-blocks=ext-tsp',
  '-reorder-functions=cdsort',
  '-split-functions',
  '-split-all-cold',
  '-split-eh',
];
/** Without it, the new code is aligned to 2 MB, with as much padding. */
const COMPACT = ['-no-huge-pages'];
/** With these, another process writes its counts every second. */
const WRITE_BY_TIMER = [
  '-instrumentation-sleep-time=1',
  '-instrumentation-no-counters-clear',
  '-instrumentation-wait-forks',
];

/** Runs a shell line, and then waits for that process, which would otherwise be stopped with the rest. */
export const outlastingTimer = (line: string): string[] => [
  ...shellCommand('"$@"; status=$?; sleep 2; exit $status'),
  'sh',
  ...shellCommand(line),
];

const countsPrefix = (output: string) => `bolt-${shortDigest(output)}`;

export const boltCountingLayer = (bolting: Bolting, rawFolder: string, byTimer: boolean): Layer =>
  boltLayer(bolting, (output) => [
    '-instrument',
    `-instrumentation-file=${path.join(rawFolder, countsPrefix(output))}`,
    // Or else each process overwrites the last one's counts.
    ...(byTimer ? WRITE_BY_TIMER : ['-instrumentation-file-append-pid']),
  ]);

/** `counts` has BOLT's profile of each program and library. One that the training did not run is linked as usual. */
export const boltRearrangingLayer = (
  bolting: Bolting,
  counts: Record<string, string>,
  folder: string,
): Layer =>
  boltLayer(bolting, (output) => {
    if (!Object.hasOwn(counts, output)) return undefined;
    const file = path.join(folder, `${countsPrefix(output)}.fdata`);
    writeWhole(file, counts[output] ?? '');
    return [`-data=${file}`, ...REARRANGE];
  });

function boltLayer(
  { tools, tree, place }: Bolting,
  optionsFor: (output: string) => string[] | undefined,
): Layer {
  return async (job, next) => {
    const { step } = job;
    const file = tree.locate(job.cwd, step.output);
    const isEligible =
      (step.link === 'program' || step.link === 'shared') &&
      !step.purpose &&
      !step.freestanding &&
      step.target.os === 'linux';
    const options = isEligible ? optionsFor(tree.name(file)) : undefined;
    if (!options) return next(job);

    const keepingSymbols = withoutStripping(job);
    const outcome = await next(
      withLinkerWords(keepingSymbols, ['--emit-relocs'], 'BOLT needs relocations', BY_RECIPE),
    );
    if (outcome.status !== 0) return outcome;
    const rewritten = `${file}.bolt`;
    const debugInfo =
      elfSection(wholeFile(file), '.debug_info') && !options.includes('-instrument')
        ? ['-update-debug-sections']
        : [];
    try {
      await runTool(
        [tools.bolt, file, '-o', rewritten, ...options, ...COMPACT, ...debugInfo],
        tree.name(file),
        place,
      );
      if (keepingSymbols !== job)
        await runTool([tools.strip, KEEP_BOLT_TABLES, rewritten], tree.name(file), place);
      fs.chmodSync(rewritten, fs.statSync(file).mode);
      fs.renameSync(rewritten, file);
    } finally {
      remove(rewritten);
    }
    return outcome;
  };
}

/** BOLT needs the symbols, so only the debug info goes at the link. The job itself if it strips none. */
function withoutStripping(job: Job): Job {
  const isDriver = /^(gcc|clang)$/.test(job.toolchain.family.name);
  const soften = (word: string, index: number) => {
    if (word === '-s' && isDriver && job.args[index - 1] !== '-Xlinker') return '-Wl,--strip-debug';
    return word
      .replace(/(?<=^|^-C|^--codegen=)strip=(symbols|true|yes)$/, 'strip=debuginfo')
      .replace(/(?<=link-arg=)-s$/, '-Wl,--strip-debug')
      .replace(/(?<=^|,|^-L=?)(-s|--strip-all)(?=,|$)/g, '--strip-debug');
  };
  const args = job.args.map(soften);
  const flags = job.args.filter((word, index) => word !== args[index]);
  return flags.length === 0
    ? job
    : changed(job, args, { action: 'removed', flags, by: BY_RECIPE, why: 'it is stripped after BOLT' });
}

/** Whether this is an output of BOLT's that someone may still want to strip. */
export const needsOwnStrip = (file: string): boolean =>
  ['.bolt.org.text', '.symtab'].every((name) => elfSection(wholeFile(file), name));

async function runTool(argv: string[], subject: string, place: Place): Promise<string> {
  const { status, stdout, stderr } = await ask(argv, place);
  if (status === 0) return stdout;
  const message = `${path.basename(argv[0] ?? '')} ended with status ${status} on ${subject}.`;
  throw new Failure('bolt-failed', message, 'Take `bolt` out of the recipe.', tellingLines(stderr));
}

/** Adds what programs have written to `counts`, by the name of each link's output. */
export async function addBoltCounts(
  counts: Record<string, string>,
  outputs: readonly string[],
  rawFolder: string,
  { tools, place }: Bolting,
): Promise<void> {
  const written = listFolder(rawFolder)
    .map((name) => path.join(rawFolder, name))
    .filter((file) => statOf(file)?.size);
  for (const output of outputs) {
    const files = written.filter((file) => path.basename(file).startsWith(countsPrefix(output)));
    const earlier = path.join(rawFolder, 'earlier.fdata');
    // Thousands of processes would not fit on one command line.
    while (files.length > 0) {
      const soFar = Object.hasOwn(counts, output) ? [earlier] : [];
      fs.writeFileSync(earlier, counts[output] ?? '');
      counts[output] = await runTool([tools.merge, ...soFar, ...files.splice(0, 2000)], output, place);
    }
  }
}
