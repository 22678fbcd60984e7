// Renders the report as one self-contained HTML file.
import { createHash } from 'node:crypto';
import { renderToString } from 'preact-render-to-string';
import type { ReportData } from './findings.js';
import { sectionsOf } from './sections.js';
import { STYLE } from './style.js';
import { makeTablesLive } from './table-script.js';
import { conclusionOf } from './verdict.js';

const SCRIPT = `(${makeTablesLive.toString()})()`;
const POLICY = `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${createHash('sha256').update(SCRIPT).digest('base64')}'`;

export function renderReport(project: string, data: ReportData): string {
  const { tone, headline, facts } = conclusionOf(data.main);
  const sections = [...sectionsOf(data)];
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
