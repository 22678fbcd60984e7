// The text form of LLVM's profiles, which every version of llvm-profdata reads and writes.
import type { ValueSite } from '../counts.js';
import type { LlvmCounts, LlvmFunction } from './counts.js';

export type Rename = (name: string) => string;

const INDIRECT_CALLS = '0';
/** Older versions know only call targets and copy sizes. */
const KNOWN_KINDS = [INDIRECT_CALLS, '1'];

/** `rename` is applied to functions' names, also where they are targets of calls. */
export function parseLlvmText(lines: Iterable<string>, rename: Rename): LlvmCounts {
  const profile: LlvmCounts = { header: [], functions: [] };
  let record: string[] = [];
  const endRecord = () => {
    if (record.length > 0) profile.functions.push(parseRecord(record, rename));
    record = [];
  };
  for (const line of lines) {
    if (line === '') endRecord();
    else if (line.startsWith(':') && record.length === 0 && profile.functions.length === 0)
      profile.header.push(line);
    else if (!line.startsWith('#')) record.push(line);
  }
  endRecord();
  return profile;
}

function parseRecord(lines: readonly string[], rename: Rename): LlvmFunction {
  let at = 0;
  const next = () => {
    const line = lines[at++];
    if (line === undefined) throw new Error(`the record of ${lines[0] ?? ''} is cut short`);
    return line;
  };
  const several = <T>(read: () => T): T[] =>
    Array.from({ length: Math.min(Number(next()), lines.length) }, read);
  const fn: LlvmFunction = { name: rename(next()), hash: next(), counts: several(() => Number(next())) };
  // Bitmaps for MC/DC coverage begin with `$`, and are of no use to the optimizer.
  if (lines[at]?.startsWith('$')) at += Number(lines[at]?.slice(1)) + 1;
  if (at >= lines.length) return fn;
  const kinds = several((): [string, ValueSite[]] => {
    const kind = next();
    const readValue = (): [string, number] => {
      const line = next();
      const value = line.slice(0, line.lastIndexOf(':'));
      return [kind === INDIRECT_CALLS ? rename(value) : value, Number(line.slice(value.length + 1))];
    };
    return [kind, several(() => ({ seen: several(readValue) }))];
  });
  return { ...fn, sites: Object.fromEntries(kinds.filter(([kind]) => KNOWN_KINDS.includes(kind))) };
}

/** Yields the text one record at a time. */
export function* printLlvmText({ header, functions }: LlvmCounts, rename: Rename): Generator<string> {
  yield header.map((line) => `${line}\n`).join('');
  for (const { name, hash, counts, sites = {} } of functions) {
    const kinds = Object.entries(sites).map(([kind, list]) => {
      const printValue = ([value, count]: [string, number]) =>
        `${kind === INDIRECT_CALLS ? rename(value) : value}:${BigInt(count)}`;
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
