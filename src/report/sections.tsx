// The report's sections on the result of `run`, `tune` or `optimize`.
import type { ComponentChild } from 'preact';
import { sum } from '../base/collections.js';
import { NOTHING_TO_DO, type ReportedDiagnostic } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import type { Result } from '../commands/result.js';
import { withLabels } from '../tune/labels.js';
import type { RecipeResult } from '../tune/tournament.js';
import {
  describeMemory,
  describeRole,
  describeValues,
  measurementName,
} from '../workload/measure/wording.js';
import { RecipePlot, MeasurementPlots } from './plots.js';
import { cells, Table } from './table.js';
import { FILE_STATUSES, fileCount } from './verdict.js';

export function Diagnostics({ diagnostics }: { diagnostics: ReportedDiagnostic[] }): ComponentChild {
  const order = ['error', 'warning', 'note'];
  return diagnostics
    .toSorted((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity))
    .map(({ id, severity, message, detail, fix }) => (
      <article class={`diagnostic ${severity}`}>
        <h3>{`${severity}: ${id}`}</h3>
        <p>{message}</p>
        {detail && <pre>{detail}</pre>}
        {fix !== NOTHING_TO_DO && (
          <p>
            <strong>Fix:</strong> {fix}
          </p>
        )}
      </article>
    ));
}

export const Measurements = ({ measurements }: Pick<Result, 'measurements'>): ComponentChild => (
  <>
    <Table
      title="The optimized build compared with the baseline"
      columns={['Workload', 'Speed-up', 'Quantity', 'Baseline -> optimized', 'Peak memory', 'In the kernel']}
      rows={measurements.map((each) => [
        measurementName(each),
        cells.ratio(each),
        describeRole(each),
        describeValues(each),
        each.peakMemory && describeMemory(each.peakMemory),
        cells.share(each.kernelShare),
      ])}
    />
    {measurements.some(({ kernelShare }) => kernelShare !== undefined) && (
      <p>
        “In the kernel” is a share of the optimized build's CPU time. No profile or compiler flag can speed
        that part up.
      </p>
    )}
    {measurements.map((each) => (
      <MeasurementPlots measurement={each} />
    ))}
  </>
);

export const Recipes = ({ recipes }: { recipes: RecipeResult[] }): ComponentChild => (
  <>
    <RecipePlot recipes={recipes} />
    <Table
      title="Tried, in this order"
      columns={['Recipe', 'Speed-up', 'Size', 'Peak memory', 'Build time', 'Outcome']}
      rows={withLabels(recipes).map(({ label, speedup, size, peakMemory, buildSeconds, outcome, reason }) => [
        label,
        cells.ratio(speedup),
        cells.bytes(size),
        cells.bytes(peakMemory),
        cells.seconds(buildSeconds),
        reason ? `${outcome}: ${reason}` : outcome,
      ])}
    />
  </>
);

export function Stages({ stages }: Pick<Result, 'stages'>): ComponentChild {
  const total = sum(stages, ({ seconds }) => seconds);
  const time = (seconds: number) => ({
    value: seconds,
    text: duration(seconds),
    bar: total > 0 ? seconds / total : 0,
  });
  return (
    <Table
      title={`${duration(total)} in all`}
      columns={['Stage', 'Time']}
      rows={stages.map(({ name, seconds, reused }) => [
        reused ? `${name} (reused from the last run)` : name,
        time(seconds),
      ])}
    />
  );
}

const WORST_FIRST = Object.keys(FILE_STATUSES);

export function Match({ result }: { result: Result }): ComponentChild {
  const { languages, units, hottest, lost } = result;
  const functions = (list: Result['lost']) =>
    list.map(({ function: name, source, share }) => [name, source, cells.share(share)]);
  return (
    <>
      <p>
        The profile counts how often each part of the code ran in training. “Match” is the share of those
        counts that the compiler could use.
      </p>
      <Table
        title="Languages"
        columns={['Language', 'Toolchain', 'Files', 'Share of the profile', 'Match']}
        rows={languages.map(({ language, toolchain, files, share, match }) => [
          language,
          toolchain,
          cells.count(fileCount(files)),
          cells.share(share),
          cells.share(match),
        ])}
      />
      <Table
        title="Functions whose profile could not be used"
        columns={['Function', 'File', 'Share of the profile']}
        rows={functions(lost)}
      />
      <Table
        title="Hottest functions"
        columns={['Function', 'File', 'Share of the profile']}
        rows={functions(hottest)}
      />
      <Table
        title="Files"
        columns={['File', 'Output', 'Profile', 'Match', 'Why']}
        rows={units
          .toSorted((a, b) => WORST_FIRST.indexOf(a.profile) - WORST_FIRST.indexOf(b.profile))
          .map(({ source, output, profile, match, reason, causes }) => [
            source,
            output,
            FILE_STATUSES[profile],
            cells.share(match),
            reason ?? causes?.join(', '),
          ])}
      />
    </>
  );
}

export const Artifacts = ({ artifacts }: Pick<Result, 'artifacts'>): ComponentChild => (
  <Table
    title="In .pgokit/out"
    columns={['File', 'Size', 'SHA-256']}
    rows={artifacts.map(({ path, size, sha256 }) => [path, cells.bytes(size), sha256])}
  />
);
