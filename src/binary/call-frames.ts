// Reads `.eh_frame` of an x86-64 ELF file, which even a stripped library has. It gives the extent of every function, and
// for each instruction the place of the caller's frame. Only the rules that compilers use for ordinary frames are followed.
import { lastAtMost, remember } from '../base/collections.js';
import { readExtent, textAt, type Section } from './extents.js';

export interface CodeRange {
  start: number;
  end: number;
}

/** The frame address is the caller's stack pointer. The return address is in the 8 bytes below it. */
export interface FrameRule {
  base: 'sp' | 'fp' | 'other';
  offset: number;
  /** Where the caller's frame pointer is saved, relative to the frame address. */
  savedFp?: number;
}

/** DWARF's CIE: what the entries of many functions share. */
interface CommonEntry {
  codeFactor: number;
  dataFactor: number;
  pointerEncoding: number;
  hasAugmentation: boolean;
  instructions: EntryReader;
}

const [RBP, RSP] = [6, 7];
const baseOf = (register: number) => (register === RSP ? 'sp' : register === RBP ? 'fp' : 'other');

export class CallFrames {
  private readonly functions: (CodeRange & { common: CommonEntry; instructions: EntryReader })[] = [];

  /** A damaged section yields the functions before the damage. */
  constructor(section: Section | undefined) {
    const [bytes, address] = section ? [readExtent(section), section.address] : [Buffer.alloc(0), 0];
    const entryAt = (at: number) => new EntryReader(bytes, address, at + 4, at + 4 + bytes.readUInt32LE(at));
    const commons = new Map<number, CommonEntry>();
    unlessDamaged(() => {
      for (let entry = entryAt(0); entry.at < entry.end; entry = entryAt(entry.end)) {
        const distance = entry.unsigned(4);
        if (distance === 0) continue;
        const commonAt = entry.at - 4 - distance;
        const common = remember(commons, commonAt, () => readCommonEntry(entryAt(commonAt)));
        const start = entry.pointer(common.pointerEncoding);
        const end = start + entry.pointer(common.pointerEncoding & 0xf);
        if (common.hasAugmentation) entry.skipBlock();
        this.functions.push({ start, end, common, instructions: entry });
      }
    });
    this.functions.sort((a, b) => a.start - b.start);
  }

  functionAt(address: number): CodeRange | undefined {
    return rangeAt(this.functions, address);
  }

  ruleAt(address: number): FrameRule | undefined {
    const found = rangeAt(this.functions, address);
    if (!found) return undefined;
    const { common, start, instructions } = found;
    return unlessDamaged(() => {
      const initial = execute(common.instructions.copy(), common, { base: 'other', offset: 0 }, Infinity);
      return execute(instructions.copy(), common, initial, address - start);
    });
  }
}

/** `ranges` are sorted by their starts. */
export function rangeAt<T extends CodeRange>(ranges: readonly T[], address: number): T | undefined {
  const found = lastAtMost(ranges, ({ start }) => start, address);
  return found && address < found.end ? found : undefined;
}

function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (cause) {
    if (cause instanceof RangeError) return undefined;
    throw cause;
  }
}

function readCommonEntry(entry: EntryReader): CommonEntry {
  // The entry's id and its version come first.
  entry.at += 5;
  const augmentation = entry.text();
  const [codeFactor, dataFactor] = [entry.leb(), entry.leb(true)];
  // The register of the return address.
  entry.leb();
  const hasAugmentation = augmentation.startsWith('z');
  const data = entry.copy();
  let pointerEncoding = 0;
  for (const letter of hasAugmentation ? augmentation : '') {
    if (letter === 'z' || letter === 'L') data.leb();
    if (letter === 'P') data.pointer(data.unsigned(1));
    if (letter === 'R') pointerEncoding = data.unsigned(1);
  }
  if (hasAugmentation) entry.skipBlock();
  return { codeFactor, dataFactor, pointerEncoding, hasAugmentation, instructions: entry };
}

