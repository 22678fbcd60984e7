// BOLT runs as part of each link, so that whatever the build then does to a program, it does to BOLT's output.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { elfSection } from '../../system/elf.js';
import { wholeFile } from '../../system/extents.js';
import { remove } from '../../system/files.js';
import { tellingLines } from '../../system/logs.js';
import { ask, type Place } from '../../system/processes.js';
import {
  BY_RECIPE,
  changed,
  linksImage,
  withLinkerWords,
  type Job,
  type Layer,
} from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { Tooling } from '../format.js';
import { KEEP_BOLT_TABLES, requireBolt } from './tools.js';

/** Without it, the new code is aligned to 2 MB, with as much padding. */
const COMPACT = ['-no-huge-pages'];

/** `optionsFor` is given a link's name in the tree, and may leave it alone. */
export function boltLayer(
  { tree, place }: { tree: Tree; place: Tooling },
  optionsFor: (output: string) => string[] | undefined,
): Layer {
  const tools = requireBolt(place.env);
  return async (job, next) => {
    const { step } = job;
    const file = tree.locate(job.cwd, step.output);
    const isEligible = linksImage(job) && !step.purpose && !step.freestanding && step.target.os === 'linux';
    const options = isEligible ? optionsFor(tree.name(file)) : undefined;
    if (!options) return next(job);

    const keepingSymbols = withoutStripping(job);
    const outcome = await next(
      withLinkerWords(keepingSymbols, ['--emit-relocs'], 'BOLT needs relocations', BY_RECIPE),
    );
    // Go's runtime finds its functions by a table of their addresses, which BOLT would leave as it is.
    if (outcome.status !== 0 || elfSection(wholeFile(file), '.go.buildinfo')) return outcome;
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

async function runTool(argv: [string, ...string[]], subject: string, place: Place): Promise<void> {
  const { status, stderr } = await ask(argv, place);
  if (status === 0) return;
  const message = `${path.basename(argv[0])} ended with status ${status} on ${subject}.`;
  throw new Failure('bolt-failed', message, 'Take `bolt` out of the recipe.', tellingLines(stderr));
}
