// Finds the functions that the linker kept only because a profile record has their address.
import { numberReader, readExtent, type Section } from '../../binary/extents.js';
import type { Image } from '../../binary/images.js';
import { relocatedPointers } from './symbols.js';

const CHUNK_BYTES = 1 << 24;

const holds = ({ address, span }: Section, target: number) => target >= address && target < address + span;

/** Yields the section in overlapping chunks. A value of `width` bytes may be read at each offset below `end`. */
function* chunksOf(section: Section, width: number) {
  for (let start = 0; start < section.size; start += CHUNK_BYTES) {
    const bytes = readExtent(section, start, CHUNK_BYTES + width - 1);
    yield { bytes, address: section.address + start, end: bytes.length - width + 1 };
  }
}

const isArmBranch = (word: number) => (word & 0x7c000000) === 0x14000000;

const endsX86Opcode = (byte = 0) =>
  byte === 0xe8 || byte === 0xe9 || (byte & 0xf0) === 0x80 || (byte & 0xc7) === 0x05;

/** Calls `visit` with each address that a call, a jump or a PC-relative operand in this section may refer to. */
function scanCode({ arch }: Image, section: Section, visit: (target: number) => void): void {
  if (arch === 'aarch64') {
    for (const { bytes, address, end } of chunksOf(section, 4))
      for (let at = 0; at < end; at += 4) {
        const word = bytes.readInt32LE(at);
        if (isArmBranch(word)) visit(address + at + ((word << 6) >> 4));
      }
    return;
  }
  // x86 instructions vary in length, so try every offset. A false match with the start of a function is rare.
  for (const { bytes, address, end } of chunksOf(section, 5))
    for (let at = 0; at < end; at++)
      if (endsX86Opcode(bytes[at])) visit(address + at + 5 + bytes.readInt32LE(at + 1));
}

/** The code addresses that `records` contains and nothing else refers to. Undefined on unsupported architectures. */
export function heldOnlyByRecords(image: Image, records: Section): Set<number> | undefined {
  const { sections, wordSize, arch } = image;
  if (arch === 'other') return undefined;
  const read = numberReader(image);
  const code = sections.filter(({ isCode }) => isCode);
  const eachWord = (section: Section, visit: (word: number, address: number) => void) => {
    for (const { bytes, address, end } of chunksOf(section, wordSize))
      for (let at = 0; at < end; at += wordSize) visit(read(bytes, at, wordSize), address + at);
  };

  const held = new Set<number>();
  const hold = (target: number) => code.some((section) => holds(section, target)) && held.add(target);
  const release = (target: number) => held.delete(target);
  // In a PIE, addresses are small enough for a function hash to look like one, so read the relocations instead. That
  // does not work with packed relocations (RELR), which store the address in place.
  const SHT_RELR = 19;
  const hasAllInRelocations =
    image.isPositionIndependent && wordSize === 8 && !sections.some(({ type }) => type === SHT_RELR);
  if (!hasAllInRelocations) eachWord(records, hold);
  for (const { at, target } of relocatedPointers(image)) if (holds(records, at)) hold(target);
  if (held.size === 0) return held;

  image.entries.forEach(release);
  for (const { at, target } of relocatedPointers(image)) if (!holds(records, at)) release(target);
  const [SHT_PROGBITS, SHT_INIT_ARRAY] = [1, 14];
  for (const section of sections.filter(({ isLoaded }) => isLoaded)) {
    if (section.isCode) scanCode(image, section, release);
    else if (!hasAllInRelocations && [undefined, SHT_PROGBITS, SHT_INIT_ARRAY].includes(section.type))
      eachWord(section, (word, address) => holds(records, address) || release(word));
  }
  return held;
}
