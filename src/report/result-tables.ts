// The tables of a result of `run`, `tune` or `optimize`.
import { sum } from '../base/collections.js';
import { duration } from '../base/wording.js';
import { outFolderOf, type Result } from '../commands/result.js';
import { withLabels } from '../tune/labels.js';
import type { RecipeResult } from '../tune/tournament.js';
import {
  describeMemory,
  describeRole,
  describeSpeedup,
  describeValues,
  measurementName,
} from '../workload/measure/wording.js';
import { placeTitle } from '../workload/sampling/advice.js';
import { cells, tableOf, type Table } from './table.js';
import { FILE_STATUSES, fileCount } from './verdict.js';

export const measurementsTable = ({ measurements }: Result): Table =>
  tableOf('The optimized build compared with the baseline', measurements, {
    workload: measurementName,
    'speed-up': (each) => ({ value: each.ratio, text: describeSpeedup(each) }),
    quantity: describeRole,
    'baseline -> optimized': describeValues,
    'peak memory': ({ peakMemory }) => peakMemory && describeMemory(peakMemory),
    'in the kernel': ({ kernelShare }) => cells.share(kernelShare),
    rounds: ({ samples }) => cells.count(samples.length),
  });

export const recipesTable = (recipes: readonly RecipeResult[]): Table =>
  tableOf('Tried, in this order', withLabels(recipes), {
    recipe: ({ label }) => label,
    'peak memory': ({ peakMemory }) => cells.bytes(peakMemory),
    'speed-up': ({ speedup }) => cells.ratio(speedup),
    size: ({ size }) => cells.bytes(size),
    build: ({ buildSeconds }) => cells.seconds(buildSeconds),
    outcome: ({ outcome, reason }) =>
      reason && outcome !== 'lost' ? `${outcome}: ${reason}` : (reason ?? outcome),
  });

export function stagesTable({ stages }: Result): Table {
  const total = sum(stages, ({ seconds }) => seconds);
  return tableOf(`${duration(total)} in all`, stages, {
    stage: ({ name, reused }) => (reused ? `${name} (reused from the last run)` : name),
    time: ({ seconds }) => ({ value: seconds, text: duration(seconds), bar: seconds / (total || 1) }),
  });
}

export const languagesTable = ({ languages }: Result): Table =>
  tableOf('Languages', languages, {
    language: ({ language }) => language,
    toolchain: ({ toolchain }) => toolchain,
    files: ({ files }) => cells.count(fileCount(files)),
    'share of the profile': ({ share }) => cells.share(share),
    match: ({ match }) => cells.share(match),
  });

export const functionsTable = (title: string, functions: Result['hottest']): Table =>
  tableOf(title, functions, {
    function: (each) => each.function,
    file: ({ source, where }) => (where === undefined ? source : placeTitle(where)),
    'share of the time': ({ time }) => cells.share(time),
    'share of the profile': ({ share, where }) => cells.share(where === undefined ? share : undefined),
  });

export function filesTable({ units }: Result): Table {
  const order = Object.keys(FILE_STATUSES);
  const worstFirst = units.toSorted((a, b) => order.indexOf(a.profile) - order.indexOf(b.profile));
  return tableOf('Files', worstFirst, {
    file: ({ source }) => source,
    output: ({ output }) => output,
    profile: ({ profile }) => FILE_STATUSES[profile],
    match: ({ match }) => cells.share(match),
    why: ({ reason, causes }) => reason ?? causes?.join(', '),
  });
}

export const artifactsTable = (result: Result): Table =>
  tableOf(`In ${outFolderOf(result)}`, result.artifacts, {
    file: ({ path, link }) => (link === undefined ? path : `${path} -> ${link}`),
    size: ({ size }) => cells.bytes(size),
    'SHA-256': ({ sha256 }) => sha256,
  });
