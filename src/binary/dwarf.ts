// Reads which `.dwo` files a binary refers to. With `-gsplit-dwarf`, each compile leaves a skeleton unit in `.debug_info`,
// whose only entry names the `.dwo` file and the folder of the compile. Nothing else of DWARF is read.
import zlib from 'node:zlib';
import { objectsIn } from './binaries.js';
import { elfHeader, elfSections, elfSymbols, type ElfHeader } from './elf.js';
import { numberReader, readExtent, rowsOf, textAt, type Extent, type Section } from './extents.js';

export interface SplitUnit {
  folder: string;
  name: string;
}

const [AT_COMP_DIR, AT_STR_OFFSETS_BASE, AT_DWO_NAME, AT_GNU_DWO_NAME] = [0x1b, 0x72, 0x76, 0x2130];
const [ADDRESS, STRING, LINE_STRP, IMPLICIT_CONST, UT_SKELETON] = [0x01, 0x08, 0x1f, 0x21, 4];
const STRX_FORMS = [0x1a, 0x25, 0x26, 0x27, 0x28];
/** More than a unit's first entry, its table of abbreviations or a path takes. */
const WINDOW_BYTES = 1 << 16;

/** The forms that a skeleton unit may use, by how their values are stored. */
const FIXED_FORMS = [
  { bytes: 0, forms: [0x19, IMPLICIT_CONST] },
  { bytes: 1, forms: [0x0b, 0x0c, 0x25, 0x29] },
  { bytes: 2, forms: [0x05, 0x26, 0x2a] },
  { bytes: 3, forms: [0x27, 0x2b] },
  { bytes: 4, forms: [0x06, 0x28, 0x2c] },
  { bytes: 8, forms: [0x07] },
];
const LEB_FORMS = [0x0d, 0x0f, 0x1a, 0x1b, 0x23];
const OFFSET_FORMS = [0x0e, 0x17, LINE_STRP];

/** Takes a linked file or an archive. Undefined if its debug info is damaged, or in a form that is not known here. */
export function splitUnitsIn(file: string): SplitUnit[] | undefined {
  try {
    return objectsIn(file).flatMap(skeletonsIn);
  } catch (cause) {
    if (cause instanceof RangeError || (cause as NodeJS.ErrnoException).code?.startsWith('Z'))
      return undefined;
    throw cause;
  }
}

function skeletonsIn(object: Extent): SplitUnit[] {
  const [header, sections] = [elfHeader(object), elfSections(object)];
  if (!header || !sections.some(({ name }) => name === '.debug_addr')) return [];
  const open = (name: string) => openSection(sections, header, `.debug_${name}`);
  const [info, abbrev, offsets] = [open('info'), open('abbrev'), open('str_offsets')];
  const [strings, lineStrings] = [open('str'), open('line_str')];
  const units: SplitUnit[] = [];
  for (let start = 0; start < info.size;) {
    const unit = info.cursor(start);
    const short = unit.number(4);
    const offsetSize = short === 0xffffffff ? 8 : 4;
    start += offsetSize === 8 ? 12 + unit.number(8) : 4 + short;
    const isVersion5 = unit.number(2) >= 5;
    if (isVersion5 && unit.number(1) !== UT_SKELETON) continue;
    // DWARF 5 has the address size first and then an 8-byte id. Older versions have the address size last.
    let addressSize = isVersion5 ? unit.number(1) : 0;
    const abbrevAt = unit.number(offsetSize);
    if (isVersion5) unit.number(8);
    else addressSize = unit.number(1);
    const forms = attributesOf(abbrev.cursor(abbrevAt), unit.leb());
    const nameAttribute = isVersion5 ? AT_DWO_NAME : AT_GNU_DWO_NAME;
    if (!forms.has(nameAttribute)) continue;
    const values = new Map(
      [...forms].map(([key, form]) => [key, readValue(unit, form, addressSize, offsetSize)]),
    );
    const text = (attribute: number) => {
      const [form = STRING, value = ''] = [forms.get(attribute), values.get(attribute)];
      if (typeof value === 'string') return value;
      if (!STRX_FORMS.includes(form))
        return (form === LINE_STRP ? lineStrings : strings).cursor(value).text();
      const row = Number(values.get(AT_STR_OFFSETS_BASE)) + value * offsetSize;
      return strings.cursor(offsets.cursor(row).number(offsetSize)).text();
    };
    units.push({ folder: text(AT_COMP_DIR), name: text(nameAttribute) });
  }
  return units;
}

