// Reads and writes the counter files (.gcda) of GCC 11 and later, as gcc/gcov-io.h describes them.
import type { ValueSite } from '../counts.js';
import { GCOV_KIND, type GcovCounters, type GcovFunction, type GcovUnit } from './counts.js';

export type CountedFunction = Pick<GcovFunction, 'ident' | 'lineChecksum' | 'cfgChecksum' | 'counters'>;

export interface CounterFile extends Pick<GcovUnit, 'version' | 'bigEndian' | 'runs' | 'sumMax'> {
  functions: CountedFunction[];
}

const MAGIC = 0x67636461;
const TAG = { function: 0x01000000, firstCounters: 0x01a10000, summary: 0xa1000000 };
/** The number of counter kinds that fit in a tag. */
const KINDS = 48;
const WORD = 2 ** 32;
const MOST_COUNTERS = 1 << 24;

/** GCC 12's version word begins with `B2`. It added a word to the header, and gives lengths in bytes. */
const isFrom12 = (version: string) => version >= 'B2';

class GcdaReader {
  readonly bigEndian: boolean;
  readonly version: string;
  at = 0;

  constructor(private readonly bytes: Buffer) {
    this.bigEndian = bytes.length >= 4 && bytes.readUInt32BE(0) === MAGIC;
    if (this.word() !== MAGIC) throw new Error("it is not one of GCC's profile files");
    const version = Buffer.alloc(4);
    version.writeUInt32BE(this.word());
    this.version = version.toString('latin1');
    this.skip(isFrom12(this.version) ? 8 : 4);
  }

  get left(): number {
    return this.bytes.length - this.at;
  }

  skip(length: number): number {
    if (length > this.left) throw new Error('it is truncated');
    this.at += length;
    return this.at - length;
  }

  word(): number {
    const at = this.skip(4);
    return this.bigEndian ? this.bytes.readUInt32BE(at) : this.bytes.readUInt32LE(at);
  }

  /** In bytes. A negative length means that the counters are all zero and were omitted. */
  length(): number {
    return (this.word() | 0) * (isFrom12(this.version) ? 1 : 4);
  }

  count(): number {
    return this.word() + (this.word() | 0) * WORD;
  }

  value(): string {
    return String(BigInt(this.word()) + (BigInt(this.word()) << 32n));
  }
}

export function parseCounterFile(bytes: Buffer): CounterFile {
  const reader = new GcdaReader(bytes);
  const file: CounterFile = {
    version: reader.version,
    bigEndian: reader.bigEndian,
    runs: 0,
    sumMax: 0,
    functions: [],
  };
  for (let tag = reader.word(); tag !== 0; tag = reader.word()) {
    const length = reader.length();
    const end = reader.at + Math.max(0, length);
    const kind = (tag - TAG.firstCounters) / 2 ** 17;
    if (tag === TAG.summary) [file.runs, file.sumMax] = [reader.word(), reader.word()];
    else if (tag === TAG.function) {
      // An empty record is an inline function for which the linker kept another object's copy.
      if (length === 0) continue;
      file.functions.push({
        ident: reader.word(),
        lineChecksum: reader.word(),
        cfgChecksum: reader.word(),
        counters: [],
      });
    } else if (Number.isInteger(kind) && kind >= 0 && kind < KINDS && Math.abs(length) <= MOST_COUNTERS * 8) {
      file.functions.at(-1)?.counters.push(readCounters(reader, kind, length));
    } else throw new Error('it has a record of an unknown kind');
    if (reader.at !== end) throw new Error('it has a record of the wrong length');
  }
  return file;
}

function readCounters(reader: GcdaReader, kind: number, length: number): GcovCounters {
  if (kind === GCOV_KIND.topValues || kind === GCOV_KIND.indirectCalls) {
    const sites: ValueSite[] = Array.from({ length: Math.max(0, -length) / 16 }, () => ({
      total: 0,
      seen: [],
    }));
    for (const end = reader.at + length; reader.at < end;) {
      const [total, size] = [reader.count(), reader.count()];
      if (size < 0 || size * 16 > reader.left) throw new Error('it is truncated');
      sites.push({
        total,
        seen: Array.from({ length: size }, () => [reader.value(), Math.max(0, reader.count())]),
      });
    }
    return { kind, sites };
  }
  if (kind > GCOV_KIND.firstCallOrder)
    return {
      kind,
      words: Array.from({ length: Math.abs(length) / 8 }, () => (length < 0 ? '0' : reader.value())),
    };
  // GCC derives an alignment from the lowest set bit. Alignment beyond 16 bytes is chance, and would vary between runs.
  const readAddressBits = () => {
    const bits = BigInt(reader.value());
    return bits === 0n ? 0 : Number(bits & 15n) | 16;
  };
  const read =
    length < 0
      ? () => 0
      : kind === GCOV_KIND.addressBits
        ? readAddressBits
        : () => Math.max(0, reader.count());
  return { kind, counts: Array.from({ length: Math.abs(length) / 8 }, read) };
}

export function printCounterFile(file: CounterFile): Buffer {
  const from12 = isFrom12(file.version);
  const words = [MAGIC, Buffer.from(file.version, 'latin1').readUInt32BE(), 0, ...(from12 ? [0] : [])];
  const record = (tag: number, body: readonly number[]) => {
    words.push(tag, body.length * (from12 ? 4 : 1));
    for (const word of body) words.push(word);
  };
  const counter = (value: number | string) => {
    const bits = BigInt.asUintN(64, BigInt(value));
    return [Number(bits & 0xffffffffn), Number(bits >> 32n)];
  };
  record(
    TAG.summary,
    [file.runs, file.sumMax].map((value) => Math.min(Math.round(value), WORD - 1)),
  );
  for (const { ident, lineChecksum, cfgChecksum, counters } of file.functions) {
    record(TAG.function, [ident, lineChecksum, cfgChecksum]);
    for (const block of counters) {
      const values =
        'counts' in block
          ? block.counts
          : 'words' in block
            ? block.words
            : block.sites.flatMap(({ total = 0, seen }) => [total, seen.length, ...seen.flat()]);
      record(TAG.firstCounters + block.kind * 2 ** 17, values.flatMap(counter));
    }
  }
  const bytes = Buffer.alloc(words.length * 4 + 4);
  words.forEach((word, index) =>
    file.bigEndian ? bytes.writeUInt32BE(word, index * 4) : bytes.writeUInt32LE(word, index * 4),
  );
  return bytes;
}
