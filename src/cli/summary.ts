// The summaries that commands print on stdout. Scripts may search for the prefixes `match:`, `time:`, `speed-up:`,
// `verified:` and `delivered:`, so those must not change.
import { join as joinWords } from 'shlex';
import { groupBy, sum } from '../base/collections.js';
import { needsAction } from '../base/diagnostic.js';
import { describeBytes, duration, percent, plural, ratioWithInterval } from '../base/wording.js';
import type { Checkup } from '../commands/doctor.js';
import type { Explanation } from '../commands/explain.js';
import { outFolderOf, type Result } from '../commands/result.js';
import type { Tuning } from '../commands/tune.js';
import { recipesTable } from '../report/result-tables.js';
import { tableOf } from '../report/table.js';
import { describeWinner, FILE_STATUSES, fileCount } from '../report/verdict.js';
import { LANGUAGES } from '../toolchains/family.js';
import type { Measurement } from '../workload/measure/measurement.js';
import {
  describeMemory,
  describeRole,
  describeValues,
  describeSpeedup,
} from '../workload/measure/wording.js';
import { describePlaces } from '../workload/sampling/advice.js';
import { indent, printable, type Style } from './style.js';
import { aligned, andMore, shortened, tableLines } from './tables.js';

const LISTED_ARTIFACTS = 8;
const NOTABLE_KERNEL_SHARE = 0.1;
const NOTABLE_UNPLACED_SHARE = 0.01;

function describeFiles(files: Result['languages'][number]['files']): string {
  const parts = Object.entries(files).map(
    ([status, count]) => `${count} ${FILE_STATUSES[status as keyof typeof files]}`,
  );
  return `${plural(fileCount(files), 'file')} (${parts.join(', ')})`;
}

export function summarizeMatch({ match, languages, diagnostics }: Result): string[] {
  if (match === null) return [];
  const rows = languages.map(({ language, toolchain, files, share, match }) => [
    language === 'other' ? language : LANGUAGES[language],
    toolchain,
    describeFiles(files),
    match === null ? '' : `holds ${percent(share)} of the counts, match ${percent(match)}`,
  ]);
  const unplaced = 1 - sum(languages, ({ share }) => share);
  const isPartial = diagnostics.some(({ id }) => id === 'escaped-code' || id === 'match-partial');
  return [
    `match: ${percent(match)} of the profile was used by the optimized build${isPartial ? ', counting only the code that pgokit saw compiled' : ''}`,
    ...aligned(rows).map((row) => indent(row)),
    ...(unplaced >= NOTABLE_UNPLACED_SHARE && unplaced < 1
      ? [indent(`the other ${percent(unplaced)} of the counts fit no function in these files`)]
      : []),
  ];
}

const firstLine = (name: string) => printable(shortened(name.split('\n', 1).join(''), 60));

/** A heading for each workload, and a row for each quantity measured on it. */
function summarizeMeasurements(measurements: readonly Measurement[]): string[] {
  return [...groupBy(measurements, ({ workload }) => workload)].flatMap(([workload, all]) => {
    const [{ samples, peakMemory, kernelShare = 0 }] = all as [Measurement];
    const memory = peakMemory ? `, peak memory ${describeMemory(peakMemory)}` : '';
    const kernel =
      kernelShare >= NOTABLE_KERNEL_SHARE
        ? `, ${Math.round(100 * kernelShare)}% of the CPU time in the kernel`
        : '';
    const rows = all.map((each) => [
      each.benchmark === undefined ? '' : firstLine(each.benchmark),
      measurements.length > 1 ? ratioWithInterval(each) : '',
      describeValues(each),
      describeRole(each),
    ]);
    const heading = `${firstLine(workload)}: baseline -> optimized over ${plural(samples.length, 'round')}${memory}${kernel}`;
    const isUsed = (_: string, column: number) => rows.some((row) => row[column] !== '');
    return [heading, ...aligned(rows.map((row) => row.filter(isUsed))).map((row) => indent(row))];
  });
}

