// Renders the report as one self-contained HTML file.
import { createHash } from 'node:crypto';
import type { ComponentChild } from 'preact';
import { renderToString } from 'preact-render-to-string';
import type { ReportData } from './findings.js';
import { Coverage, Size, Slow, Stats } from './insights.js';
import { Artifacts, Diagnostics, Match, Measurements, Recipes, Stages } from './sections.js';
import { STYLE } from './style.js';
import { makeTablesLive } from './table-script.js';
import { conclusionOf } from './verdict.js';

const SCRIPT = `(${makeTablesLive.toString()})()`;
const POLICY = `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${createHash('sha256').update(SCRIPT).digest('base64')}'`;

function sectionsOf({ main, latest, stats, slow, size, coverage }: ReportData): [string, ComponentChild][] {
  const diagnostics = [...main.diagnostics, ...(latest?.diagnostics ?? [])];
  const problems: [string, ComponentChild] = [
    'Diagnostics',
    diagnostics.length > 0 && <Diagnostics diagnostics={diagnostics} />,
  ];
  const hasFailed = main.status === 'failed';
  const sections: [string, ComponentChild][] = [
    ...(hasFailed ? [problems] : []),
    ['Measurements', main.measurements.length > 0 && <Measurements measurements={main.measurements} />],
    ['Recipes', main.recipes?.length && <Recipes recipes={main.recipes} />],
    ['Time by stage', main.stages.length > 0 && <Stages stages={main.stages} />],
    ['Profile', main.units.length > 0 && <Match result={main} />],
    ...(hasFailed ? [] : [problems]),
    ['Delivered', main.artifacts.length > 0 && <Artifacts artifacts={main.artifacts} />],
    ['Optimizer', stats && <Stats stats={stats} />],
    ['Compile times', slow && <Slow slow={slow} />],
    ['Cost of instrumentation', size && <Size size={size} />],
    ['Coverage', coverage && <Coverage coverage={coverage} />],
  ];
  return sections.filter(([, content]) => content);
}

export function renderReport(project: string, data: ReportData): string {
  const { tone, headline, facts } = conclusionOf(data.main);
  const sections = sectionsOf(data);
  const anchor = (title: string) => title.toLowerCase().replaceAll(' ', '-');
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content={POLICY} />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`${project}: ${headline}`}</title>
        <style dangerouslySetInnerHTML={{ __html: STYLE }} />
      </head>
      <body>
        <p class="project">{`pgokit ${data.main.command} in ${project}`}</p>
        <h1 class={tone}>{headline}</h1>
        <p>{facts.join(' ')}</p>
        <nav>
          {sections.map(([title]) => (
            <a href={`#${anchor(title)}`}>{title}</a>
          ))}
        </nav>
        {sections.map(([title, content]) => (
          <section id={anchor(title)}>
            <h2>{title}</h2>
            {content}
          </section>
        ))}
        <script dangerouslySetInnerHTML={{ __html: SCRIPT }} />
      </body>
    </html>
  );
  return `<!doctype html>\n${renderToString(page)}\n`;
}
