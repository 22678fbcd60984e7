// Reads from LLVM's remarks which lines took their samples.
import { groupBy, remember } from '../../base/collections.js';
import { parseRemark } from '../../toolchains/llvm/remark-text.js';
import { countsByName, positionKey, withInlinedCopies, type FunctionSamples } from './counts.js';
import { linesOfName, type AppliedLines } from './evidence.js';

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

/** One of LLVM's remarks on a call that it found among the profile's inlined calls. */
interface CallRemark extends Pick<SampleRemark, 'file' | 'line' | 'host'> {
  callee: string;
}

export function remarksInYaml(text: string): { remarks: SampleRemark[]; calls: CallRemark[] } {
  const all = text.split(/^--- !/m).map(parseRemark);
  return {
    remarks: all.flatMap(({ file, line, function: host, args }) =>
      sampleRemark(args.map(([, value]) => value).join(''), { file, line, host }),
    ),
    calls: all.flatMap(({ file, line, function: host, args }) =>
      args.flatMap(([key, callee]) => (key === 'Callee' ? { file, line, host, callee } : [])),
    ),
  };
}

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
 *
 * LLVM gives no samples to an inlined call or to a branch, which is all that `while (less(a, b))` has. Such a line counts
 * as applied if its call was found there.
 */
export function remarkMatcher(
  functions: readonly FunctionSamples[],
): (remarks: readonly SampleRemark[], calls?: readonly CallRemark[]) => AppliedLines {
  const copies = withInlinedCopies(functions);
  const inlined = new Set(copies.flatMap((fn) => fn.inlined.map(({ callee }) => callee.name)));
  const callsByName = linesWithCalls(copies);
  const owners = new Map<string, Set<string>>();
  const register = (name: string, position: string, count: number) =>
    count > 0 && remember(owners, `${position} ${count}`, () => new Set()).add(name);
  for (const { name, lines } of copies)
    for (const line of lines) register(name, positionKey(line), line.count);
  // Where LLVM does not inline a copy again, it adds that copy's counts to the function's own.
  for (const [name, counts] of countsByName(functions))
    for (const [position, count] of counts) register(name, position, count);

  return (remarks, calls = []) => {
    const foundCalls = new Set(
      calls.map(({ host, file, line, callee }) => [host, file, line, callee].join('\n')),
    );
    const applied: AppliedLines = new Map();
    // Offsets have 16 bits, and wrap around for a line before the function's first.
    const firstLine = ({ line, position }: SampleRemark) => (line - parseInt(position)) & 0xffff;
    for (const group of groupBy(remarks, (each) =>
      [each.host, each.file, firstLine(each)].join('\n'),
    ).values()) {
      const { host, file } = group[0];
      const votes = new Map<string, number>();
      for (const { position, count } of group)
        for (const name of owners.get(`${position} ${count}`) ?? [])
          if (host === undefined || name === host || inlined.has(name))
            votes.set(name, (votes.get(name) ?? 0) + 1);
      // Small counts coincide by chance, but the instances of a template may all be right.
      const most = [...votes.values()].reduce((a, b) => Math.max(a, b), 0);
      const names = [...votes].flatMap(([name, count]) => (count > most / 2 ? name : []));
      for (const name of names.length > 0 || host === undefined ? names : [host]) {
        const lines = linesOfName(applied, name);
        for (const { position } of group) lines.add(position);
        for (const { position, callee } of callsByName.get(name)?.values() ?? []) {
          const line = firstLine(group[0]) + parseInt(position);
          if (foundCalls.has([host, file, line, callee].join('\n'))) lines.add(position);
        }
      }
    }
    return applied;
  };
}

/** For each function, its sampled lines on which a call was inlined, each with that callee and only once. */
function linesWithCalls(copies: readonly FunctionSamples[]) {
  const byName = new Map<string, Map<string, { position: string; callee: string }>>();
  for (const { name, lines, inlined } of copies) {
    const byOffset = groupBy(lines, ({ offset }) => offset);
    for (const { offset, callee } of inlined)
      for (const position of byOffset.get(offset)?.map(positionKey) ?? [])
        remember(byName, name, () => new Map()).set(`${position} ${callee.name}`, {
          position,
          callee: callee.name,
        });
  }
  return byName;
}
