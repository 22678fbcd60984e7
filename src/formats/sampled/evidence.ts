// Reads from a compiler's own reports which lines of which functions took their samples.
import { groupBy, remember, sum } from '../../base/collections.js';
import { parseRemark } from '../../toolchains/llvm/remark-text.js';
import { countsByName, positionKey, withInlinedCopies, type FunctionSamples } from './counts.js';

/** For each function that the compiler found in the profile, the `positionKey`s that it applied. */
export type AppliedLines = Map<string, Set<string>>;

const linesOfName = (applied: AppliedLines, name: string) => remember(applied, name, () => new Set<string>());

const [EXCUSED_LINES, LEAST_SHARE_OF_REST] = [3, 0.8];

/**
 * Whether a function's samples belong to its present code. In unchanged code a few lines take none, such as a lone jump.
 * In Lua's interpreter loop 98% of the samples apply, and once its lines have moved half of them still do, by chance.
 */
export function samplesFit(counts: ReadonlyMap<string, number>, applied: ReadonlySet<string>): boolean {
  // The prologue has the offset 0, and code of no line has an offset that wrapped around. Neither is expected to apply.
  const isInBody = (position: string) => parseInt(position) > 0 && parseInt(position) < 0x8000;
  const taken = sum(applied, (position) => counts.get(position) ?? 0);
  const missed = [...counts]
    .flatMap(([position, count]) => (isInBody(position) && !applied.has(position) ? count : []))
    .sort((a, b) => b - a);
  const shareBeside = (others: number[]) => taken / (taken + sum(others, Number));
  return shareBeside(missed) >= 0.5 && shareBeside(missed.slice(EXCUSED_LINES)) >= LEAST_SHARE_OF_REST;
}

/** GCC 16 drops the lines that match no statement, and then dumps what is left of each function's profile. */
export function linesInAfdoDump(dump: Iterable<string>): AppliedLines {
  const applied: AppliedLines = new Map();
  let open: string[] = [];
  for (const line of dump) {
    const heading = /^(\S+) total:\d+ head:/.exec(line)?.[1];
    const [, indent = '', position, callee] = /^((?: {2})+)([\d.]+): (?:(\S+) total:)?\d/.exec(line) ?? [];
    const owner = open[indent.length / 2 - 1];
    if (heading !== undefined) linesOfName(applied, (open = [heading])[0] ?? '');
    else if (position === undefined || owner === undefined) open = [];
    else if (callee === undefined) linesOfName(applied, owner).add(position);
    else open = [...open.slice(0, indent.length / 2), callee];
  }
  return applied;
}

/** Older versions say nothing of lines. Their symbol table shows which functions got a count from the profile. */
export function linesInSymbolTable(
  dump: Iterable<string>,
  functions: ReadonlyMap<string, FunctionSamples>,
): AppliedLines {
  const applied: AppliedLines = new Map();
  let current: FunctionSamples | undefined;
  for (const line of dump) {
    if (/^\S/.test(line)) current = functions.get(/^[^\s./]*/.exec(line)?.[0] ?? '');
    else if (current && /^ {2}Function flags: count:[1-9]\d* \(auto FDO/.test(line))
      for (const { name, lines } of withInlinedCopies([current]))
        for (const each of lines) linesOfName(applied, name).add(positionKey(each));
  }
  return applied;
}

/** LLVM's remark "Applied 534 samples from profile (offset: 4.2)". */
export interface SampleRemark {
  file: string;
  line: number;
  position: string;
  count: number;
  /** The function that was being compiled, into which this line may have been inlined. rustc does not name it. */
  host?: string;
}

function sampleRemark(message: string, where: Pick<SampleRemark, 'file' | 'line' | 'host'>): SampleRemark[] {
  const [, count, position] = /^Applied (\d+) samples from profile \(offset: ([\d.]+)\)/.exec(message) ?? [];
  return position === undefined ? [] : [{ ...where, position, count: Number(count) }];
}

export const remarksInYaml = (text: string): SampleRemark[] =>
  text
    .split(/^--- !/m)
    .map(parseRemark)
    .flatMap(({ file, line, function: host, args }) =>
      sampleRemark(args.map(([, value]) => value).join(''), { file, line, host }),
    );

/** rustc's remarks, as plain text or as JSON. Each has a line of its own, which may be followed by an empty one. */
const RUSTC_REMARK = /^.*?([^\s"]+):(\d+):\d+:? sample-profile-impl \(analysis\): (.*)\n(?:\r?\n)?/gm;

export const takeRustcRemarks = (stderr: string): { remarks: SampleRemark[]; rest: string } => ({
  remarks: [...stderr.matchAll(RUSTC_REMARK)].flatMap(([, file = '', line, message = '']) =>
    sampleRemark(message, { file, line: Number(line) }),
  ),
  rest: stderr.replace(RUSTC_REMARK, ''),
});

/**
 * A remark does not name the function that its line was written in. The remarks of one function have the same first line
 * in common, and their counts show which function of the profile that is.
 */
export function remarkMatcher(
  functions: readonly FunctionSamples[],
): (remarks: readonly SampleRemark[]) => AppliedLines {
  const copies = withInlinedCopies(functions);
  const inlined = new Set(copies.flatMap((fn) => fn.inlined.map(({ callee }) => callee.name)));
  const owners = new Map<string, Set<string>>();
  const register = (name: string, position: string, count: number) =>
    count > 0 && remember(owners, `${position} ${count}`, () => new Set()).add(name);
  for (const { name, lines } of copies)
    for (const line of lines) register(name, positionKey(line), line.count);
  // Where LLVM does not inline a copy again, it adds that copy's counts to the function's own.
  for (const [name, counts] of countsByName(functions))
    for (const [position, count] of counts) register(name, position, count);

  return (remarks) => {
    const applied: AppliedLines = new Map();
    // Offsets have 16 bits, and wrap around for a line before the function's first.
    const firstLine = ({ line, position }: SampleRemark) => (line - parseInt(position)) & 0xffff;
    for (const group of groupBy(remarks, (each) =>
      [each.host, each.file, firstLine(each)].join('\n'),
    ).values()) {
      const { host } = group[0];
      const votes = new Map<string, number>();
      for (const { position, count } of group)
        for (const name of owners.get(`${position} ${count}`) ?? [])
          if (host === undefined || name === host || inlined.has(name))
            votes.set(name, (votes.get(name) ?? 0) + 1);
      // Small counts coincide by chance, but the instances of a template may all be right.
      const most = [...votes.values()].reduce((a, b) => Math.max(a, b), 0);
      const names = [...votes].flatMap(([name, count]) => (count > most / 2 ? name : []));
      for (const name of names.length > 0 || host === undefined ? names : [host])
        for (const { position } of group) linesOfName(applied, name).add(position);
    }
    return applied;
  };
}
