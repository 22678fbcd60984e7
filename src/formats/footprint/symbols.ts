// The symbol tables and dynamic relocations of an ELF file.
import { unique } from '../../base/collections.js';
import { elfSymbols, SHT_DYNSYM, SHT_SYMTAB, STT_FUNC } from '../../binary/elf.js';
import { numberReader, readExtent, textAt, type Section } from '../../binary/extents.js';
import { readImage, type Image } from '../../binary/images.js';

export interface ElfSymbol {
  name: string;
  address: number;
  size: number;
  isFunction: boolean;
}

const SHT_RELA = 4;

function readTable(image: Image, table: Section): ElfSymbol[] {
  const strings = image.sections[table.link ?? 0];
  const names = strings ? readExtent(strings) : Buffer.alloc(0);
  return elfSymbols(readExtent(table), image).map(({ nameAt, value, size, type, isDefined }) => ({
    name: textAt(names, nameAt),
    address: isDefined ? value : 0,
    size,
    isFunction: isDefined && type === STT_FUNC,
  }));
}

/** Undefined for a stripped file, and for PE, whose symbols are in its PDB. */
export function symbolsOf(image: Image): ElfSymbol[] | undefined {
  const table = image.sections.find(({ type }) => type === SHT_SYMTAB);
  return table && readTable(image, table);
}

export function functionSymbols(file: string): string[] {
  const image = readImage(file);
  return unique(
    ((image && symbolsOf(image)) ?? []).flatMap(({ name, isFunction }) => (isFunction && name) || []),
  );
}

export function exportedFunctions(image: Image): ElfSymbol[] {
  const table = image.sections.find(({ type }) => type === SHT_DYNSYM);
  return table ? readTable(image, table).filter(({ isFunction }) => isFunction) : [];
}

/** The pointers that the dynamic loader will write, and where. The file itself may have zeros there. */
export function* relocatedPointers(image: Image): Generator<{ at: number; target: number }> {
  const read = numberReader(image);
  const { wordSize, sections } = image;
  for (const section of sections.filter(({ type, isLoaded }) => type === SHT_RELA && isLoaded)) {
    const table = section.link ? sections[section.link] : undefined;
    const [rows, symbols] = [readExtent(section), table ? readTable(image, table) : []];
    for (let at = 0; at + 3 * wordSize <= rows.length; at += 3 * wordSize) {
      const symbol = Math.floor(read(rows, at + wordSize, wordSize) / (wordSize === 8 ? 2 ** 32 : 2 ** 8));
      const target = (symbols[symbol]?.address ?? 0) + read(rows, at + 2 * wordSize, wordSize);
      yield { at: read(rows, at, wordSize), target };
    }
  }
}
