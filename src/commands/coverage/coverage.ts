// `pgokit coverage`: which lines the training reaches, and how closely it resembles the [[bench]] workloads.
import fs from 'node:fs';
import path from 'node:path';
import { byCodePoint, sum } from '../../base/collections.js';
import { warning } from '../../base/diagnostic.js';
import { listSome, percent } from '../../base/wording.js';
import type { Context } from '../../context/context.js';
import { requireTraining } from '../../train/train.js';
import {
  functionsReached,
  LCOV_TEST_NAME,
  linesReached,
  printLcov,
  type FileCounts,
  type Reach,
} from '../../formats/line-counts.js';
import { sourceMatcher } from '../../formats/path-filter.js';
import type { Profile } from '../../profile/profile.js';
import { emptyFolder, fileSha256, isFile, writeWhole } from '../../system/files.js';
import { demangle } from '../../toolchains/demangle.js';
import { destination } from '../../workspace/destination.js';
import type { Tree } from '../../workspace/tree.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import { countLines, type CoverageCounts } from './count-lines.js';
import { compareWorkloads } from '../../profile/overlap.js';

export interface CoverageOptions extends Options {
  lcov?: string;
  /** Leaves the [[bench]] workloads out. */
  trainOnly?: boolean;
}

export interface Coverage {
  lines: Reach;
  functions: Reach;
  /** The project's own files. */
  files: { file: string; lines: Reach; functions: Reach }[];
  /** The LCOV file. */
  lcov: string;
  /** Null if no [[bench]] ran. */
  bench: {
    overlap: number;
    /** The share of the bench's counts that is in functions which are cold in the training. */
    missedShare: number;
    missed: { function: string; file?: string; line?: number; bench: number; train: number }[];
  } | null;
}

const LISTED_MISSES = 200;
const WORRYING_SHARE = 0.05;

export const coverage = (options: CoverageOptions = {}): Promise<Result & { coverage?: Coverage }> =>
  operate<{ coverage: Coverage }>('coverage', options, async (context, result) => {
    const kept = context.state.path('coverage', 'lcov.info');
    // Version 0.1 did not mark its files, but kept a copy of the last.
    const isLast = (file: string) => isFile(kept) && fileSha256(kept) === fileSha256(file);
    const isOwn = (text: string, file: string) => text.startsWith(LCOV_TEST_NAME) || isLast(file);
    const writeNamed = destination(context.cwd, options.lcov, { what: 'an LCOV file', isUsage: true, isOwn });
    requireTraining(context);
    const counted = await countLines(context, !options.trainOnly);
    result.workloads = counted.train.workloads;

    const { tree } = counted;
    const isExcluded = sourceMatcher(context.config.instrument.exclude ?? []);
    const own = [...counted.lines.files]
      .filter(([name]) => tree.holds(tree.path(name)) && isFile(tree.path(name)) && !isExcluded(name))
      .sort(([a], [b]) => byCodePoint(a, b));
    const lcov = lcovOf(context, tree, own);
    writeNamed(() => lcov);
    writeWhole(kept, lcov);
    const files = own.map(([file, counts]) => ({
      file,
      lines: linesReached(counts),
      functions: functionsReached(counts),
    }));
    const overall = (what: 'lines' | 'functions'): Reach => ({
      reached: sum(files, (file) => file[what].reached),
      total: sum(files, (file) => file[what].total),
    });
    const found: Coverage = {
      lines: overall('lines'),
      functions: overall('functions'),
      files,
      lcov: path.relative(context.cwd, path.resolve(context.cwd, options.lcov ?? kept)),
      bench: counted.bench ? await judgeTraining(context, counted, counted.bench) : null,
    };
    const counts = Object.fromEntries(
      own.map(([file, { lines }]) => [file, [...lines].sort(([a], [b]) => a - b)]),
    );
    writeWhole(context.state.path('coverage.json'), `${JSON.stringify({ version: 1, ...found, counts })}\n`);
    result.coverage = found;
  });

/** Uses the paths of the user's own files. Generated sources are saved in .pgokit, so that genhtml can show them. */
function lcovOf(context: Context, tree: Tree, own: [string, FileCounts][]): Buffer {
  const folder = emptyFolder(context.state.subfolder('coverage', 'generated'));
  const placed = own.map(([name, counts]) => {
    const [original, built] = [path.join(context.root, name), fs.readFileSync(tree.path(name))];
    if (isFile(original) && fs.readFileSync(original).equals(built)) return [original, counts] as const;
    const copy = path.join(folder, name);
    writeWhole(copy, built);
    return [copy, counts] as const;
  });
  return printLcov(placed);
}

async function judgeTraining(
  context: Context,
  { train, lines }: CoverageCounts,
  bench: Profile,
): Promise<Coverage['bench']> {
  const { overlap, missed } = compareWorkloads(train, bench);
  const listed = missed.slice(0, LISTED_MISSES);
  const names = await demangle(
    listed.map(({ symbol }) => symbol),
    context.env,
  );
  const placeOf = ({ name, file: noted }: (typeof listed)[number]) => {
    for (const [file, { functions }] of lines.files) {
      const line = functions.get(name)?.line;
      if (line !== undefined && path.basename(file) === path.basename(noted ?? file)) return { file, line };
    }
    return {};
  };
  const described = listed.map((fn, index) => ({
    function: names[index] ?? fn.name,
    ...placeOf(fn),
    bench: fn.bench,
    train: fn.train,
  }));
  const missedShare = sum(missed, (fn) => fn.bench);
  if (missedShare >= WORRYING_SHARE) {
    const message = `${percent(missedShare)} of the counts of [[bench]] are in functions that are cold in the training: ${listSome(names, 3)}.`;
    context.report(
      warning(
        'training-unrepresentative',
        message,
        "Add a [[train]] that runs them, on input other than the bench's.",
      ),
    );
  }
  return { overlap, missedShare, missed: described };
}
