// Compares text files of any size in bounded memory, by sieving out the lines that all runs have in common.
import { remember } from '../../base/collections.js';
import { statOf } from '../../system/files.js';
import type { Pace } from '../../system/pace.js';
import type { Agreement, Allowances, Finding, Line } from './finding.js';
import { linesOf } from './lines.js';
import { parseRow, type Row } from './row.js';
import { compareLines } from './text.js';

export interface MemoryLimits {
  /** How much of one run is held in memory. */
  lines: number;
  bytes: number;
  /** A power of two. */
  buckets: number;
}

const LIMITS: MemoryLimits = { lines: 20_000, bytes: 1 << 20, buckets: 1 << 20 };

/** The candidate's file comes last in all lists of this module. */
export async function compareTextFiles(
  files: readonly string[],
  allowances: Allowances,
  limits = LIMITS,
): Promise<Finding> {
  const { pace } = allowances;
  const compareAll = (runs: readonly Line[][]) =>
    compareLines({ baseline: runs.slice(0, -1), candidate: runs.at(-1) ?? [] }, allowances);
  const isSmall = files.every((file) => (statOf(file)?.size ?? 0) <= limits.bytes);
  const whole = isSmall ? await collect(files, () => true, limits, pace) : undefined;
  if (whole) return compareAll(whole);

  const exact = await new Sieve(files, ({ text }) => text, limits.buckets, pace).fill();
  const odd = await collect(files, (line) => !exact.isCommon(line), limits, pace);
  if (odd) {
    const finding = compareAll(odd);
    return finding.kind === 'agrees' ? exact.withOrder({ ...finding, hasResults: true }) : finding;
  }
  // Too many lines differ to hold them. Either the candidate is wrong all over, or a column varies in most lines.
  const parse = (line: Line) => parseRow(line, allowances.seconds);
  const mask = await columnMask(files.slice(0, -1), parse, exact, limits, pace);
  const masked = await new Sieve(files, mask, limits.buckets, pace).fill();
  if (masked.isUniform)
    return { kind: 'agrees', hasResults: await masked.hasResults(), ignored: ['varying'] };
  const rest = await collect(files, (line) => !masked.isCommon(line), limits, pace);
  const finding = rest ? compareAll(rest) : await masked.verdict();
  if (finding.kind !== 'agrees') return finding;
  const ignored = [...new Set([...finding.ignored, 'varying' as const])];
  return masked.withOrder({ ...finding, ignored, hasResults: await masked.hasResults() });
}

/** Undefined if a run has more such lines than may be held. */
async function collect(
  files: readonly string[],
  wanted: (line: Line) => boolean,
  limits: MemoryLimits,
  pace: Pace,
): Promise<Line[][] | undefined> {
  const runs: Line[][] = [];
  for (const file of files) {
    const lines: Line[] = [];
    let bytes = 0;
    for (const line of linesOf(file)) {
      if (pace.isDue()) await pace.rest();
      if (!wanted(line)) continue;
      // A slice of a string would keep its whole chunk in memory.
      lines.push({ ...line, text: Buffer.from(line.text, 'latin1').toString('latin1') });
      bytes += line.text.length;
      if (lines.length > limits.lines || bytes > limits.bytes) return undefined;
    }
    runs.push(lines);
  }
  return runs;
}

/** FNV-1a, with a last step that spreads its high bits. */
function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  return value ^ (value >>> 13);
}

/** Gives a line without its clock readings, and without the columns whose values differ between the baseline's runs. */
async function columnMask(
  baseline: readonly string[],
  parse: (line: Line) => Row,
  exact: Sieve,
  limits: MemoryLimits,
  pace: Pace,
): Promise<(line: Line) => string> {
  // Telling lines apart by their first word keeps one line with a time from masking a column of results.
  const kindOf = ({ outline, words: [first = ''] }: Row) =>
    hash(/\d/.test(first) ? outline : `${first} ${outline}`);
  const sums = new Map<number, { rows: number; columns: Int32Array[] }>();
  for (const [run, file] of baseline.entries()) {
    for (const line of linesOf(file)) {
      if (pace.isDue()) await pace.rest();
      if (exact.isSteady(line)) continue;
      const row = parse(line);
      if (sums.size >= limits.lines && !sums.has(kindOf(row))) continue;
      const kind = remember(sums, kindOf(row), () => ({
        rows: 0,
        columns: baseline.map(() => new Int32Array(row.words.length)),
      }));
      kind.rows++;
      const columns = kind.columns[run] as Int32Array;
      for (const [column, word] of row.words.entries()) columns[column] = (columns[column] ?? 0) + hash(word);
    }
  }
  // A few lines that vary can be held in memory, and be compared more exactly there.
  const varying = new Map(
    [...sums]
      .filter(([, { rows }]) => rows > (limits.lines / 100) * baseline.length)
      .map(([kind, { columns }]) => [
        kind,
        [...(columns[0] ?? [])].map((value, column) => columns.some((run) => run[column] !== value)),
      ]),
  );
  return (line) => {
    const row = parse(line);
    const varies = varying.get(kindOf(row));
    if (!varies && !row.values.includes(undefined)) return line.text;
    return `${row.outline}\n${row.values.map((value, column) => (varies?.[column] ? '' : value)).join(' ')}`;
  };
}

