// Loads the data for the report: the last result of each command.
import type { Coverage } from '../commands/coverage/coverage.js';
import type { Sizes } from '../commands/size/size.js';
import type { SlowFindings } from '../commands/slow/findings.js';
import type { Comparison } from '../commands/stats/comparison.js';
import type { Result } from '../commands/result.js';
import { tryReadJson, statOf } from '../system/files.js';
import type { Tuning } from '../commands/tune.js';
import type { State } from '../workspace/state.js';

export interface Insights {
  stats?: Comparison;
  slow?: SlowFindings;
  size?: Sizes;
  coverage?: Coverage;
}

export interface ReportData extends Insights {
  /** The result that the report opens with. */
  main: Result & Partial<Tuning>;
  /** The result of the most recent command, if that is not `main`. */
  latest?: Result;
}

const OPTIMIZING_COMMANDS = ['run', 'tune', 'optimize', 'check'];

export function loadReportData(state: State): ReportData | undefined {
  const file = (command: string) => state.path('results', `${command}.json`);
  const last = (command: string) => tryReadJson(file(command)) as (Result & Insights) | undefined;
  const latest = tryReadJson(state.path('result.json')) as Result | undefined;
  if (!latest) return undefined;
  const mtime = (command: string) => statOf(file(command))?.mtimeMs ?? 0;
  const [newest = ''] = OPTIMIZING_COMMANDS.toSorted((a, b) => mtime(b) - mtime(a));
  const main =
    (latest.status === 'failed' || OPTIMIZING_COMMANDS.includes(latest.command) ? undefined : last(newest)) ??
    latest;
  return {
    main,
    latest: main === latest ? undefined : latest,
    stats: last('stats')?.stats,
    slow: last('slow')?.slow,
    size: last('size')?.size,
    coverage: last('coverage')?.coverage,
  };
}
