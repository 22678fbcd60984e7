import path from 'node:path';
import { Failure, warning } from '../base/diagnostic.js';
import { configFileOf } from '../config/project.js';
import type { Result } from '../commands/result.js';
import { operate, type Options } from '../commands/operate.js';
import { writeWhole } from '../system/files.js';
import { State } from '../workspace/state.js';
import { loadReportData } from './findings.js';

async function writeReport(state: State): Promise<string | undefined> {
  const data = loadReportData(state);
  if (!data) return undefined;
  const { renderReport } = await import('./page.js');
  const file = state.path('report.html');
  writeWhole(file, renderReport(path.basename(path.dirname(state.folder)), data));
  return file;
}

/** Regenerates `.pgokit/report.html` from the saved results. */
export const report = (options: Options = {}): Promise<Result & { report?: string }> =>
  operate<{ report: string }>('report', options, async ({ state }, result) => {
    const file = await writeReport(state);
    if (file === undefined)
      throw new Failure('no-result', 'There is no result here to report on.', 'Run `pgokit run` first.');
    result.report = file;
  });

/** Wraps a command so that the report is written afterwards, even if the command failed. */
export const reported =
  <O extends Options, R extends Result>(operation: (options?: O) => Promise<R>) =>
  async (options?: O): Promise<R> => {
    const result = await operation(options);
    if (result.diagnostics.some(({ id }) => id === 'already-running')) return result;
    try {
      await writeReport(new State(path.dirname(configFileOf(options ?? {}))));
    } catch (cause) {
      // A failed command has already reported the likely cause, such as a full disk.
      if (result.status === 'failed') return result;
      const diagnostic = warning(
        'report-not-written',
        `The report could not be written: ${(cause as Error).message}`,
        'Correct that, and run `pgokit report`.',
      );
      result.diagnostics.push(diagnostic);
      options?.onEvent?.({ type: 'diagnostic', diagnostic });
    }
    return result;
  };
