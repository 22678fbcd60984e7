// The sections of the HTML report.
import type { ComponentChild } from 'preact';
import { NOTHING_TO_DO, type ReportedDiagnostic } from '../base/diagnostic.js';
import { percent } from '../base/wording.js';
import type { ReportData } from './findings.js';
import { HtmlTable } from './html-table.js';
import * as insight from './insight-tables.js';
import { MeasurementPlots, RecipePlot, TimePlot } from './plots.js';
import * as result from './result-tables.js';
import type { Table } from './table.js';

const ABOUT_THE_KERNEL =
  "“In the kernel” is a share of the optimized build's CPU time. No profile or compiler flag can speed that part up.";
const ABOUT_THE_TIME =
  "These are shares of the baseline's processor time, found by sampling. A profile speeds up only the project's own code.";
const ABOUT_THE_MATCH =
  'The profile counts how often each part of the code ran in training. “Match” is the share of those counts that the compiler could use.';

const tables = (...list: Table[]) => list.map((table) => <HtmlTable {...table} />);

function Diagnostics({ diagnostics }: { diagnostics: ReportedDiagnostic[] }): ComponentChild {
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

/** Each section's title and content, in the order of the page. */
export function sectionsOf({
  main,
  latest,
  stats,
  slow,
  size,
  coverage,
}: ReportData): Map<string, ComponentChild> {
  const { measurements, recipes = [], status } = main;
  const diagnostics = [...main.diagnostics, ...(latest?.diagnostics ?? [])];
  const sections = new Map<string, ComponentChild>();
  const add = (title: string, ...content: ComponentChild[]) => sections.set(title, content);
  const addDiagnostics = () => add('Diagnostics', <Diagnostics diagnostics={diagnostics} />);

  if (status === 'failed') addDiagnostics();
  if (measurements.length > 0) {
    add(
      'Measurements',
      tables(result.measurementsTable(main)),
      measurements.some(({ kernelShare }) => kernelShare !== undefined) && <p>{ABOUT_THE_KERNEL}</p>,
      measurements.map((each) => <MeasurementPlots measurement={each} />),
    );
  }
  const hottest = tables(result.functionsTable('Hottest functions', main.hottest));
  if (main.time)
    add('Where the time goes', <p>{ABOUT_THE_TIME}</p>, <TimePlot places={main.time} />, hottest);
  if (recipes.length > 0)
    add('Recipes', <RecipePlot recipes={recipes} />, tables(result.recipesTable(recipes)));
  if (main.stages.length > 0) add('Time by stage', tables(result.stagesTable(main)));
  if (main.units.length > 0) {
    const lost = result.functionsTable('Functions whose profile could not be used', main.lost);
    add(
      'Profile',
      <p>{ABOUT_THE_MATCH}</p>,
      tables(result.languagesTable(main), lost),
      !main.time && hottest,
      tables(result.filesTable(main)),
    );
  }
  if (status === 'ok' && diagnostics.length > 0) addDiagnostics();
  if (main.artifacts.length > 0) add('Delivered', tables(result.artifactsTable(main)));
  if (stats) add('Optimizer', tables(insight.missesTable(stats), ...insight.statsTables(stats)));
  if (slow)
    add(
      'Compile times',
      tables(insight.outliersTable(slow), insight.compilesTable('Compiles', slow.compiles)),
    );
  if (size) {
    add(
      'Cost of instrumentation',
      tables(insight.costsTable(size)),
      <p>{insight.describeSlowdownMethod(size)}</p>,
      tables(insight.tradeOffsTable(size), insight.growthTable(size)),
    );
  }
  if (coverage) {
    const { bench } = coverage;
    add(
      'Coverage',
      <p>In all, {insight.describeReach(coverage)}.</p>,
      bench && <p>Its profile overlaps that of the [[bench]] workloads by {percent(bench.overlap)}.</p>,
      bench && tables(insight.untrainedTable(bench)),
      tables(insight.reachTable(coverage)),
    );
  }
  return sections;
}