type Cursor = ReturnType<ReturnType<typeof openSection>['cursor']>;

function readValue(unit: Cursor, form: number, addressSize: number, offsetSize: number): number | string {
  if (form === STRING) return unit.text();
  if (form === ADDRESS) return unit.number(addressSize);
  if (LEB_FORMS.includes(form)) return unit.leb();
  if (OFFSET_FORMS.includes(form)) return unit.number(offsetSize);
  const fixed = FIXED_FORMS.find(({ forms }) => forms.includes(form));
  if (!fixed) throw new RangeError('unknown form');
  return unit.number(fixed.bytes);
}

/** The form of each attribute of the abbreviation with this code. */
function attributesOf(table: Cursor, wanted: number): Map<number, number> {
  for (let code = table.leb(); code !== 0; code = table.leb()) {
    // The tag, and whether there are children.
    table.leb();
    table.number(1);
    const forms = new Map<number, number>();
    for (;;) {
      const [attribute, form] = [table.leb(), table.leb()];
      if (attribute === 0) break;
      forms.set(attribute, form);
      if (form === IMPLICIT_CONST) table.leb();
    }
    if (code === wanted) return forms;
  }
  throw new RangeError('unknown abbreviation');
}

/** Reads a section a piece at a time, since it may have gigabytes. A missing section reads as empty. */
function openSection(sections: readonly Section[], header: ElfHeader, name: string) {
  const read = numberReader(header);
  const find = (wanted: string) => sections.findLast((each) => each.name === wanted);
  const [section, none] = [find(name), Buffer.alloc(0)];
  const inflated = section?.isCompressed ? decompress(readExtent(section), header) : undefined;
  const relocated = relocationsOf(find(`.rela${name}`), sections, header);
  const cursor = (start: number) => {
    const bytes = inflated?.subarray(start) ?? (section ? readExtent(section, start, WINDOW_BYTES) : none);
    let at = 0;
    const number = (size: number) => {
      const value = size === 0 ? 0 : (relocated.get(start + at) ?? read(bytes, at, size));
      at += size;
      return value;
    };
    const leb = (): number => {
      const byte = number(1);
      return byte < 0x80 ? byte : byte - 0x80 + 0x80 * leb();
    };
    const text = () => {
      const from = at;
      while (number(1) !== 0);
      return textAt(bytes, from);
    };
    return { number, leb, text };
  };
  return { size: inflated?.length ?? section?.size ?? 0, cursor };
}

function decompress(bytes: Buffer, header: ElfHeader): Buffer {
  // Node has Zstandard from 22.15 on.
  const { zstdDecompressSync } = zlib as { zstdDecompressSync?: (bytes: Buffer) => Buffer };
  const method = [undefined, zlib.inflateSync, zstdDecompressSync][numberReader(header)(bytes, 0, 4)];
  if (!method) throw new RangeError('unknown compression');
  return method(bytes.subarray(3 * header.wordSize));
}

/** In an object file, offsets into other sections are relocations. Gives their values by the place that they patch. */
function relocationsOf(table: Section | undefined, sections: readonly Section[], header: ElfHeader) {
  const symbolTable = sections[table?.link ?? -1];
  if (!table || !symbolTable) return new Map<number, number>();
  const [read, { wordSize }] = [numberReader(header), header];
  const symbols = elfSymbols(readExtent(symbolTable), header);
  return new Map(
    rowsOf(readExtent(table), 3 * wordSize).map((row) => {
      const word = (index: number) => read(row, index * wordSize, wordSize);
      const symbol = symbols[Math.floor(word(1) / (wordSize === 8 ? 2 ** 32 : 2 ** 8))];
      return [word(0), (symbol?.value ?? 0) + word(2)];
    }),
  );
}