/** Runs the instructions that apply up to `distance` bytes into the function. The names are DWARF's, without `DW_CFA_`. */
function execute(
  code: EntryReader,
  { codeFactor, dataFactor }: CommonEntry,
  initial: FrameRule,
  distance: number,
) {
  let [rule, position] = [{ ...initial }, 0];
  const remembered: FrameRule[] = [];
  const save = (register: number, factored?: number) => {
    if (register === RBP) rule.savedFp = factored === undefined ? undefined : factored * dataFactor;
  };
  const operations: Record<number, (operand: number) => unknown> = {
    0x00: () => 'nop',
    0x40: /* advance_loc */ (delta) => (position += delta * codeFactor),
    0x02: /* advance_loc1 */ () => (position += code.unsigned(1) * codeFactor),
    0x03: /* advance_loc2 */ () => (position += code.unsigned(2) * codeFactor),
    0x04: /* advance_loc4 */ () => (position += code.unsigned(4) * codeFactor),
    0x80: /* offset */ (register) => save(register, code.leb()),
    0x05: /* offset_extended */ () => save(code.leb(), code.leb()),
    0x11: /* offset_extended_sf */ () => save(code.leb(), code.leb(true)),
    0xc0: /* restore */ (register) => save(register),
    0x06: /* restore_extended */ () => save(code.leb()),
    0x07: /* undefined */ () => save(code.leb()),
    0x08: /* same_value */ () => save(code.leb()),
    0x09: /* register */ () => [code.leb(), code.leb()],
    0x10: /* expression */ () => [code.leb(), code.skipBlock()],
    0x2e: /* GNU_args_size */ () => code.leb(),
    0x0a: /* remember_state */ () => remembered.push({ ...rule }),
    0x0b: /* restore_state */ () => (rule = remembered.pop() ?? rule),
    0x0c: /* def_cfa */ () => Object.assign(rule, { base: baseOf(code.leb()), offset: code.leb() }),
    0x0d: /* def_cfa_register */ () => (rule.base = baseOf(code.leb())),
    0x0e: /* def_cfa_offset */ () => (rule.offset = code.leb()),
    // Linkers write one for the PLT, and this is its value at the jump of each stub.
    0x0f: /* def_cfa_expression */ () => [code.skipBlock(), Object.assign(rule, { base: 'sp', offset: 8 })],
  };
  while (code.at < code.end && position <= distance) {
    const opcode = code.unsigned(1);
    const operation = operations[opcode & 0xc0 || opcode];
    if (!operation) throw new RangeError('unknown instruction');
    operation(opcode & 0x3f);
  }
  return rule;
}

class EntryReader {
  constructor(
    private readonly bytes: Buffer,
    /** The address of the first byte. */
    private readonly address: number,
    public at: number,
    readonly end: number,
  ) {}

  copy(): EntryReader {
    return new EntryReader(this.bytes, this.address, this.at, this.end);
  }

  unsigned(size: number): number {
    return this.bytes.readUIntLE((this.at += size) - size, size);
  }

  leb(isSigned = false): number {
    const byte = this.unsigned(1);
    if (byte >= 0x80) return byte - 0x80 + 0x80 * this.leb(isSigned);
    return isSigned && byte >= 0x40 ? byte - 0x80 : byte;
  }

  /** Returns the position after it. */
  skipBlock(): number {
    const length = this.leb();
    return (this.at += length);
  }

  text(): string {
    const text = textAt(this.bytes, this.at);
    this.at += text.length + 1;
    return text;
  }

  /** The encoding is a `DW_EH_PE_` value. Of 8 bytes, the low 6 hold any address of a program. */
  pointer(encoding: number): number {
    const [from, size] = [this.at, (encoding & 7) === 3 ? 4 : 8];
    this.at += size;
    return this.bytes.readIntLE(from, Math.min(size, 6)) + (encoding & 0x10 ? this.address + from : 0);
  }
}
