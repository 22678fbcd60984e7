// `pgokit explain`: one source file's flags in each build, and what became of its profile.
import path from 'node:path';
import { closest } from 'fastest-levenshtein';
import { unique } from '../base/collections.js';
import { badUsage, Failure } from '../base/diagnostic.js';
import { HIDDEN } from '../base/redaction.js';
import { isOrdinary } from '../base/vocabulary.js';
import type { UnitResult } from '../build/accounts.js';
import type { Context } from '../context/context.js';
import { compilerOf, Ledger, type Entry } from '../intercept/ledger.js';
import { listFolder, tryReadJson, statOf } from '../system/files.js';
import { shareFlag } from '../system/sharing.js';
import type { Change } from '../toolchains/family.js';
import { BY_PGOKIT } from '../toolchains/job.js';
import { enclosingWorkspace } from '../workspace/enclosing.js';
import { Tree } from '../workspace/tree.js';
import { operate, type Options } from './operate.js';
import type { Result } from './result.js';

export interface ExplainOptions extends Options {
  /** A source file, a linked file, or the name of a crate. */
  file: string;
}

export interface Explanation {
  source: string;
  compiles: {
    build: string;
    compiler: string;
    output: string;
    given: string[];
    changes: Change[];
    skip?: string;
    /** Whether the cache of compiles had it, and otherwise why not. */
    reused?: boolean;
    notReused?: string;
  }[];
  /** In the last optimized build. */
  units: UnitResult[];
}

const NAMES_PATH = /^[^=]*=(\w:)?[/\\][^=]*$/;
const BUILD_ORDER = ['baseline', 'plain', 'instrumented', 'optimized'];

export const explain = ({
  file,
  ...options
}: ExplainOptions): Promise<Result & { explanation?: Explanation }> =>
  operate<{ explanation: Explanation }>('explain', options, (context, result) => {
    result.explanation = explainFile(context, file);
  });

/** A step that only links goes by the name of its output. */
const subjectsOf = ({ sources, link, output }: Entry): { path: string; crate?: string }[] =>
  sources.length === 0 && link ? [{ path: output }] : sources;

function explainFile(context: Context, file: string): Explanation {
  const folder = latestLedgers(context);
  const rank = (name: string) => BUILD_ORDER.findIndex((purpose) => name.startsWith(purpose));
  const compiles = listFolder(folder)
    .filter((name) => name.endsWith('.jsonl'))
    .sort((a, b) => rank(a) - rank(b))
    .flatMap((name) =>
      Ledger.read(path.join(folder, name))
        .all()
        .map((entry) => ({ build: path.parse(name).name, entry })),
    );
  const sources = compiles.flatMap(({ entry }) => subjectsOf(entry));
  if (sources.length === 0)
    throw new Failure(
      'no-compiler-seen',
      'No compile is on record here.',
      'Run `pgokit run` or `pgokit optimize` first.',
    );

  const workspace = enclosingWorkspace(context, context.env);
  const tree = new Tree(context.root, context.env, undefined, undefined, workspace?.folder);
  const wanted = tree.name(tree.locate(context.cwd, file));
  const found =
    sources.find((each) => each.path === wanted) ??
    sources.find((each) => each.crate === file.replaceAll('-', '_') || `/${each.path}`.endsWith(`/${file}`));
  if (!found) {
    throw badUsage(
      `${file} was not compiled in the last builds.`,
      `Did you mean ${closest(wanted, unique(sources.map((each) => each.path)))}?`,
    );
  }
  const source = found.path;
  return {
    source,
    compiles: compiles
      .filter(({ entry }) => subjectsOf(entry).some((each) => each.path === source))
      .map(({ build, entry }) => ({
        build,
        compiler: compilerOf(entry),
        output: entry.partOf ?? entry.output,
        // `go run` and the like pass their last arguments on to the program.
        given: entry.runsProgram
          ? entry.given.map((word) => (isOrdinary(word) ? word : HIDDEN))
          : entry.given.map(shareFlag),
        // A flag that pgokit adds may repeat one of the build's own, as Go's -ldflags does, so only its paths are safe.
        changes: entry.changes.map((change) => ({
          ...change,
          flags: change.flags.map((flag) =>
            change.by === BY_PGOKIT && NAMES_PATH.test(flag) ? flag : shareFlag(flag),
          ),
        })),
        skip: entry.skip?.reason,
        reused: entry.reuse && entry.reuse.saved !== undefined,
        notReused: entry.reuse?.miss,
      })),
    units: ((tryReadJson(path.join(folder, 'units.json')) ?? []) as UnitResult[]).filter(
      (unit) => unit.source === source,
    ),
  };
}

/** The newest folder of ledgers: that of `run`, of the commands that build in the user's tree, or of `check`. */
function latestLedgers({ state }: Context): string {
  const dateOf = (folder: string) => statOf(folder)?.mtimeMs ?? 0;
  return ['run', 'in-place', 'check']
    .map((name) => state.path('ledgers', name))
    .reduce((newest, folder) => (dateOf(folder) > dateOf(newest) ? folder : newest));
}
