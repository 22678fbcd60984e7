// The text format of LLVM's profiles, which every version of llvm-profdata reads and writes.
import type { ValueSite } from '../counts.js';
import type { LlvmCounts, LlvmFunction } from './schema.js';

export type Rename = (name: string) => string;

const [INDIRECT_CALLS, VTABLES] = ['0', '2'];
const TRACES = ':temporal_prof_traces';

/** Values of the other kinds are numbers. */
const hasNames = (kind: string) => kind === INDIRECT_CALLS || kind === VTABLES;

export const hasVtables = ({ functions }: LlvmCounts): boolean =>
  functions.some(({ sites }) => sites?.[VTABLES]);

/** Drops what an older llvm-profdata cannot read: traces came with LLVM 17, and vtable values with 19. */
export function forVersion(counts: LlvmCounts, version: number): LlvmCounts {
  const withoutVtables = ({ sites, ...fn }: LlvmFunction): LlvmFunction =>
    sites
      ? { ...fn, sites: Object.fromEntries(Object.entries(sites).filter(([kind]) => kind !== VTABLES)) }
      : fn;
  return {
    ...counts,
    ...(version < 17 && { traces: undefined }),
    ...(version < 19 && { functions: counts.functions.map(withoutVtables) }),
  };
}

/** `rename` is applied to function names, including the targets of indirect calls. */
export function parseLlvmText(lines: Iterable<string>, rename: Rename): LlvmCounts {
  const profile: LlvmCounts = { header: [], functions: [] };
  let record: string[] = [];
  const endRecord = () => {
    if (record[0] === TRACES) profile.traces = parseTraces(record, rename);
    else if (record.length > 0) profile.functions.push(parseRecord(record, rename));
    record = [];
  };
  for (const line of lines) {
    if (line === '') endRecord();
    else if (line.startsWith(':') && line !== TRACES && record.length === 0 && profile.functions.length === 0)
      profile.header.push(line);
    else if (!line.startsWith('#')) record.push(line);
  }
  endRecord();
  return profile;
}

/** The record has the number of traces, the number seen, and then a weight and a line of names for each trace. */
function parseTraces(lines: readonly string[], rename: Rename): LlvmCounts['traces'] {
  const pairs = lines.slice(3);
  return pairs.flatMap((names, at) =>
    at % 2 === 1 ? { weight: Number(pairs[at - 1]), names: rename(names) } : [],
  );
}

function parseRecord(lines: readonly string[], rename: Rename): LlvmFunction {
  let at = 0;
  const next = () => {
    const line = lines[at++];
    if (line === undefined) throw new Error(`the record of ${lines[0] ?? ''} is truncated`);
    return line;
  };
  const several = <T>(read: () => T): T[] =>
    Array.from({ length: Math.min(Number(next()), lines.length) }, read);
  const fn: LlvmFunction = { name: rename(next()), hash: next(), counts: several(() => Number(next())) };
  // Skip MC/DC bitmaps, which begin with `$`. The optimizer does not use them.
  if (lines[at]?.startsWith('$')) at += Number(lines[at]?.slice(1)) + 1;
  if (at >= lines.length) return fn;
  const kinds = several((): [string, ValueSite[]] => {
    const kind = next();
    const readValue = (): [string, number] => {
      const line = next();
      const value = line.slice(0, line.lastIndexOf(':'));
      return [hasNames(kind) ? rename(value) : value, Number(line.slice(value.length + 1))];
    };
    return [kind, several(() => ({ seen: several(readValue) }))];
  });
  return { ...fn, sites: Object.fromEntries(kinds) };
}

/** Yields the text one record at a time. */
export function* printLlvmText({ header, functions, traces }: LlvmCounts, rename: Rename): Generator<string> {
  yield header.map((line) => `${line}\n`).join('');
  if (traces?.length) {
    const lines = traces.flatMap(({ weight, names }) => [BigInt(weight), rename(names)]);
    yield `${[TRACES, traces.length, traces.length, ...lines].join('\n')}\n\n`;
  }
  for (const { name, hash, counts, sites = {} } of functions) {
    const kinds = Object.entries(sites).map(([kind, list]) => {
      const printValue = ([value, count]: [string, number]) =>
        `${hasNames(kind) ? rename(value) : value}:${BigInt(count)}`;
      return [kind, list.length, list.map(({ seen }) => [seen.length, seen.map(printValue)])];
    });
    const lines = [
      rename(name),
      hash,
      counts.length,
      counts.map(BigInt),
      kinds.length > 0 ? [kinds.length, kinds] : [],
    ];
    yield `${lines.flat(6).join('\n')}\n\n`;
  }
}

export const isIrProfile = ({ header }: LlvmCounts): boolean =>
  header.some((line) => /^:(cs)?ir$/i.test(line));