export function summarizeRun(result: Result, style: Style): string[] {
  const { speedup, measurements, delivered, artifacts } = result;
  const lines = summarizeMatch(result);
  if (result.time) lines.push(`time: ${printable(describePlaces(result.time))}`);
  else if (result.unsampled) lines.push(`time: not sampled, because ${result.unsampled}`);
  if (speedup) {
    const verdict = style(
      ['bold', ({ faster: 'green', slower: 'red', unclear: 'yellow' } as const)[speedup.verdict]],
      speedup.verdict,
    );
    lines.push(`speed-up: ${describeSpeedup(speedup)}: ${verdict}`);
    lines.push(...summarizeMeasurements(measurements).map((line) => indent(line)));
  }
  lines.push(
    ...result.unmeasured.map((name) => `not measured: ${firstLine(name)}, for the reason in its warning`),
  );
  if (delivered) {
    lines.push(
      `${result.verified ? 'verified' : style('yellow', 'not verified')}: ${printable(String(result.verification))}`,
    );
    const reason = delivered === 'baseline' ? ', because the optimized one is slower' : '';
    lines.push(`delivered: the ${delivered} build${speedup ? reason : ', not measured'}`);
    const largest = artifacts.toSorted((a, b) => b.size - a.size).slice(0, LISTED_ARTIFACTS);
    const rows = largest.map(({ path, size, link }) => [
      `  ${outFolderOf(result)}/${path}`,
      link === undefined ? describeBytes(size) : `-> ${printable(link)}`,
    ]);
    lines.push(...aligned(rows));
    lines.push(...andMore(artifacts.length, LISTED_ARTIFACTS));
  } else if (result.exitStatus !== 2) {
    lines.push(
      `delivered: nothing${result.earlierDelivery ? `. The files in ${outFolderOf(result)} are from an earlier run.` : ''}`,
    );
  }
  if (result.reuse?.reused || result.reuse?.keptCounts) {
    const { reused, compiles, savedSeconds, keptCounts } = result.reuse;
    const counts = keptCounts
      ? ", and the last training's counts, which differ slightly from the new ones"
      : '';
    lines.push(
      `reused: ${reused} of ${plural(compiles, 'compile')}, which saved ${duration(savedSeconds)} of CPU time${counts}`,
    );
  }
  const hidden = result.diagnostics.filter((diagnostic) => !needsAction(diagnostic)).length;
  const notes = hidden > 0 ? ` (has ${plural(hidden, 'note')} for your information)` : '';
  if (result.stages.length > 0) lines.push(`report: .pgokit/report.html${notes}`);
  return lines;
}

export function summarizeTuning(result: Result & Partial<Tuning>, style: Style): string[] {
  const { recipe, recipes = [] } = result;
  const fastestFirst = recipes.toSorted((a, b) => (b.speedup?.ratio ?? 0) - (a.speedup?.ratio ?? 0));
  const lines = recipes.length > 0 ? [...tableLines(recipesTable(fastestFirst), style), ''] : [];
  if (recipe) lines.push(`winner: ${style('bold', describeWinner(recipe))}`);
  return [...lines, ...summarizeRun(result, style)];
}

export const summarizeInstrumented = ({ units }: Result): string[] =>
  [...groupBy(units, ({ profile, toolchain }) => `${profile}: ${toolchain}`)].map(
    ([label, group]) => `${label}, ${plural(group.length, 'file')}`,
  );

export function summarizeWorkloads({ workloads }: Result): string[] {
  const rows = workloads.map(({ name, counts, weight }) => [
    `  ${name}`,
    `${counts.toLocaleString('en')} counts`,
    weight === undefined ? '' : `weight ${weight}`,
  ]);
  return rows.length > 0
    ? [`the profile holds ${plural(rows.length, 'workload')}`, ...aligned(rows.slice(-LISTED_ARTIFACTS))]
    : [];
}

export function summarizeCheckups({ checkups = [] }: { checkups?: Checkup[] }, style: Style): string[] {
  const table = tableOf('Compilers', checkups, {
    PGO: ({ works }) => (works ? 'ok' : 'no'),
    compiler: ({ compiler }) => compiler,
    target: ({ target }) => target,
    path: ({ path }) => path,
    'profile format': ({ format }) => format,
    'merge tool': ({ merger }) => merger,
  });
  return tableLines(table, style);
}

export function summarizeExplanation({ explanation }: { explanation?: Explanation }, style: Style): string[] {
  if (!explanation) return [];
  const { source, compiles, units } = explanation;
  const builds = compiles.flatMap(({ build, compiler, output, given, changes, skip, reused, notReused }) => [
    '',
    `${style('bold', build)}: ${printable(`${compiler} -> ${output}`)}`,
    printable(`  from the build: ${joinWords(given)}`),
    ...changes.map(
      ({ action, flags, by, why }) =>
        printable(`  ${action} by ${by}: ${flags.join(' ')}`) + style('dim', printable(`  (${why})`)),
    ),
    ...(skip ? [printable(`  not profiled: ${skip}`)] : []),
    ...(reused
      ? ['  taken from the cache']
      : notReused
        ? [printable(`  compiled, because ${notReused}`)]
        : []),
  ]);
  const outcomes = units.map(({ output, profile, match, causes }) =>
    printable(
      `${output}: ${FILE_STATUSES[profile]}${match === undefined ? '' : `, match ${percent(match)}`}${causes ? `, because of ${causes.join(', ')}` : ''}`,
    ),
  );
  return [style('bold', printable(source)), ...builds, ...(outcomes.length > 0 ? ['', ...outcomes] : [])];
}
