// An ingredient whose `allow` is `for-memory` needs no allowance, as long as no workload needs much more memory with it.
// This runs every workload once with a meter, also those that the search does not time.
import { isDeepStrictEqual } from 'node:util';
import { remember } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { describeBytes, percent } from '../base/wording.js';
import type { Build } from '../build/builder.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Context } from '../context/context.js';
import { ingredientsIn, type Recipe } from '../ingredients/recipe.js';
import { verifiedWorkloads } from '../verify/build-under-test.js';
import type { Reference } from '../verify/candidate.js';
import { Unmeasurable } from '../workload/measure/advice.js';

const MOST_GROWTH = 0.1;
/** The kernel's figure for a small process is not exact: two programs that touch the same memory have differed by 400 kB. */
const NOISE_BYTES = 1e6;

const exceedsBound = (before: number, after: number): boolean =>
  after - before >= Math.max(MOST_GROWTH * before, NOISE_BYTES);

export class MemoryBound {
  private readonly baselinePeaks = new Map<Workload, Promise<number[]>>();

  constructor(private readonly reference: Reference) {}

  /** Fails if the build exceeds the bound. A recipe with an allocator or huge pages has the user's consent to more memory. */
  async require(context: Context, build: Build, recipe: Recipe): Promise<void> {
    const { tune, recipe: configured } = context.config;
    const bounded = ingredientsIn(recipe).find(
      ({ key, allow }) =>
        allow === 'for-memory' &&
        !tune.allow.includes(key) &&
        !isDeepStrictEqual(configured?.[key], recipe[key]),
    );
    if (!bounded || recipe.allocator || recipe.huge_pages) return;
    const refusal = (message: string) =>
      new Failure('memory-raised', message, `To accept that, add "${bounded.key}" to \`allow\`.`);
    for (const workload of verifiedWorkloads(context)) {
      const name = `\`${workloadName(workload)}\``;
      const before = await remember(this.baselinePeaks, workload, () =>
        this.peaks(context, this.reference.baseline, workload),
      );
      for (const [at, after] of (await this.peaks(context, build, workload)).entries()) {
        const usual = before[at] ?? 0;
        if (!usual || !after) throw refusal(`The peak memory of ${name} cannot be measured.`);
        if (exceedsBound(usual, after))
          throw refusal(
            `It raises the peak memory of ${name} by ${percent(after / usual - 1)}, to ${describeBytes(after)}.`,
          );
      }
    }
  }

  /** Of the workload's largest process and of its server. None for a workload that runs no delivered code. */
  private async peaks(context: Context, build: Build, workload: Workload): Promise<number[]> {
    const { baselineRuns } = this.reference;
    const options = { log: context.logFile('memory'), undo: 'now', meter: true } as const;
    try {
      const { used, server } = await baselineRuns.whilePrepared(context, workload, [build], () =>
        baselineRuns.tested.runner.run(build, workload, options),
      );
      return [used, ...(workload.serve ? [server] : [])].map((usage) => usage?.peakBytes ?? 0);
    } catch (cause) {
      if (cause instanceof Unmeasurable) return [];
      throw cause;
    }
  }
}
