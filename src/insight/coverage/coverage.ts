// `pgokit coverage`: which lines the training reaches, and whether it is like the measured workloads.
import fs from 'node:fs';
import path from 'node:path';
import { byCodePoint, sum } from '../../base/collections.js';
import { warning } from '../../base/diagnostic.js';
import { listSome, percent } from '../../base/wording.js';
import { sourceMatcher } from '../../phases/path-filter.js';
import type { Result } from '../../pipeline/result.js';
import { operate, type Options, type Session } from '../../pipeline/session.js';
import { splitStaticName, type Profile } from '../../profile/profile.js';
import { emptyFolder, isFile, writeWhole } from '../../system/files.js';
import { demangle } from '../../toolchains/demangle.js';
import { destination } from '../destination.js';
import { requireTraining, Workshop } from '../workshop.js';
import { countLines, type Counted } from './counting.js';
import { functionsReached, linesReached, printLcov, type FileCounts, type Reach } from './line-counts.js';
import { compareWorkloads } from './overlap.js';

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
    /** The share of its counts that lies in functions which are cold in the training. */
    missedShare: number;
    missed: { function: string; file?: string; line?: number; bench: number; train: number }[];
  } | null;
}

const LISTED_MISSES = 200;
const WORRYING_SHARE = 0.05;

export const coverage = (options: CoverageOptions = {}): Promise<Result & { coverage?: Coverage }> =>
  operate('coverage', options, async (session) => {
    const named = destination(session, '--lcov', options.lcov);
    requireTraining(session);
    const workshop = await Workshop.open(session);
    const counted = await countLines(session, workshop, await workshop.baseline(), !options.trainOnly);
    session.result.workloads = counted.train.workloads;

    const { tree } = counted.build;
    const isExcluded = sourceMatcher(session.config.instrument.exclude ?? []);
    const own = [...counted.lines.files]
      .filter(([name]) => tree.holds(tree.path(name)) && isFile(tree.path(name)) && !isExcluded(name))
      .sort(([a], [b]) => byCodePoint(a, b));
    const kept = writeLcov(session, counted, own, named);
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
      lcov: path.relative(session.cwd, named ?? kept),
      bench: counted.bench ? await judgeTraining(session, counted, counted.bench) : null,
    };
    const counts = Object.fromEntries(
      own.map(([file, { lines }]) => [file, [...lines].sort(([a], [b]) => a - b)]),
    );
    writeWhole(session.state.path('coverage.json'), `${JSON.stringify({ version: 1, ...found, counts })}\n`);
    return { coverage: found };
  });

/** Paths lead to the user's own files. A source that the build made is kept, so that genhtml can show it. */
function writeLcov(
  session: Session,
  { build }: Counted,
  own: [string, FileCounts][],
  named: string | undefined,
): string {
  const folder = emptyFolder(session.state.subfolder('coverage'));
  const placed = own.map(([name, counts]) => {
    const [original, built] = [path.join(session.root, name), fs.readFileSync(build.tree.path(name))];
    if (isFile(original) && fs.readFileSync(original).equals(built)) return [original, counts] as const;
    const copy = path.join(folder, 'generated', name);
    writeWhole(copy, built);
    return [copy, counts] as const;
  });
  const [text, kept] = [printLcov(placed), path.join(folder, 'lcov.info')];
  for (const file of [kept, named]) if (file !== undefined) writeWhole(file, text);
  return kept;
}

async function judgeTraining(
  session: Session,
  { train, lines }: Counted,
  bench: Profile,
): Promise<Coverage['bench']> {
  const { overlap, missed } = compareWorkloads(train, bench);
  const listed = missed.slice(0, LISTED_MISSES);
  const names = await demangle(
    listed.map(({ name }) => splitStaticName(name).symbol),
    session.env,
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
    const message = `${percent(missedShare)} of the counts of [[bench]] lie in functions that are cold in the training: ${listSome(names, 3)}.`;
    session.report(
      warning(
        'training-unrepresentative',
        message,
        "Add a [[train]] that runs them, on input other than the bench's.",
      ),
    );
  }
  return { overlap, missedShare, missed: described };
}
