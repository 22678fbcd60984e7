// Measures what one instrumented build costs in size and run time, relative to the baseline.
import { remember, unique } from '../../base/collections.js';
import type { Report } from '../../base/diagnostic.js';
import type { Build } from '../../build/builder.js';
import type { Context } from '../../context/context.js';
import {
  benchesFor,
  measureAgainst,
  type Measured,
  type MeasuringPlan,
} from '../../workload/measure/speedup.js';
import { measureLimits, type Extreme, type Limit } from '../../build/size-limits.js';
import {
  addFootprints,
  footprintOf,
  functionNames,
  type Footprint,
} from '../../formats/footprint/footprint.js';
import { formatOf } from '../../formats/formats.js';
import { projectCompiles, unitKey, type Entry } from '../../intercept/ledger.js';
import { isFile } from '../../system/files.js';
import type { MeasuredWorkload } from '../../workload/measure/measured-workload.js';
import type { Pair } from '../../workload/measure/statistics.js';
import { describeQuantity } from '../../workload/measure/wording.js';
import { ProcessRunner } from '../../workload/process-runner.js';
import { Sequence } from '../../workload/sequence.js';

export interface Bytes {
  total: Footprint;
  artifacts: ({ path: string } & Footprint)[];
  /** The file that is compared with `max_size`. */
  largest: Extreme;
  near: Limit[];
  /** The sources whose objects grow most. */
  growth: { file: string; baseline: number; instrumented: number }[];
}

export interface Slowdown {
  ratio: number;
  low: number;
  high: number;
  /** The quantities that were compared, in words. */
  measured: string[];
  /** In bytes, of the workload that needs most. */
  peakMemory?: Pair;
}

const LISTED_GROWTH = 50;
const LONGEST_MEASUREMENT_SECONDS = 10;
const PRECISION = 0.03;

/** The digest begins with the size, which is thus known even of an object that was removed again. */
const objectSize = ({ outputDigest }: Entry) => parseInt(outputDigest ?? '');

export class Costs {
  private readonly baselineFunctions = new Map<string, Set<string>>();
  private readonly benches: MeasuredWorkload[];

  constructor(
    private readonly context: Context,
    private readonly baseline: Build,
  ) {
    this.benches = benchesFor(context, context.config.train);
  }

  bytesOf(build: Build): Bytes {
    const names = build.inventory.mainFiles();
    const compiles = projectCompiles(build);
    const needsSymbols = compiles.some(
      ({ rawFormat, notes }) => rawFormat && notes && formatOf(rawFormat).countersNeedSymbols,
    );
    const artifacts = names.map((path) => {
      const inBaseline = build === this.baseline ? new Set<string>() : this.functionsInBaseline(path);
      return { path, ...footprintOf(build.tree.path(path), inBaseline, needsSymbols) };
    });
    const before = new Map(
      projectCompiles(this.baseline).map((entry) => [unitKey(entry), objectSize(entry)]),
    );
    const growth = compiles
      .map((entry) => ({
        file: entry.sources[0].path,
        baseline: before.get(unitKey(entry)) ?? NaN,
        instrumented: objectSize(entry),
      }))
      .filter(({ baseline, instrumented }) => instrumented > baseline)
      .sort((a, b) => b.instrumented - b.baseline - (a.instrumented - a.baseline))
      .slice(0, LISTED_GROWTH);
    return { total: addFootprints(artifacts), artifacts, ...measureLimits(build), growth };
  }

  /** Null if no training workload can be measured. */
  async slowdownOf(candidate: Build): Promise<Slowdown | null> {
    const { speedup, measurements } = await this.measure(candidate);
    if (!speedup) return null;
    const peaks = measurements.flatMap(({ peakMemory }) => peakMemory ?? []);
    return {
      ratio: 1 / speedup.ratio,
      low: 1 / speedup.high,
      high: 1 / speedup.low,
      measured: unique(measurements.filter(({ decides }) => decides).map(describeQuantity)),
      peakMemory: peaks.toSorted((a, b) => a.candidate - b.candidate).at(-1),
    };
  }

  private async measure(candidate: Build): Promise<Measured> {
    const { context, baseline, benches } = this;
    const { measure, train } = context.config;
    const limits = {
      seconds: Math.min(measure.time, LONGEST_MEASUREMENT_SECONDS),
      precision: Math.max(measure.precision, PRECISION),
    };
    // Drop notes: the summary shows each interval, and advice on it would repeat for every mode.
    const report: Report = (diagnostic) =>
      diagnostic.severity === 'note' ? undefined : context.report(diagnostic);
    const [runner, log] = [new ProcessRunner(context), context.logFile('measure')];
    const sequences = [baseline, candidate].map((build) => new Sequence(runner, build, train, () => log));
    // Each workload finds the files that those before it wrote, as it does in the training.
    const baselineRuns: MeasuringPlan['baselineRuns'] = {
      async whilePrepared(_context, workload, _builds, work) {
        for (const sequence of sequences) await sequence.moveTo(train.indexOf(workload));
        return work();
      },
    };
    try {
      return await measureAgainst(
        { ...context, report },
        { benches, baselineRuns },
        baseline,
        candidate,
        limits,
      );
    } finally {
      for (const sequence of sequences) sequence.rewind();
    }
  }

  private functionsInBaseline(name: string): Set<string> {
    const file = this.baseline.tree.path(name);
    return remember(this.baselineFunctions, name, () => (isFile(file) ? functionNames(file) : new Set()));
  }
}
