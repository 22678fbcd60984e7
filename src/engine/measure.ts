// Decides by measurement which build to deliver.
import { Failure, note, warning, type Report } from '../base/diagnostic.js';
import { compareBuilds, type Measurement } from '../workloads/measure/measurement.js';
import { estimate, pool, speedupOf, type Limits, type Speedup } from '../workloads/measure/statistics.js';
import type { Build } from './builder.js';
import type { Context } from './context.js';
import { emulationNote, emulatorOf } from './cross-builds.js';

export interface Measured {
  speedup: Speedup;
  measurements: Measurement[];
}

export const describeSpeedup = ({ ratio, low, high, emulator }: Speedup): string =>
  `${ratio.toFixed(3)}x (95% interval ${low.toFixed(3)} to ${high.toFixed(3)})${emulator ? ` under ${emulator}` : ''}`;

/** Without `bench`, the training workloads stand in. */
export const measuredWorkloads = ({ config }: Context) =>
  config.bench.length > 0 ? config.bench : config.train;

export async function measureAgainst(
  context: Context,
  baseline: Build,
  candidate: Build,
  limits: Limits,
): Promise<Measured> {
  const measurements: Measurement[] = [];
  for (const workload of measuredWorkloads(context)) {
    const measured = await compareBuilds(
      { workload, baseline, candidate, log: context.logFile('measure') },
      limits,
      context,
    );
    measurements.push(measured);
  }
  const speedup = speedupOf(pool(measurements.map(({ samples }) => estimate(samples))));
  return { speedup: { ...speedup, emulator: emulatorOf(baseline) }, measurements };
}

export async function measureSpeedup(
  context: Context,
  baseline: Build,
  optimized: Build,
  limits: Limits,
): Promise<Measured> {
  const { config, report } = context;
  if (config.bench.length === 0) {
    report(
      note(
        'measured-on-training',
        'The speed-up was measured on the training workload, which flatters it.',
        'Add a [[bench]] with other input.',
      ),
    );
  }
  let measured = await measureAgainst(context, baseline, optimized, limits);
  // One measurement in forty calls an equal build slower.
  if (measured.speedup.verdict === 'slower')
    measured = await measureAgainst(context, baseline, optimized, limits);
  if (measured.speedup.emulator) report(emulationNote(measured.speedup.emulator));
  return measured;
}

/** Whether the optimized build earns delivery. */
export function isWorthDelivering(
  { speedup, measurements }: Measured,
  report: Report,
  minSpeedup = 0,
): boolean {
  if (speedup.ratio < minSpeedup) {
    const message = `The speed-up is ${describeSpeedup(speedup)}, below the ${minSpeedup} that --min-speedup asks for.`;
    throw new Failure(
      'speedup-too-low',
      message,
      'Train on input that is more like the measured one, or lower the gate.',
    );
  }
  const fix =
    'Train on input that is more like the measured one: `pgokit coverage` shows what the training misses. Or try `pgokit tune`.';
  if (speedup.verdict === 'slower') {
    report(
      warning(
        'slower-than-baseline',
        `The optimized build measured ${describeSpeedup(speedup)}, so the baseline is delivered.`,
        fix,
      ),
    );
    return false;
  }
  for (const each of measurements.filter(({ verdict }) => verdict === 'slower')) {
    report(warning('workload-slower', `\`${each.workload}\` got slower: ${describeSpeedup(each)}.`, fix));
  }
  return true;
}
