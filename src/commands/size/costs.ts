// What one instrumented build costs, against the baseline.
import { remember } from '../../base/collections.js';
import type { Build } from '../../engine/builder.js';
import type { Context } from '../../engine/context.js';
import { binaryArtifacts, measureLimits, type Extreme, type Limit } from '../../engine/size-limits.js';
import {
  addFootprints,
  footprintOf,
  functionNames,
  type Footprint,
} from '../../formats/footprint/footprint.js';
import { formatOf } from '../../formats/formats.js';
import { lastingCompiles, unitKey, type Entry } from '../../intercept/ledger.js';
import { isFile } from '../../system/files.js';
import { compareBuilds } from '../../workloads/measure/measurement.js';
import { estimate, pool, speedupOf } from '../../workloads/measure/statistics.js';
import type { Snapshot } from '../../workspace/snapshot.js';

export interface Bytes {
  total: Footprint;
  artifacts: ({ path: string } & Footprint)[];
  /** What `max_size` is held against. */
  largest: Extreme;
  near: Limit[];
  /** The sources whose objects grow most. */
  growth: { file: string; baseline: number; instrumented: number }[];
}

export interface Slowdown {
  ratio: number;
  low: number;
  high: number;
}

const LISTED_GROWTH = 50;
const LONGEST_MEASUREMENT_SECONDS = 10;
const PRECISION = 0.03;

/** The digest begins with the size, which is thus known even of an object that was removed again. */
const objectSize = ({ outputDigest }: Entry) => parseInt(outputDigest ?? '');

export class Costs {
  private readonly baselineFunctions = new Map<string, Set<string>>();

  constructor(
    private readonly context: Context,
    private readonly baseline: Build,
    private readonly snapshot: Snapshot,
  ) {}

  bytesOf(build: Build): Bytes {
    const names = binaryArtifacts(this.context.config, build, this.snapshot);
    const compiles = lastingCompiles(build);
    const needsSymbols = compiles.some(
      ({ rawFormat, notes }) => rawFormat && notes && formatOf(rawFormat).countersNeedSymbols,
    );
    const artifacts = names.map((path) => {
      const inBaseline = build === this.baseline ? new Set<string>() : this.functionsInBaseline(path);
      return { path, ...footprintOf(build.tree.path(path), inBaseline, needsSymbols) };
    });
    const before = new Map(
      lastingCompiles(this.baseline).map((entry) => [unitKey(entry), objectSize(entry)]),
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
    return { total: addFootprints(artifacts), artifacts, ...measureLimits(build, names), growth };
  }

  /** Null if there is no workload to run. */
  async slowdownOf(candidate: Build): Promise<Slowdown | null> {
    const { context, baseline } = this;
    const { train, measure } = context.config;
    if (train.length === 0) return null;
    const limits = {
      seconds: Math.min(measure.time, LONGEST_MEASUREMENT_SECONDS),
      precision: Math.max(measure.precision, PRECISION),
    };
    const estimates = [];
    for (const workload of train) {
      const contest = { workload, baseline, candidate, log: context.logFile('measure') };
      // The interval is printed with each figure, so advice on it would only repeat for each mode.
      const { samples } = await compareBuilds(contest, limits, {
        emit: context.emit,
        report: () => undefined,
      });
      estimates.push(estimate(samples));
    }
    const { ratio, low, high } = speedupOf(pool(estimates));
    return { ratio: 1 / ratio, low: 1 / high, high: 1 / low };
  }

  private functionsInBaseline(name: string): Set<string> {
    const file = this.baseline.tree.path(name);
    return remember(this.baselineFunctions, name, () => (isFile(file) ? functionNames(file) : new Set()));
  }
}
