// What an ELF file needs from the system that it runs on, what it exports, and how it is hardened. Linked files are read
// through their program headers, as the loader reads them. Checks rest on these answers, so a file that cannot be read
// completely is an error, and never an empty answer.
import { Failure } from '../base/diagnostic.js';
import { isFile } from '../system/files.js';
import { isLinked } from './binaries.js';
import {
  DT,
  dynamicTags,
  elfHeader,
  elfSections,
  elfSegments,
  elfSymbols,
  ET_DYN,
  PT_INTERP,
  PT_LOAD,
  PT_NOTE,
  SHT_DYNSYM,
  SHT_SYMTAB,
  type ElfHeader,
  type ElfSegment,
} from './elf.js';
import { numberReader, readExtent, textAt, wholeFile, type Extent } from './extents.js';

/** What the loader needs in order to find a file's libraries. */
export interface Dependencies {
  libraries: string[];
  /** DT_RUNPATH, or DT_RPATH if there is none. */
  runPaths: string[];
  /** True for DT_RUNPATH, which comes after LD_LIBRARY_PATH and applies only to direct dependencies. */
  hasRunpath: boolean;
  interpreter: string | undefined;
}

export interface Linkage extends Dependencies {
  /** The symbol versions that it requires, such as `GLIBC_2.34`. */
  versions: string[];
  /** The size of each exported symbol that has no version. */
  exports: Map<string, number>;
  versionedExports: Set<string>;
  /** Each undefined symbol, and whether it asks for a version. */
  imports: Map<string, boolean>;
  /** Its startup code is glibc's, which leaves an ABI note in every program. */
  usesGlibc: boolean;
  /** Besides the one of each that the compiler's start files bring. */
  hasConstructors: boolean;
  hasDestructors: boolean;
  hardening: Record<
    'pie' | 'noExecStack' | 'relro' | 'bindNow' | 'branchProtection' | 'shadowStack',
    boolean
  >;
}

const [PT_GNU_STACK, PT_GNU_RELRO] = [0x6474e551, 0x6474e552];
const [DF_BIND_NOW, DF_1_NOW, VER_FLG_WEAK, NT_GNU_ABI_TAG, NT_GNU_PROPERTY_TYPE_0] = [8, 1, 2, 1, 5];
/** By machine: the GNU property whose bit 0 is IBT or BTI. On x86, bit 1 is SHSTK. */
const [X86_FEATURES, AARCH64_FEATURES] = [0xc0000002, 0xc0000000];
const FEATURE_PROPERTY: Record<number, number> = { 3: X86_FEATURES, 62: X86_FEATURES, 183: AARCH64_FEATURES };
const LONGEST_STRING = 1 << 17;

export const isElfImage = (file: string): boolean =>
  isLinked(file) && elfHeader(wholeFile(file)) !== undefined;

export const dependenciesOf = (file: string): Dependencies =>
  parsing(file, file, (elf) => elf.dependencies());

/** Also takes an object file. `label` names the file in an error. */
export const linkageOf = (file: string, label = file): Linkage =>
  parsing(file, label, (elf) => elf.linkage());

/** A read past the end of a table throws a RangeError. */
function parsing<T>(file: string, label: string, parse: (elf: LinkageReader) => T): T {
  const header = isFile(file) ? elfHeader(wholeFile(file)) : undefined;
  try {
    if (header) return parse(new LinkageReader(wholeFile(file), header));
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
  }
  throw new Failure(
    'binary-unreadable',
    `${label} is not a complete ELF file, so pgokit cannot check its libraries and its hardening.`,
    'Look for a build step that truncates or overwrites it.',
  );
}

class LinkageReader {
  private readonly read;
  private readonly segments: ElfSegment[];
  private readonly tags: Map<number, number[]>;

  constructor(
    private readonly whole: Extent,
    private readonly header: ElfHeader,
  ) {
    this.read = numberReader(header);
    this.segments = elfSegments(whole, header);
    const isCut = this.segments.some(({ offset, size }) => size > 0 && offset + size > whole.size);
    if (isCut || this.segments.length < header.segmentTable.rows) throw new RangeError('truncated');
    this.tags = dynamicTags(this.segments, header);
  }

  dependencies(): Dependencies {
    const strings = (tag: number) =>
      (this.tags.get(tag) ?? []).map((at) => textAt(this.table(DT.STRTAB, LONGEST_STRING, at), 0));
    const hasRunpath = this.tags.has(DT.RUNPATH);
    const interpreter = this.segment(PT_INTERP);
    return {
      libraries: strings(DT.NEEDED),
      runPaths: strings(hasRunpath ? DT.RUNPATH : DT.RPATH).flatMap((list) => list.split(':')),
      hasRunpath,
      interpreter: interpreter && textAt(readExtent(interpreter), 0),
    };
  }

