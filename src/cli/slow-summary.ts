import { duration, percent, plural } from '../base/wording.js';
import type { Result } from '../commands/result.js';
import {
  describeChange,
  describeTime,
  type Outlier,
  type Share,
  type SlowFindings,
} from '../commands/slow/findings.js';
import { compileName, compilesTable } from '../report/insight-tables.js';
import { indent, printable, type Style } from './style.js';
import { aligned, titledTable } from './tables.js';

const [SLOWEST, LARGEST] = [5, 3];

const indented = (rows: string[][]) => aligned(rows).map((line) => indent(line));

export function summarizeSlow(
  { slow: findings, status }: Result & { slow?: SlowFindings },
  style: Style,
  { replay }: { replay: boolean },
): string[] {
  if (!findings) return [];
  const { compiles, totalSeconds, outliers, written } = findings;
  const largest = compiles
    .filter(({ peakBytes }) => peakBytes)
    .sort((a, b) => (b.peakBytes ?? 0) - (a.peakBytes ?? 0));
  return [
    `${plural(compiles.length, 'compile')}, ${duration(totalSeconds)} of CPU time`,
    ...titledTable(compilesTable('The slowest', compiles.slice(0, SLOWEST)), style),
    ...titledTable(compilesTable('The highest peak memory', largest.slice(0, LARGEST)), style),
    ...summarizeAgainst(findings),
    ...outliers.flatMap((outlier) => ['', ...summarizeOutlier(outlier, style)]),
    ...(outliers.length === 0 && replay && status === 'ok'
      ? ['', 'No file is unusually slow to compile.']
      : []),
    ...(written === undefined ? [] : ['', `Added to ${printable(written)}.`]),
  ];
}

function summarizeAgainst({ against, compiles }: SlowFindings): string[] {
  if (!against) return [];
  const rows = compiles.flatMap(({ earlier, ...now }) => {
    if (!earlier || !against.slower.includes(now.source)) return [];
    const causes = [
      ...(earlier.toolchain === now.toolchain ? [] : [`${earlier.toolchain} became ${now.toolchain}`]),
      ...(earlier.sourceChanged ? ['the source changed'] : []),
    ];
    const why = causes.join(', ') || 'same compiler and source: look at its headers, modules and flags';
    return [[compileName(now), `${duration(earlier.seconds)} -> ${describeTime(now)}`, why]];
  });
  return [
    '',
    `Compared with the saved result: ${duration(against.earlierSeconds)} -> ${duration(against.seconds)}. ${rows.length > 0 ? 'Slower:' : 'No file is clearly slower.'}`,
    ...indented(rows),
  ];
}

function summarizeOutlier(outlier: Outlier, style: Style): string[] {
  const { toolchain, build, passes, functions, trials, cure, heat } = outlier;
  const shares = (list: Share[]) =>
    list.map(({ name, share }) => `${name.slice(0, 100)} ${Math.round(share * 100)}%`).join(', ');
  const rows = [
    ['passes', shares(passes)],
    ['functions', shares(functions)],
    [
      'cure',
      cure
        ? `${describeChange(cure)}: ${describeTime(outlier)} -> ${duration(cure.seconds)}`
        : `none found in ${plural(trials.length, 'trial')}`,
    ],
    ['run time', cure ? describeHeat(heat) : ''],
  ];
  return [
    `${style('bold', printable(compileName(outlier)))}: ${describeTime(outlier)} with ${toolchain}${build === 'baseline' ? '' : `, in the ${build} build`}`,
    ...indented(rows.filter(([, text]) => text)),
    ...(cure ? ['', indent(printable(cure.override))] : []),
  ];
}

function describeHeat(heat: number | null): string {
  if (heat === null) return 'not known: no profile says how hot the file is';
  if (heat === 0) return 'the training never ran this file';
  return `${percent(heat)} of the training's counts are in this file${heat >= 0.01 ? ', so measure the cure with `pgokit run`' : ''}`;
}
