// The headers and sections of COFF, the object format of Windows.
import { readExtent, rowsOf, textAt, type Extent } from './extents.js';

export const COFF_MACHINES: Record<number, 'x86' | 'x86_64' | 'aarch64'> = {
  0x14c: 'x86',
  0x8664: 'x86_64',
  0xaa64: 'aarch64',
};
const HEADER_BYTES = 56;
export const SECTION_ROW_BYTES = 40;

/** /bigobj objects and the short members of import libraries both begin with 0 and 0xffff, and then a version. */
function headerOf(
  object: Extent,
): { arch: string; isImport?: true; table: number; sections: number } | undefined {
  const head = object.size > 0 ? readExtent(object, 0, HEADER_BYTES) : Buffer.alloc(0);
  if (head.length < 20) return undefined;
  if (head.readUInt32LE(0) !== 0xffff0000) {
    const arch = COFF_MACHINES[head.readUInt16LE(0)];
    return arch && head.readUInt16LE(16) === 0
      ? { arch, table: 20, sections: head.readUInt16LE(2) }
      : undefined;
  }
  const arch = COFF_MACHINES[head.readUInt16LE(6)];
  if (!arch) return undefined;
  const version = head.readUInt16LE(4);
  if (version === 0) return { arch, isImport: true, table: 0, sections: 0 };
  const isBig = version >= 2 && head.length >= HEADER_BYTES;
  return { arch, table: HEADER_BYTES, sections: isBig ? head.readUInt32LE(44) : 0 };
}

/** Undefined for anything but a COFF object. */
export const coffArch = (object: Extent): string | undefined => headerOf(object)?.arch;

/** A name of more than eight characters is not looked up, and stays a slash and a string table offset. */
export function coffSections(object: Extent): Extent[] {
  const { table = 0, sections = 0 } = headerOf(object) ?? {};
  if (sections === 0) return [];
  return rowsOf(readExtent(object, table, sections * SECTION_ROW_BYTES), SECTION_ROW_BYTES).map((row) => ({
    file: object.file,
    name: textAt(row.subarray(0, 8), 0),
    offset: object.offset + row.readUInt32LE(20),
    size: row.readUInt32LE(16),
  }));
}

/** A member of an import library only points at code in a DLL. */
export const isImportStub = (object: Extent): boolean =>
  headerOf(object)?.isImport ?? coffSections(object).some(({ name }) => name.startsWith('.idata$'));

/** Makes an archive of one object, with a symbol index, so that a linker takes the object only if it needs `symbol`. */
export function archiveOf(object: Buffer, symbol: string): Buffer {
  const member = (name: string, content: Buffer) => {
    const fields = [name.padEnd(16), '0'.padEnd(12), '0'.padEnd(6), '0'.padEnd(6), '644'.padEnd(8)];
    const header = `${fields.join('')}${String(content.length).padEnd(10)}\`\n`;
    return Buffer.concat([Buffer.from(header), content, Buffer.from('\n'.repeat(content.length % 2))]);
  };
  const magic = Buffer.from('!<arch>\n');
  const index = Buffer.concat([Buffer.alloc(8), Buffer.from(`${symbol}\0`)]);
  index.writeUInt32BE(1, 0);
  index.writeUInt32BE(magic.length + member('/', index).length, 4);
  return Buffer.concat([magic, member('/', index), member('pgokit.obj/', object)]);
}