  linkage(): Linkage {
    const [table, names] = this.symbolTable();
    const symbols = elfSymbols(table, this.header);
    const versionIndexes = this.table(DT.VERSYM, 2 * symbols.length);
    const [exports, imports] = [new Map<string, number>(), new Map<string, boolean>()];
    const versionedExports = new Set<string>();
    for (const [index, { nameAt, size, isPublic, isDefined }] of symbols.entries()) {
      if (!isPublic) continue;
      // The indexes 0 and 1 mean "no version". The top bit hides a version from the linker.
      const hasVersion = versionIndexes.length > 0 && (this.read(versionIndexes, 2 * index, 2) & 0x7fff) > 1;
      if (!isDefined) imports.set(textAt(names, nameAt), hasVersion);
      else if (hasVersion) versionedExports.add(textAt(names, nameAt));
      else exports.set(textAt(names, nameAt), size);
    }
    const notes = this.gnuNotes();
    const property = FEATURE_PROPERTY[this.header.machine];
    const features = this.property(notes.get(NT_GNU_PROPERTY_TYPE_0), property);
    return {
      ...this.dependencies(),
      versions: this.requiredVersions(names),
      exports,
      versionedExports,
      imports,
      usesGlibc: notes.has(NT_GNU_ABI_TAG),
      hasConstructors: this.value(DT.INIT_ARRAYSZ) > this.header.wordSize,
      hasDestructors: this.value(DT.FINI_ARRAYSZ) > this.header.wordSize,
      hardening: {
        pie: this.header.type === ET_DYN,
        noExecStack: this.segment(PT_GNU_STACK)?.isExecutable === false,
        relro: this.segment(PT_GNU_RELRO) !== undefined,
        bindNow:
          this.tags.has(DT.BIND_NOW) ||
          ((this.value(DT.FLAGS) & DF_BIND_NOW) | (this.value(DT.FLAGS_1) & DF_1_NOW)) !== 0,
        branchProtection: (features & 1) !== 0,
        shadowStack: property === X86_FEATURES && (features & 2) !== 0,
      },
    };
  }

  private segment(type: number): ElfSegment | undefined {
    return this.segments.find((segment) => segment.type === type);
  }

  private value(tag: number): number {
    return this.tags.get(tag)?.[0] ?? 0;
  }

  /** Part of the table that a dynamic tag points to. Empty if the file has no such tag. */
  private table(tag: number, length: number, start = 0): Buffer {
    if (!this.tags.has(tag)) return Buffer.alloc(0);
    const at = this.value(tag) + start;
    const holder = this.segments.find(
      ({ type, address, size }) => type === PT_LOAD && at >= address && at < address + size,
    );
    if (!holder) throw new RangeError('address outside the file');
    return readExtent(holder, at - holder.address, length);
  }

  /** The dynamic symbols and their names, or for an object file all its symbols. */
  private symbolTable(): [table: Buffer, names: Buffer] {
    const sections = elfSections(this.whole);
    if (this.segments.length === 0) {
      const table = sections.find(({ type }) => type === SHT_SYMTAB);
      const names = sections[table?.link ?? -1];
      if (!table || !names) throw new RangeError('no symbol table');
      return [readExtent(table), readExtent(names)];
    }
    // No tag gives the table's size. Without section headers, it ends where the next table begins.
    const gaps = [DT.STRTAB, DT.VERSYM, DT.VERDEF, DT.VERNEED, DT.HASH, DT.GNU_HASH]
      .map((tag) => this.value(tag) - this.value(DT.SYMTAB))
      .filter((gap) => gap > 0);
    const size = sections.find(({ type }) => type === SHT_DYNSYM)?.size ?? Math.min(...gaps);
    return [this.table(DT.SYMTAB, size), this.table(DT.STRTAB, this.value(DT.STRSZ))];
  }

  /** A linked list with a row for each library, each of which heads a list of that library's versions. */
  private requiredVersions(names: Buffer): string[] {
    const [{ read }, table] = [this, this.table(DT.VERNEED, LONGEST_STRING)];
    const versions: string[] = [];
    const follow = (at: number, count: number, visit: (row: number) => void) => {
      for (let [row, left] = [at, Math.min(count, table.length)]; left > 0; left--) {
        visit(row);
        row += read(table, row + 12, 4) || table.length;
      }
    };
    follow(0, this.value(DT.VERNEEDNUM), (library) =>
      follow(library + read(table, library + 8, 4), read(table, library + 2, 2), (row) => {
        if (!(read(table, row + 4, 2) & VER_FLG_WEAK)) versions.push(textAt(names, read(table, row + 8, 4)));
      }),
    );
    return versions;
  }

  /** The content of each note whose owner is GNU, by its type. */
  private gnuNotes(): Map<number, Buffer> {
    const notes = new Map<number, Buffer>();
    for (const segment of this.segments.filter(({ type }) => type === PT_NOTE)) {
      // Notes are padded to 4 bytes whatever the alignment of the segment, since mold puts them all into one. The
      // property note, which is aligned to 8, has a size that needs no padding.
      const bytes = readExtent(segment);
      for (let at = 0; at + 12 <= bytes.length;) {
        const start = roundUp(at + 12 + this.read(bytes, at, 4), 4);
        const end = start + this.read(bytes, at + 4, 4);
        if (textAt(bytes, at + 12) === 'GNU')
          notes.set(this.read(bytes, at + 8, 4), bytes.subarray(start, end));
        at = roundUp(end, 4);
      }
    }
    return notes;
  }

  private property(note: Buffer = Buffer.alloc(0), type: number | undefined): number {
    for (
      let at = 0;
      at + 12 <= note.length;
      at += 8 + roundUp(this.read(note, at + 4, 4), this.header.wordSize)
    )
      if (this.read(note, at, 4) === type) return this.read(note, at + 8, 4);
    return 0;
  }
}

const roundUp = (value: number, step: number) => Math.ceil(value / step) * step;