/** Sorts lines into buckets by their hash, and keeps only a sum for each bucket. */
class Sieve {
  private readonly sums: Int32Array[] = [];
  /** A hash of each run's lines in their order. */
  private readonly sequences = new Set<number>();

  constructor(
    private readonly files: readonly string[],
    private readonly keyOf: (line: Line) => string,
    private readonly buckets: number,
    private readonly pace: Pace,
  ) {}

  async fill(): Promise<this> {
    const { keyOf, buckets, pace } = this;
    for (const file of this.files) {
      const sums = new Int32Array(buckets);
      let sequence = 0;
      for (const line of linesOf(file)) {
        if (pace.isDue()) await pace.rest();
        const key = keyOf(line);
        const bucket = hash(key) & (buckets - 1);
        sums[bucket] = (sums[bucket] ?? 0) + (hash(key, 1) | 1);
        sequence = hash(key, sequence);
      }
      this.sequences.add(sequence);
      this.sums.push(sums);
    }
    return this;
  }

  /** All runs have the same lines in the same order, so there is no need to read them again. */
  get isUniform(): boolean {
    return this.sequences.size === 1;
  }

  private agree(line: Line, runs: number): boolean {
    const bucket = hash(this.keyOf(line)) & (this.buckets - 1);
    const first = this.sums[0]?.[bucket];
    return this.sums.every((sums, run) => run >= runs || sums[bucket] === first);
  }

  /** All runs have this line equally often. A line that shares its bucket with one that differs is not known to be. */
  isCommon(line: Line): boolean {
    return this.agree(line, this.files.length);
  }

  /** The same, for the baseline's runs alone. */
  isSteady(line: Line): boolean {
    return this.agree(line, this.files.length - 1);
  }

  private *commonLines(run: number): Generator<Line, undefined> {
    for (const line of linesOf(this.files.at(run) as string)) if (this.isCommon(line)) yield line;
  }

  private async first(run: number, wanted: (line: Line) => boolean): Promise<Line | undefined> {
    for (const line of linesOf(this.files.at(run) as string)) {
      if (this.pace.isDue()) await this.pace.rest();
      if (wanted(line)) return line;
    }
    return undefined;
  }

  async hasResults(): Promise<boolean> {
    const isResult = (line: Line) =>
      /\n.*\d|^[^\n]*\S[^\n]*\n?$/.test(this.keyOf(line)) && this.isCommon(line);
    return (await this.first(-1, isResult)) !== undefined;
  }

  /** A line that varies spoils a few buckets in each run. A candidate that spoils far more is wrong. */
  async verdict(): Promise<Finding> {
    const [first = [], ...others] = this.sums;
    let [varying, wrong] = [0, 0];
    for (const [bucket, value] of first.entries()) {
      const dissenter = others.findIndex((sums) => sums[bucket] !== value);
      if (dissenter === others.length - 1) wrong++;
      else if (dissenter >= 0) varying++;
    }
    if (wrong <= 2 * varying) return { kind: 'agrees', hasResults: false, ignored: ['varying'] };
    const isWrong = (line: Line) => this.isSteady(line) && !this.isCommon(line);
    return {
      kind: 'content',
      expected: await this.first(0, isWrong),
      actual: await this.first(-1, isWrong),
    };
  }

  /** The common lines must come in the baseline's order, if it has just one. */
  async withOrder(agreement: Agreement): Promise<Finding> {
    const [first, ...others] = this.files.map((_, run) => this.commonLines(run));
    let difference: Finding | undefined;
    for (const expected of first ?? []) {
      if (this.pace.isDue()) await this.pace.rest();
      const key = this.keyOf(expected);
      const lines = others.map((run) => run.next().value);
      const dissenter = lines.findIndex((line) => line === undefined || this.keyOf(line) !== key);
      if (dissenter === others.length - 1) difference ??= { kind: 'order', expected, actual: lines.at(-1) };
      else if (dissenter >= 0)
        return { ...agreement, ignored: [...new Set([...agreement.ignored, 'order' as const])] };
    }
    return difference ?? agreement;
  }
}
