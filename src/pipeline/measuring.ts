// Decides by measurement which build to deliver.
import { Failure, note, warning } from '../base/diagnostic.js';
import { compareBuilds, type Measurement } from '../workloads/measure/measurement.js';
import { estimate, pool, speedupOf, type Limits, type Speedup } from '../workloads/measure/statistics.js';
import type { Build } from './build.js';
import { emulationNote, emulatorOf } from './cross-builds.js';
import type { Session } from './session.js';

export const describeSpeedup = ({ ratio, low, high, emulator }: Speedup): string =>
  `${ratio.toFixed(3)}x (95% interval ${low.toFixed(3)} to ${high.toFixed(3)})${emulator ? ` under ${emulator}` : ''}`;

/** Without `bench`, the training workloads stand in. */
export const measuredWorkloads = ({ config }: Session) =>
  config.bench.length > 0 ? config.bench : config.train;

export async function measureAgainst(
  session: Session,
  baseline: Build,
  candidate: Build,
  limits: Limits,
): Promise<{ speedup: Speedup; measurements: Measurement[] }> {
  const measurements: Measurement[] = [];
  for (const workload of measuredWorkloads(session)) {
    const measured = await compareBuilds(
      { workload, baseline, candidate, log: session.state.path('logs', 'measure') },
      limits,
      session,
    );
    measurements.push(measured);
  }
  const speedup = speedupOf(pool(measurements.map(({ samples }) => estimate(samples))));
  return { speedup: { ...speedup, emulator: emulatorOf(baseline) }, measurements };
}

/** Fills in the result's speed-up, and returns the build that earns delivery. */
export async function chooseFaster(
  session: Session,
  baseline: Build,
  optimized: Build,
  limits: Limits,
  minSpeedup = 0,
): Promise<Build> {
  const { config, result, report } = session;
  if (config.bench.length === 0) {
    report(
      note(
        'measured-on-training',
        'The speed-up was measured on the training workload, which flatters it.',
        'Add a [[bench]] with other input.',
      ),
    );
  }
  let measured = await measureAgainst(session, baseline, optimized, limits);
  // One measurement in forty calls an equal build slower.
  if (measured.speedup.verdict === 'slower')
    measured = await measureAgainst(session, baseline, optimized, limits);
  Object.assign(result, measured);
  const { speedup, measurements } = measured;
  if (speedup.emulator) report(emulationNote(speedup.emulator));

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
    return baseline;
  }
  for (const each of measurements.filter(({ verdict }) => verdict === 'slower')) {
    report(warning('workload-slower', `\`${each.workload}\` got slower: ${describeSpeedup(each)}.`, fix));
  }
  return optimized;
}
