// Line coverage for GCC, which gcov computes from each compile's .gcno and .gcda files.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { projectCompiles, unitKey } from '../../intercept/ledger.js';
import { namesOf } from '../../intercept/recording.js';
import { sourceNamer } from '../source-names.js';
import { findProgram, isFile, realPath, searchFolders } from '../../system/files.js';
import { runAndCapture } from '../../system/processes.js';
import { toolchainLabel, type Toolchain } from '../../toolchains/family.js';
import { auxiliaryNameOf } from '../../toolchains/gcc/auxiliary-name.js';
import { withFlags, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { LineCounter, LineSource, Trained } from '../format.js';
import type { LineCounts } from '../line-counts.js';
import { linesFrom } from '../tool-output.js';
import type { GcovUnit } from './counts.js';
import { printCounterFile } from './files.js';
import { gcovFlags, isDumpFlag } from './flags.js';
import { notedCompiles } from './instrument.js';
import { borrowingName } from './listing.js';

/** GCC's early inlining and optimization run before it places counters, and lose lines. Later passes stay enabled. */
const KEEP_LINES = [
  '-fno-early-inlining',
  '-fdisable-tree-early_optimizations',
  // With -g and -O, declarations and empty statements would count as lines of code.
  '-gno-statement-frontiers',
];
const KEEP_LINES_NOTE = /^.*tree-early_optimizations.*\[0, \d+\].*\n/gm;
const FILES_AT_ONCE = 200;

interface GcovReport {
  current_working_directory?: string;
  files: {
    file: string;
    lines: { line_number: number; count: number }[];
    functions: { name: string; start_line: number; execution_count: number }[];
  }[];
}

/** gcov reads only .gcno files of its own version. */
async function gcovFor(toolchain: Toolchain): Promise<string> {
  const major = parseInt(toolchain.version);
  const sibling = (file: string) => file.replace(/(gcc|g\+\+|c\+\+|cc|gdc)(?=(-[\w.]+)*$)(?!.*\/)/, 'gcov');
  const names = [sibling(realPath(toolchain.path)), sibling(toolchain.path), `gcov-${major}`, 'gcov'];
  for (const name of names) {
    const file = findProgram(name, searchFolders(toolchain.env.PATH));
    if (file === undefined) continue;
    const { stdout } = await runAndCapture([file, '--version'], { env: toolchain.env });
    if (Number(/^\S*gcov\S* .*\) (\d+)/.exec(stdout)?.[1]) === major) return file;
  }
  const message = `No installed gcov matches ${toolchainLabel(toolchain)}.`;
  throw new Failure(
    'coverage-tool-missing',
    message,
    `Install it: on Debian, it is in the package gcc-${major}.`,
  );
}

export class GccLines implements LineCounter {
  private readonly gcovs = new Map<string, Promise<string>>();

  constructor(
    private readonly folder: string,
    private readonly unitsIn: (trained: Trained) => GcovUnit[],
  ) {}

  /** Makes each instrumented compile write a .gcno file, and keeps a copy. */
  layer(tree: Tree): Layer {
    return async (job, next) => {
      const { toolchain, changes } = job;
      const isInstrumented = changes.some(({ flags }) => flags.some(isDumpFlag));
      if (!isInstrumented) return next(job);
      await remember(this.gcovs, toolchain.id, () => gcovFor(toolchain));
      const noting = withFlags(job, gcovFlags.notes, 'says which lines each counter stands for');
      return borrowingName(path.resolve(job.cwd, `${await auxiliaryNameOf(job)}.gcno`), async (file) => {
        const exact = await next(withFlags(noting, KEEP_LINES, 'keeps every line countable'));
        // Some code compiles only after constant folding.
        const outcome = exact.status === 0 ? exact : await next(noting);
        if (outcome.status === 0 && isFile(file)) {
          // gcov requires equal timestamps in both files, and pgokit writes zero in .gcda files.
          fs.writeFileSync(
            `${this.stemOf(namesOf(job, tree).key)}.gcno`,
            fs.readFileSync(file).fill(0, 8, 12),
          );
        }
        return { ...outcome, stderr: outcome.stderr.replace(KEEP_LINES_NOTE, '') };
      });
    };
  }

  async add(source: LineSource, counts: LineCounts): Promise<void> {
    for (const unit of this.unitsIn(source.trained))
      fs.writeFileSync(`${this.stemOf(unit.key)}.gcda`, printCounterFile(unit));
    const nameOf = sourceNamer(source);
    const compiles = notedCompiles(projectCompiles(source)).flatMap(({ entry, notes }) =>
      notes.functions.length > 0 ? entry : [],
    );
    for (const [id, entries] of groupBy(compiles, ({ toolchain }) => toolchain.id)) {
      const gcov = (await this.gcovs.get(id)) ?? 'gcov';
      const notes = entries.map((entry) => `${path.basename(this.stemOf(unitKey(entry)))}.gcno`);
      for (let start = 0; start < notes.length; start += FILES_AT_ONCE) {
        const argv = [gcov, '--json-format', '--stdout', ...notes.slice(start, start + FILES_AT_ONCE)];
        for (const line of await linesFrom(argv, this.folder, source.place))
          if (line.startsWith('{')) addReport(JSON.parse(line) as GcovReport, nameOf, counts);
      }
    }
  }

  private stemOf(key: string): string {
    return path.join(this.folder, shortDigest(key));
  }
}

function addReport(report: GcovReport, nameOf: ReturnType<typeof sourceNamer>, counts: LineCounts): void {
  for (const { file, lines, functions } of report.files) {
    const name = nameOf(file, report.current_working_directory) ?? path.resolve('/', file);
    for (const { line_number, count } of lines) counts.addLine(name, line_number, Math.max(0, count));
    for (const fn of functions)
      counts.addFunction(name, fn.name, fn.start_line, Math.max(0, fn.execution_count));
  }
}
