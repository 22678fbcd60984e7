// GCC's .afdo files, as gcc/auto-profile.cc reads them. Each GCC reads one version only, so pgokit converts.
//
// Version 1 (up to GCC 11) gives the length of a string in words, and version 2 (GCC 12 to 15) in bytes. Version 3 adds
// a summary, the source file of each name, and the time of each function's first sample.
import { sum, unique } from '../../base/collections.js';
import {
  hottestLines,
  totalOfLines,
  withInlinedCopies,
  type LinePosition,
  type FunctionSamples,
} from './counts.js';

const MAGIC = 0x67636461;
const [SUMMARY, NAMES, FUNCTIONS, MODULES] = [0xa8000000, 0xaa000000, 0xac000000, 0xae000000];
const [NO_FILE, CALL_TARGETS, WORD] = [0xffffffff, 7, 2 ** 32];
/** In millionths of all counts. GCC looks up its threshold of hotness among these. */
const CUTOFFS = [1, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99, 99.9, 99.99, 99.999, 99.9999].map((percent) =>
  Math.round(percent * 10000),
);

/** A .gcda file has the same magic number, but other tags. */
export const isAfdo = (head: Buffer): boolean =>
  head.length >= 16 && head.readUInt32LE(0) === MAGIC && [SUMMARY, NAMES].includes(head.readUInt32LE(12));

export function parseAfdo(bytes: Buffer): FunctionSamples[] {
  let at = 12;
  const take = (length: number) => {
    if (at + length > bytes.length) throw new Error('it is truncated');
    return bytes.subarray(at, (at += length));
  };
  const word = () => take(4).readUInt32LE();
  const counter = () => word() + word() * WORD;
  function times<T>(count: number, read: () => T): T[] {
    const items = [];
    while (items.length < count) items.push(read());
    return items;
  }
  const section = (tag: number) => {
    if (word() !== tag) throw new Error('a section is missing');
    word();
  };

  const version = bytes.readUInt32LE(4);
  // Without --gcov_version, create_gcov writes version 1 under a number such as 0x3430372a.
  if (version > 3 && version < 0x30000000) throw new Error(`its version, ${version}, is unknown`);
  if (version === 3) {
    take(4 + 5 * 8);
    take(20 * counter());
  }
  section(NAMES);
  // create_gcov 0.19 counts words whatever version it states. Its first name is the empty one, padded with zeros.
  // Unpadded, that name is followed by the length of the next, or by the tag of the functions.
  const afterFirstName = bytes.toString('hex', at + 9, at + 13);
  const isPadded = version === 2 ? /^000000(?!ac)/.test(afterFirstName) : version !== 3;
  const text = () =>
    take(word() * (isPadded ? 4 : 1))
      .toString()
      .replace(/\0+$/, '');
  if (version === 3) times(word(), text);
  const names = times(word(), () => {
    const name = text();
    if (version === 3) word();
    return name;
  });
  const named = (index: number) => {
    if (names[index] === undefined) throw new Error('it refers to a name that it lacks');
    return names[index];
  };
  const position = (packed = word()) => ({ offset: packed >>> 16, discriminator: packed & 0xffff });

  function readFunction(entries: number): FunctionSamples {
    const [name, lineCount, callCount] = [named(word()), word(), word()];
    const lines = times(lineCount, () => {
      const [where, targetCount, count] = [position(), word(), counter()];
      const targets = times(targetCount, (): [string, number] => (word(), [named(counter()), counter()]));
      return { ...where, count, targets: targets.filter(([target]) => target) };
    });
    const sites = times(callCount, () => ({ ...position(), callee: readFunction(0) }));
    const inlined = sites.filter(({ callee }) => callee.name);
    const total = sum(lines, ({ count }) => count) + sum(inlined, ({ callee }) => callee.total);
    return { name, total, entries, lines, inlined };
  }
  section(FUNCTIONS);
  return times(word(), () => {
    const entries = counter();
    if (version === 3) counter();
    return readFunction(entries);
  }).filter(({ name }) => name);
}

/** GCC skips the lengths of sections, so they are written as zero. */
export function printAfdo(functions: readonly FunctionSamples[], version: number): Buffer {
  const parts: Buffer[] = [];
  const words = (...values: number[]) => parts.push(Buffer.from(Uint32Array.from(values).buffer));
  const counters = (...values: number[]) => words(...values.flatMap((value) => [value % WORD, value / WORD]));
  const text = (value: string) => {
    const unit = version === 1 ? 4 : 1;
    const length = Math.ceil((Buffer.byteLength(value) + 1) / unit);
    words(length);
    parts.push(Buffer.concat([Buffer.from(value)], length * unit));
  };

  const copies = withInlinedCopies(functions);
  const lines = copies.flatMap((fn) => fn.lines);
  words(MAGIC, version, 0);
  if (version === 3) {
    const hottest = hottestLines(functions);
    const mostEntries = functions.reduce((most, { entries }) => Math.max(most, entries), 0);
    words(SUMMARY);
    counters(totalOfLines(functions), hottest(0).least, mostEntries);
    counters(lines.length, functions.length, CUTOFFS.length);
    for (const cutoff of CUTOFFS) {
      const hot = hottest(cutoff / 1e6);
      words(cutoff);
      counters(hot.least, hot.lines);
    }
  }

  const indexesOf = (list: string[]) => new Map(unique(list).map((each, index) => [each, index]));
  const targets = lines.flatMap((line) => line.targets.map(([name]) => name));
  const names = indexesOf(['', ...copies.map(({ name }) => name), ...targets]);
  words(NAMES, 0);
  if (version === 3) words(0);
  words(names.size);
  for (const name of names.keys()) {
    text(name);
    if (version === 3) words(NO_FILE);
  }

  const packed = ({ offset, discriminator }: LinePosition) => offset * 0x10000 + (discriminator & 0xffff);
  function writeFunction(fn: FunctionSamples): void {
    words(names.get(fn.name) ?? 0, fn.lines.length, fn.inlined.length);
    for (const line of fn.lines) {
      words(packed(line), line.targets.length);
      counters(line.count);
      for (const [name, calls] of line.targets) {
        words(CALL_TARGETS);
        counters(names.get(name) ?? 0, calls);
      }
    }
    for (const site of fn.inlined) {
      words(packed(site));
      writeFunction(site.callee);
    }
  }
  words(FUNCTIONS, 0, functions.length);
  for (const fn of functions) {
    counters(fn.entries, ...(version === 3 ? [0] : []));
    writeFunction(fn);
  }
  words(MODULES, 0, 0);
  return Buffer.concat(parts);
}
