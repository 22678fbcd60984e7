// Plots made of HTML elements that are positioned by percentage, so that their labels stay readable at any width.
import type { ComponentChild } from 'preact';
import { ratioWithInterval, roughPercent } from '../base/wording.js';
import type { TimeProfile } from '../base/time-profile.js';
import { withLabels } from '../tune/labels.js';
import type { RecipeResult } from '../tune/tournament.js';
import { typical, type Measurement } from '../workload/measure/measurement.js';
import { describeQuantity, measurementName, scaleFor } from '../workload/measure/wording.js';
import { describePlaces, placeTitle } from '../workload/sampling/advice.js';

interface Strip {
  label: string;
  /** The CSS class. Default: the label. */
  kind?: string;
  /** Text for screen readers. Default: the range of the values. */
  description?: string;
  values: number[];
  interval?: { low: number; high: number };
}

/** Round numbers that span the values. */
function ticksFor(values: readonly number[]): number[] {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const rough = (high - low || high / 10) / 4;
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, index) =>
    Number(((first + index) * step).toPrecision(6)),
  );
}

function StripPlot({
  caption,
  strips,
  unit,
  mark,
  kind: plotKind = '',
}: {
  caption: string;
  strips: Strip[];
  unit: string;
  mark?: number;
  kind?: string;
}): ComponentChild {
  const extras = strips.flatMap(({ interval }) => (interval ? [interval.low, interval.high] : []));
  const ticks = ticksFor([
    ...strips.flatMap(({ values }) => values),
    ...extras,
    ...(mark === undefined ? [] : [mark]),
  ]);
  const [low = 0, high = 1] = [ticks[0], ticks.at(-1)];
  const at = (value: number) => (((value - low) / (high - low)) * 100).toFixed(2);
  return (
    <figure class={`plot ${plotKind}`.trim()}>
      <figcaption>{caption}</figcaption>
      {strips.map(({ label, kind = label, description, values, interval }) => (
        <div class={`strip ${kind}`}>
          <span>{label}</span>
          <div
            role="img"
            aria-label={`${label}: ${description ?? `${values.length} rounds from ${Math.min(...values).toPrecision(3)} to ${Math.max(...values).toPrecision(3)}${unit}`}`}
          >
            {interval && (
              <b style={`left:${at(interval.low)}%;right:${(100 - Number(at(interval.high))).toFixed(2)}%`} />
            )}
            {mark !== undefined && <u style={`left:${at(mark)}%`} />}
            {values.map((value, index) => (
              <i style={`left:${at(value)}%;top:${25 + ((25 + index * 37) % 50)}%`} />
            ))}
          </div>
        </div>
      ))}
      <div class="axis">
        {ticks.map((tick) => (
          <span style={`left:${at(tick)}%`}>{`${tick}${unit}`}</span>
        ))}
      </div>
    </figure>
  );
}

export function MeasurementPlots({ measurement }: { measurement: Measurement }): ComponentChild {
  const { samples, better } = measurement;
  const { scale, unit } = scaleFor(typical(samples).baseline, measurement.unit);
  const values = [
    { label: 'baseline', values: samples.map(({ baseline }) => baseline / scale) },
    { label: 'optimized', values: samples.map(({ candidate }) => candidate / scale) },
  ];
  const ratios = [
    {
      label: 'ratio',
      values: samples.map(
        ({ baseline, candidate }) => (baseline / candidate) ** (better === 'lower' ? 1 : -1),
      ),
      interval: measurement,
    },
  ];
  return (
    <>
      <h3>
        <code>{measurementName(measurement)}</code>
      </h3>
      <div class="plots">
        <StripPlot
          caption={`Each timed run, by ${describeQuantity(measurement)}${unit && `, in ${unit}`}, over ${samples.length} rounds`}
          strips={values}
          unit=""
        />
        <StripPlot
          caption="Each round's speed-up, and the 95% interval of their mean"
          strips={ratios}
          unit="x"
          mark={1}
        />
      </div>
    </>
  );
}

export function RecipePlot({ recipes }: { recipes: RecipeResult[] }): ComponentChild {
  const strips = withLabels(recipes).flatMap(({ label, outcome, speedup }) =>
    speedup
      ? {
          label,
          kind: outcome,
          description: ratioWithInterval(speedup),
          values: [speedup.ratio],
          interval: speedup,
        }
      : [],
  );
  const caption = 'Speed-up over the baseline on the workloads that chose the winner, with 95% intervals';
  const fastestFirst = strips.toSorted((a, b) => b.interval.ratio - a.interval.ratio);
  return (
    strips.length > 0 && (
      <StripPlot kind="recipes" caption={caption} strips={fastestFirst} unit="x" mark={1} />
    )
  );
}

/** A bar for each place. Own code has a colour of its own, as the only place that a profile reaches. */
export function TimePlot({ places }: Pick<TimeProfile, 'places'>): ComponentChild {
  const shown = places.filter(({ where, share }) => where === 'own' || share >= 0.005);
  return (
    <figure class="plot places" role="img" aria-label={describePlaces(places)}>
      {shown.map(({ where, share }) => (
        <div class={where === 'own' ? 'strip won' : 'strip'}>
          <span>{`${placeTitle(where)}: ${roughPercent(share)}`}</span>
          <div>
            <b style={`width:${(100 * share).toFixed(1)}%`} />
          </div>
        </div>
      ))}
    </figure>
  );
}
