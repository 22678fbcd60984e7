// Describes a measurement in words, for the summary and the reports.
import { describeBytes } from '../../base/wording.js';
import type { Measurement, Quantity } from './measurement.js';
import { geometricMean, type Pair, type Speedup } from './statistics.js';

const QUANTITIES: Record<Quantity, string> = {
  'wall-time': 'wall time',
  'processor-time': 'CPU time',
  'server-processor-time': "the server's CPU time",
  metric: 'its metric',
  criterion: 'time by criterion',
  libtest: 'time by libtest',
  'google-benchmark': 'time by Google Benchmark',
  'go-test': 'time by go test',
  divan: 'time by divan',
  'pytest-benchmark': 'time by pytest-benchmark',
};

export const describeSpeedup = ({ ratio, low, high, emulator }: Speedup): string =>
  `${ratio.toFixed(3)}x (95% interval ${low.toFixed(3)} to ${high.toFixed(3)})${emulator ? ` under ${emulator}` : ''}`;

export const describeQuantity = ({ quantity, better, method }: Measurement): string =>
  `${QUANTITIES[quantity]}${method === 'shared-core' ? ', with both builds sharing one core' : ''}${quantity === 'metric' ? ` (${better} is better)` : ''}`;

export const describeRole = (measurement: Measurement): string =>
  describeQuantity(measurement) + (measurement.decides ? '' : ', not in the speed-up');

const PREFIXES = ['p', 'n', 'µ', 'm', '', 'k', 'M', 'G', 'T'];

/** The unit with the prefix that suits a value, and what to divide by. Seconds get only small prefixes, and bytes only large ones. */
export function scaleFor(value: number, unit: string): { scale: number; unit: string } {
  const [lowest, highest] = /^s(\/|$)/.test(unit)
    ? [-4, 0]
    : /^[Bb](its?)?(\/|$)/.test(unit)
      ? [0, 4]
      : [0, 0];
  const thousands = Math.min(Math.max(Math.floor(Math.log10(value) / 3), lowest), highest);
  return { scale: 1000 ** thousands, unit: `${PREFIXES[thousands + 4] ?? ''}${unit}` };
}

/** Each build's geometric mean, so that their ratio is the speed-up, as in "1.520 -> 1.310 ms". */
export function describeValues(measurement: Measurement): string {
  const meanOf = (side: keyof Pair) => geometricMean(measurement.samples.map((pair) => pair[side]));
  const [baseline, candidate] = [meanOf('baseline'), meanOf('candidate')];
  const { scale, unit } = scaleFor(Math.min(baseline, candidate), measurement.unit);
  const shown = (value: number) =>
    (value / scale).toLocaleString('en-US', { minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
  return `${shown(baseline)} -> ${shown(candidate)} ${unit}`.trim();
}

export const describeMemory = ({ baseline, candidate }: Pair): string =>
  `${describeBytes(baseline)} -> ${describeBytes(candidate)}`;

export const measurementName = ({ workload, benchmark }: Measurement): string =>
  benchmark === undefined ? workload : `${workload}: ${benchmark}`;
