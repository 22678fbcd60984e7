// Finds the functions of an x86-64 ELF file by address, with the names under which they are called.
//
// A stripped library names only what it exports, and much of its time is in code that an exported symbol merely leads to:
// `memcmp` is a resolver that returns the address of `__memcmp_avx2_movbe`, and `strtod` jumps to an internal function.
// Such code is found by those instructions, and gets the names of the symbols that lead to it.
import { groupBy, remember } from '../base/collections.js';
import { CallFrames, rangeAt, type CodeRange } from './call-frames.js';
import {
  DT,
  dynamicTags,
  elfSections,
  elfSegments,
  elfSymbols,
  PT_LOAD,
  SHT_DYNSYM,
  SHT_SYMTAB,
  STT_FUNC,
  STT_GNU_IFUNC,
  type ElfHeader,
} from './elf.js';
import { readExtent, textAt, type Extent, type Section } from './extents.js';

export interface FunctionRange extends CodeRange {
  /** Its aliases, in no order. */
  names: string[];
}

/** Since Go 1.18 and 1.20. */
const GO_TABLE_MAGICS = [0xfffffff0, 0xfffffff1];

export class FunctionNames {
  readonly functions: FunctionRange[];
  readonly soname: string | undefined;
  private readonly sections: Section[];
  private readonly segments;
  private readonly resolvers: FunctionRange[];
  private callFrames: CallFrames | undefined;
  /** By the start of a function: the names of the resolvers that may choose it, and of the functions that jump to it. */
  private variants: Map<number, string[]> | undefined;
  private jumpTargets: Map<number, string[]> | undefined;

  /** With `exportedOnly`, a library has the same names whether or not it is stripped. */
  constructor(
    whole: Extent,
    header: ElfHeader,
    private readonly exportedOnly: boolean,
  ) {
    this.sections = elfSections(whole);
    const segments = elfSegments(whole, header);
    this.segments = segments.filter(({ type }) => type === PT_LOAD);
    const [dynamic, full] = [SHT_DYNSYM, SHT_SYMTAB].map((type) =>
      this.sections.find((each) => each.type === type),
    );
    const stringsOf = (table?: Section) => bytesOf(this.sections[table?.link ?? -1]);
    const table = exportedOnly ? dynamic : (full ?? dynamic);
    const [symbols, strings] = [elfSymbols(bytesOf(table), header), stringsOf(table)];
    const functionsOf = (wanted: number) =>
      [
        ...groupBy(
          symbols.filter(({ type, isDefined, size }) => type === wanted && isDefined && size > 0),
          ({ value }) => value,
        ),
      ].map(([start, aliases]) => ({
        start,
        end: start + aliases[0].size,
        names: aliases.map(({ nameAt }) => textAt(strings, nameAt)),
      }));
    this.resolvers = functionsOf(STT_GNU_IFUNC);
    this.functions = [...functionsOf(STT_FUNC), ...(full ? [] : goFunctions(this.sections))];
    this.functions.sort((a, b) => a.start - b.start);
    const sonameAt = dynamicTags(segments, header).get(DT.SONAME)?.[0];
    this.soname = sonameAt === undefined ? undefined : textAt(stringsOf(dynamic), sonameAt) || undefined;
  }

  get frames(): CallFrames {
    return (this.callFrames ??= new CallFrames(this.sections.find(({ name }) => name === '.eh_frame')));
  }

  /** The address that the file's own tables use for the byte at this offset. */
  addressOf(fileOffset: number): number | undefined {
    const segment = this.segments.find(
      ({ offset, size }) => offset <= fileOffset && fileOffset < offset + size,
    );
    return segment && segment.address + fileOffset - segment.offset;
  }

  /** Empty for an internal function of a stripped file. */
  namesAt(address: number): string[] {
    const named = rangeAt(this.functions, address);
    const start = named?.start ?? this.frames.functionAt(address)?.start ?? NaN;
    this.variants ??= this.targetsOf(this.resolvers, loadsAddress);
    const names = this.variants.get(start) ?? named?.names ?? [];
    // A library also exports some of its internal functions, such as `__fmod_finite`, to which `fmod` jumps.
    if (names.length > 0 && !(this.exportedOnly && names.every((name) => name.startsWith('__'))))
      return names;
    return [...names, ...((this.jumpTargets ??= this.jumpsFrom(this.functions)).get(start) ?? [])];
  }

  /** The starts of the functions that these jump to, each with the names of those that do. */
  jumpsFrom(sources: readonly FunctionRange[]): Map<number, string[]> {
    return this.targetsOf(sources, jumps);
  }

  /** No instruction is decoded. Other bytes can look like one, but hardly with a target at the very start of a function. */
  private targetsOf(sources: readonly FunctionRange[], endsOpcode: (code: Buffer, at: number) => boolean) {
    const targets = new Map<number, string[]>();
    for (const section of sources.length > 0 ? this.sections.filter(({ name }) => name === '.text') : []) {
      const [code, base] = [readExtent(section), section.address];
      for (const { start, end, names } of sources)
        for (let at = Math.max(start - base, 0); at + 5 <= Math.min(end - base, code.length); at++) {
          if (!endsOpcode(code, at)) continue;
          const target = base + at + 5 + code.readInt32LE(at + 1);
          if (target !== start && target >= base && this.frames.functionAt(target)?.start === target)
            remember(targets, target, () => []).push(...names);
        }
    }
    return targets;
  }
}

/** `lea REG, [rip + DISTANCE]` */
const loadsAddress = (code: Buffer, at: number) => code[at - 1] === 0x8d && ((code[at] ?? 0) & 0xc7) === 5;

/** `jmp` or a conditional jump, with a distance of 32 bits. */
const jumps = (code: Buffer, at: number) =>
  code[at] === 0xe9 || (code[at - 1] === 0x0f && ((code[at] ?? 0) & 0xf0) === 0x80);

const bytesOf = (section: Section | undefined) => (section ? readExtent(section) : Buffer.alloc(0));

/** Go's runtime has a table of functions that stripping leaves. Its layout is `pcHeader` in Go's runtime/symtab.go. */
function goFunctions(sections: readonly Section[]): FunctionRange[] {
  const table = bytesOf(sections.find(({ name }) => name.endsWith('.gopclntab')));
  const text = sections.find(({ name }) => name === '.text');
  const number = (at: number) => (at + 4 <= table.length ? table.readUInt32LE(at) : 0);
  if (!text || !GO_TABLE_MAGICS.includes(number(0))) return [];
  const [count, names, rows] = [Math.min(number(8), table.length / 8), number(32), number(64)];
  // Newer versions leave the start out. It is that of the section, unless C code has been linked in front.
  const base = number(24) || (text.size - number(rows + 8 * count) < 64 ? text.address : undefined);
  if (base === undefined) return [];
  return Array.from({ length: count }, (_, index) => ({
    start: base + number(rows + 8 * index),
    end: base + number(rows + 8 * index + 8),
    names: [textAt(table, names + number(rows + number(rows + 8 * index + 4) + 4))],
  }));
}
