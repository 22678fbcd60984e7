// Sums the figures of one build or two, side by side.
import picomatch from 'picomatch';
import { byCodePoint, remember, sum } from '../../base/collections.js';
import type { Miss } from '../../toolchains/reports/misses.js';
import type { BuildStats, UnitStats } from './findings.js';

export interface LabelledStats {
  label: string;
  stats: BuildStats;
}

export interface Filter {
  /** Globs, or parts of a name. Case does not matter. */
  pass?: readonly string[];
  /** Globs of paths from the root. One with no slash matches a base name, and a folder matches all within it. */
  file?: readonly string[];
}

export const MEASURES = ['counters', 'remarks', 'timings'] as const;
type Measure = (typeof MEASURES)[number];

export interface StatsRow {
  pass: string;
  /** Empty for a timing. */
  name: string;
  /** One for each side. */
  values: number[];
}

export interface Comparison extends Record<Measure, StatsRow[]> {
  sides: { label: string; files: number; cpuSeconds: number }[];
  /** The missed optimizations of the last side, hottest first. */
  misses: Miss[];
}

const PASSES_OF_MISSES = { 'not-inlined': ['inline'], 'not-vectorized': ['loop-vectorize', 'vect'] };

function matchers({ pass = [], file = [] }: Filter) {
  const passGlob = picomatch(
    pass.map((glob) => (glob.includes('*') ? glob : `*${glob}*`)),
    { nocase: true, bash: true },
  );
  const fileGlobs = file
    .map((glob) => glob.replace(/^\.\/|\/$/g, ''))
    .flatMap((glob) => [glob, `${glob}/**`, ...(glob.includes('/') ? [] : [`**/${glob}`])]);
  const fileGlob = picomatch(fileGlobs.filter(Boolean), { dot: true });
  const passes = new Map<string, boolean>();
  return {
    isPass: (name: string) =>
      pass.length === 0 || remember(passes, name, () => pass.includes(name) || passGlob(name)),
    isFile: (name: string) => file.length === 0 || file.includes(name) || fileGlob(name),
  };
}

function* figuresOf(
  unit: UnitStats,
  measure: Measure,
): Generator<[pass: string, name: string, value: number]> {
  if (measure === 'timings') {
    for (const [pass, seconds] of Object.entries(unit.timings)) yield [pass, '', seconds];
    return;
  }
  for (const [pass, names] of Object.entries(unit[measure]))
    for (const [name, amount] of Object.entries(names)) yield [pass, name, amount];
}

/** Counts are sorted by how much they changed, and times by their size. */
function rowsOf(
  units: readonly UnitStats[][],
  measure: Measure,
  isPass: (name: string) => boolean,
): StatsRow[] {
  const rows = new Map<string, StatsRow>();
  for (const [side, ofSide] of units.entries()) {
    for (const unit of ofSide) {
      for (const [pass, name, value] of figuresOf(unit, measure)) {
        if (!isPass(pass)) continue;
        const { values } = remember(rows, `${pass}\n${name}`, () => ({
          pass,
          name,
          values: units.map(() => 0),
        }));
        values[side] = Math.round(((values[side] ?? 0) + value) * 1e6) / 1e6;
      }
    }
  }
  const size = ({ values }: StatsRow) => Math.max(...values);
  const change = (row: StatsRow) => (measure === 'timings' ? 0 : size(row) - Math.min(...row.values));
  return [...rows.values()].sort(
    (a, b) => change(b) - change(a) || size(b) - size(a) || byCodePoint(a.pass + a.name, b.pass + b.name),
  );
}

export function compare(sides: readonly LabelledStats[], filter: Filter = {}): Comparison {
  const { isPass, isFile } = matchers(filter);
  const units = sides.map(({ stats }) => stats.units.filter(({ file }) => isFile(file)));
  return {
    sides: sides.map(({ label }, index) => ({
      label,
      files: units[index]?.length ?? 0,
      cpuSeconds: sum(units[index] ?? [], ({ cpuSeconds }) => cpuSeconds),
    })),
    counters: rowsOf(units, 'counters', isPass),
    remarks: rowsOf(units, 'remarks', isPass),
    timings: rowsOf(units, 'timings', isPass),
    misses: (sides.at(-1)?.stats.misses ?? []).filter(
      ({ kind, file, unit }) => PASSES_OF_MISSES[kind].some(isPass) && (isFile(file) || isFile(unit)),
    ),
  };
}

/** The same rows, for each file by itself. */
export function* compareByFile(
  sides: readonly LabelledStats[],
  filter: Filter,
): Generator<StatsRow & { measure: Measure; file: string }> {
  const { isPass, isFile } = matchers(filter);
  const files = new Map<string, UnitStats[][]>();
  for (const [side, { stats }] of sides.entries()) {
    for (const unit of stats.units.filter(({ file }) => isFile(file)))
      remember(files, unit.file, () => sides.map(() => []))[side]?.push(unit);
  }
  for (const measure of MEASURES)
    for (const [file, units] of files)
      for (const row of rowsOf(units, measure, isPass)) yield { ...row, measure, file };
}
