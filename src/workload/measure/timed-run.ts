// What measuring keeps of a run's record: its times, its scores and the end of its output. No I/O.
import { Failure } from '../../base/diagnostic.js';
import { redact } from '../../base/redaction.js';
import { workloadName, type Workload } from '../../config/schema.js';
import { errorExcerpt } from '../../system/logs.js';
import type { RunRecord } from '../runner.js';
import { frameworkScores, type BenchmarkFramework } from './frameworks.js';
import { metricScores, shownLines, type Score } from './scores.js';

export interface TimedRun extends Pick<
  RunRecord,
  'seconds' | 'setupSeconds' | 'stoppedSeconds' | 'used' | 'server'
> {
  scores: (Score & { source: BenchmarkFramework | 'metric' })[];
  /** The last lines that `run` printed. */
  lastOutput: string;
}

const LAST = { lines: 200, longest: 1000 };

/** Fails if the workload has a `metric` and did not print it. `title` names the build. */
export function timedRunOf(workload: Workload, record: RunRecord, title: string): TimedRun {
  const { seconds, setupSeconds, stoppedSeconds, used, server } = record;
  const streams = [record.stdout, record.stderr].map((text) => (text === '' ? [] : shownLines(text)));
  const lastLines = streams.flatMap((lines) => lines.slice(-LAST.lines));
  const { metric } = workload;
  const scoresIn = (lines: string[]): TimedRun['scores'] =>
    metric
      ? metricScores(metric, lines).map((score) => ({ ...score, source: 'metric' }))
      : frameworkScores(lines).map(({ framework, ...score }) => ({ ...score, source: framework }));
  const scores = streams.map(scoresIn).find((found) => found.length > 0) ?? [];
  if (metric && scores.length === 0)
    throw new Failure(
      'metric-not-found',
      `\`${workloadName(workload)}\` printed no number above zero that matches '${redact(metric.pattern)}' in ${title}.`,
      'Correct the `pattern` of its `metric`. In single quotes, TOML leaves backslashes as they are.',
      errorExcerpt(lastLines.join('\n')),
    );
  // The text is copied through a buffer, because a substring would keep the whole output in memory.
  const lastOutput = Buffer.from(
    lastLines.filter((line) => line.length <= LAST.longest).join('\n'),
  ).toString();
  return { seconds, setupSeconds, stoppedSeconds, used, server, scores, lastOutput };
}
