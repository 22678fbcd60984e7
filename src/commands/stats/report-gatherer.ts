// The layers that ask each compile of a build for its optimization reports, and collect them.
import fs from 'node:fs';
import path from 'node:path';
import { byCodePoint, remember, unique } from '../../base/collections.js';
import { note } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import type { Build } from '../../build/builder.js';
import type { BuildObservers } from '../../build/spec.js';
import { scratchFor, type Context } from '../../context/context.js';
import { projectCompiles, unitKey } from '../../intercept/ledger.js';
import { namesOf } from '../../intercept/recording.js';
import { remove } from '../../system/files.js';
import { firstErrorLine, errorExcerpt } from '../../system/logs.js';
import {
  toolchainLabel,
  type Toolchain,
  type Job,
  type Reporter,
  type ReportRequest,
} from '../../toolchains/family.js';
import {
  compilesCode,
  isCompileJob,
  uncached,
  type Layer,
  type Outcome,
  type RunJob,
} from '../../toolchains/job.js';
import { Misses } from '../../toolchains/reports/misses.js';
import { emptyFigures, type Figures } from '../../toolchains/reports/figures.js';
import type { Tree } from '../../workspace/tree.js';
import { describeMisses } from './describe-misses.js';
import type { BuildStats, UnitStats } from './findings.js';

const runsOptimizer = (job: Job) =>
  !job.step.purpose && (isCompileJob(job) ? compilesCode(job) : job.step.link && job.step.lto);

const placeOf = ({ cwd, step }: Job) => [cwd, step.sources[0]?.path, step.output].join('\n');

async function runReporting(
  job: Job,
  reporter: Reporter,
  request: ReportRequest,
  next: RunJob,
): Promise<Outcome> {
  const remarking = await reporter.askForRemarks(job, request);
  if (!request.profiled) return next(await reporter.askForFigures(remarking, request));
  const first = await next(remarking);
  return first.status === 0 ? next(await reporter.askForFigures(job, request)) : first;
}

export class ReportGatherer {
  readonly toolchains = new Map<string, Toolchain>();
  private readonly units = new Map<string, UnitStats>();
  private readonly scratch: string;
  private readonly misses = new Misses();
  /** Other layers may run a step several times. Only the last run made the output, so only its reports count. */
  private readonly lastRuns = new Map<string, { reporter: Reporter; folder: string; figures: Figures }>();
  private readonly gaps = new Map<string, { fix: string; files: string[] }>();

  constructor(
    private readonly context: Context,
    private readonly profiled: boolean,
  ) {
    this.scratch = scratchFor(context);
  }

  readonly layers: BuildObservers[string] = (tree) => ({
    outer: [this.gathering(tree)],
    inner: [this.asking(tree)],
  });

  async finish(build: Build): Promise<BuildStats> {
    for (const [what, { fix, files }] of this.gaps)
      this.context.report(note('stats-incomplete', `${what}: ${listSome(unique(files).sort(), 3)}.`, fix));
    const links = build.ledger.succeeded().filter(({ sources }) => sources.length === 0);
    const units = [...projectCompiles(build), ...links]
      .flatMap((entry) => this.units.get(unitKey(entry)) ?? [])
      .sort((a, b) => byCodePoint(a.file, b.file) || byCodePoint(a.output, b.output));
    return { units, misses: await describeMisses(this.misses.all(), build, this.context) };
  }

  private gathering(tree: Tree): Layer {
    return async (given, next) => {
      if (given.step.purpose) return next(given);
      const outcome = await next(uncached(given));
      // A recipe may have replaced the compiler.
      const { job } = outcome;
      const { step, toolchain } = job;
      const last = this.lastRuns.get(placeOf(job));
      this.lastRuns.delete(placeOf(job));
      if (!last) return outcome;
      const { reporter, ...run } = last;
      const lacks = (what: string, fix: string) => this.noteGap(job, tree, what, fix);
      this.toolchains.set(toolchain.id, toolchain);

      const { file, output, key } = namesOf(job, tree);
      const origin = { unit: file, cwd: job.cwd };
      const { misses, profiled } = this;
      await reporter.readReports({ ...run, job, profiled, origin, misses, lacks });
      remove(run.folder);
      const timings = Object.entries(run.figures.timings)
        .map(([pass, seconds]) => [pass, Math.round(seconds * 1e6) / 1e6] as const)
        .filter(([, seconds]) => seconds > 0);
      this.units.set(key, {
        file: origin.unit,
        output: step.partOf === undefined ? output : tree.name(tree.locate(job.cwd, step.partOf)),
        compiler: toolchainLabel(toolchain),
        cpuSeconds: outcome.cpuSeconds,
        ...run.figures,
        timings: Object.fromEntries(timings),
      });
      return outcome;
    };
  }

  private asking(tree: Tree): Layer {
    return async (job, next) => {
      const { reporter } = job.toolchain.family;
      if (!runsOptimizer(job)) return next(job);
      if (!reporter) {
        const what = `pgokit cannot read the reports of ${toolchainLabel(job.toolchain)}, so the figures omit`;
        this.noteGap(job, tree, what, "Use that compiler's own reporting flags for these files.");
        return next(job);
      }
      const earlier = this.lastRuns.get(placeOf(job));
      if (earlier) remove(earlier.folder);
      this.lastRuns.delete(placeOf(job));

      const folder = fs.mkdtempSync(path.join(this.scratch, 'unit-'));
      const request = { folder, profiled: this.profiled };
      const outcome = await runReporting({ ...job, captureStderr: true }, reporter, request, next);
      const figures = emptyFigures();
      const stderr = reporter.takeFromStderr(outcome.stderr, figures);
      if (outcome.status === 0) {
        this.lastRuns.set(placeOf(job), { reporter, folder, figures });
        return { ...outcome, stderr };
      }
      remove(folder);
      const plain = await next(job);
      if (plain.status === 0) {
        const reason = firstErrorLine(errorExcerpt(Buffer.from(stderr, 'latin1').toString()));
        const what = `${toolchainLabel(job.toolchain)} fails when it is asked for reports (${reason.replaceAll(folder, '.').slice(0, 200)})`;
        this.noteGap(
          job,
          tree,
          what,
          'These files were compiled without reports, and are missing from the figures. Try another version of the compiler.',
        );
      }
      return plain;
    };
  }

  private noteGap(job: Job, tree: Tree, what: string, fix: string): void {
    remember(this.gaps, what, () => ({ fix, files: [] })).files.push(namesOf(job, tree).file);
  }
}
