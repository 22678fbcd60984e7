// What a run found.
import type { ComponentChild } from 'preact';
import { sum } from '../base/collections.js';
import type { Diagnostic } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import type { Result } from '../commands/result.js';
import type { RecipeResult } from '../tune/tournament.js';
import type { UnitResult } from '../verify/accounts.js';
import {
  describeMemory,
  describeRole,
  describeValues,
  measurementName,
} from '../workload/measure/wording.js';
import { RecipePlot, SamplePlots } from './plots.js';
import { cells, Table } from './table.js';

export function Diagnostics({ diagnostics }: { diagnostics: Diagnostic[] }): ComponentChild {
  const order = ['error', 'warning', 'note'];
  return diagnostics
    .toSorted((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity))
    .map(({ id, severity, message, detail, fix }) => (
      <article class={`diagnostic ${severity}`}>
        <h3>{`${severity}: ${id}`}</h3>
        <p>{message}</p>
        {detail && <pre>{detail}</pre>}
        <p>
          <strong>Fix:</strong> {fix}
        </p>
      </article>
    ));
}

export const Measurements = ({ measurements }: Pick<Result, 'measurements'>): ComponentChild => (
  <>
    <Table
      title="From the baseline to the optimized build"
      columns={['Workload', 'Speed-up', 'Measured', 'Means', 'Peak memory', 'In the kernel']}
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
        The kernel's share is of the optimized build's processor time. No profile or compiler flag reaches
        that code.
      </p>
    )}
    {measurements.map((each) => (
      <SamplePlots measurement={each} />
    ))}
  </>
);

export const Recipes = ({ recipes }: { recipes: RecipeResult[] }): ComponentChild => (
  <>
    <RecipePlot recipes={recipes} />
    <Table
      title="Tried, in this order"
      columns={['Recipe', 'Speed-up', 'Size', 'Peak memory', 'Build time', 'Outcome']}
      rows={recipes.map(({ name, speedup, size, peakMemory, buildSeconds, outcome, reason }) => [
        name,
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
        reused ? `${name} (kept from the last run)` : name,
        time(seconds),
      ])}
    />
  );
}

const WORST_FIRST: UnitResult['profile'][] = ['stale', 'used', 'instrumented', 'untrained', 'skipped'];

export function Match({ result }: { result: Result }): ComponentChild {
  const { languages, units, hottest, lost } = result;
  const functions = (list: Result['lost']) =>
    list.map(({ function: name, source, share }) => [name, source, cells.share(share)]);
  return (
    <>
      <Table
        title="Languages"
        columns={['Language', 'Toolchain', 'Files', 'Share of the counts', 'Match']}
        rows={languages.map(({ language, toolchain, files, share, match }) => [
          language,
          toolchain,
          cells.count(sum(Object.values(files), (count) => count)),
          cells.share(share),
          cells.share(match),
        ])}
      />
      <Table
        title="Functions that lost their counts"
        columns={['Function', 'File', 'Share of the counts']}
        rows={functions(lost)}
      />
      <Table
        title="Hottest functions"
        columns={['Function', 'File', 'Share of the counts']}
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
            profile,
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
