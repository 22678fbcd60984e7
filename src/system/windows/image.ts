// Assembles a Windows x64 executable from a listing of instructions, following Microsoft's "PE Format".

/**
 * A label, or an instruction in hexadecimal. A final `<name>` is the 32-bit relative offset of a label, of a piece of
 * data, or of the import address table's entry for that function of kernel32.
 */
export type AssemblyLine = { label: string } | string;

const PAGE = 0x1000;
const FILE_ALIGNMENT = 0x200;
const [CODE_ADDRESS, DATA_ADDRESS] = [PAGE, 2 * PAGE];
const IMPORT_DIRECTORY_BYTES = 40;

const roundUp = (size: number, step: number) => Math.ceil(size / step) * step;
const padded = (bytes: Buffer, step: number) => Buffer.concat([bytes], roundUp(bytes.length, step));

export function assemble(lines: readonly AssemblyLine[], data: Record<string, Buffer>): Buffer {
  const addresses = new Map<string, number>();
  const references: { name: string; end: number }[] = [];
  let hex = '';
  for (const line of lines) {
    if (typeof line !== 'string') addresses.set(line.label, CODE_ADDRESS + hex.length / 2);
    else {
      const [bytes = '', name] = line.replaceAll(' ', '').split(/[<>]/);
      hex += name === undefined ? bytes : `${bytes}00000000`;
      if (name !== undefined) references.push({ name, end: hex.length / 2 });
    }
  }
  const imports = new Set(
    references.map(({ name }) => name).filter((name) => !addresses.has(name) && !data[name]),
  );
  const section = dataSection([...imports], data, addresses);
  const code = Buffer.from(hex, 'hex');
  for (const { name, end } of references)
    code.writeInt32LE((addresses.get(name) ?? 0) - CODE_ADDRESS - end, end - 4);
  return Buffer.concat([headers(code, section), code, section].map((part) => padded(part, FILE_ALIGNMENT)));
}

/** The import directory, its tables, and then the program's own data. Fills in `addresses`. */
function dataSection(
  imports: readonly string[],
  data: Record<string, Buffer>,
  addresses: Map<string, number>,
) {
  const directory = Buffer.alloc(IMPORT_DIRECTORY_BYTES);
  const parts: Buffer[] = [directory];
  const place = (bytes: Buffer) => {
    const address = parts.reduce((end, part) => end + part.length, DATA_ADDRESS);
    parts.push(padded(bytes, 8));
    return address;
  };
  const table = Buffer.alloc(8 * (imports.length + 1));
  for (const [index, name] of imports.entries())
    table.writeUInt32LE(place(Buffer.from(`\0\0${name}\0`)), 8 * index);
  const [names, slots] = [place(table), place(table)];
  for (const [index, name] of imports.entries()) addresses.set(name, slots + 8 * index);
  directory.writeUInt32LE(names, 0);
  directory.writeUInt32LE(place(Buffer.from('KERNEL32.dll\0')), 12);
  directory.writeUInt32LE(slots, 16);
  for (const [name, bytes] of Object.entries(data)) addresses.set(name, place(bytes));
  return Buffer.concat(parts);
}

function headers(code: Buffer, data: Buffer): Buffer {
  const bytes = Buffer.alloc(FILE_ALIGNMENT);
  const [signature, file, optional, sections] = [0x40, 0x44, 0x58, 0x148];
  const stored = (part: Buffer) => roundUp(part.length, FILE_ALIGNMENT);
  bytes.write('MZ');
  bytes.writeUInt32LE(signature, 0x3c);
  bytes.write('PE', signature);

  bytes.writeUInt16LE(0x8664, file); // x64
  bytes.writeUInt16LE(2, file + 2); // sections
  bytes.writeUInt16LE(sections - optional, file + 16);
  bytes.writeUInt16LE(0x22, file + 18); // executable, with large addresses

  bytes.writeUInt16LE(0x20b, optional); // PE32+
  bytes.writeUInt32LE(stored(code), optional + 4);
  bytes.writeUInt32LE(stored(data), optional + 8);
  bytes.writeUInt32LE(CODE_ADDRESS, optional + 16); // the entry point
  bytes.writeUInt32LE(CODE_ADDRESS, optional + 20);
  bytes.writeBigUInt64LE(0x1_4000_0000n, optional + 24); // the preferred address
  bytes.writeUInt32LE(PAGE, optional + 32);
  bytes.writeUInt32LE(FILE_ALIGNMENT, optional + 36);
  bytes.writeUInt16LE(6, optional + 40); // Windows 6.0 or later
  bytes.writeUInt16LE(6, optional + 48);
  bytes.writeUInt32LE(DATA_ADDRESS + roundUp(data.length, PAGE), optional + 56);
  bytes.writeUInt32LE(bytes.length, optional + 60);
  bytes.writeUInt16LE(3, optional + 68); // a console program
  bytes.writeUInt16LE(0x8160, optional + 70); // loads at a random address, and its data cannot be run
  for (const [index, size] of [256 * PAGE, PAGE, 256 * PAGE, PAGE].entries())
    bytes.writeUInt32LE(size, optional + 72 + 8 * index); // stack and heap
  bytes.writeUInt32LE(16, optional + 108); // directories
  bytes.writeUInt32LE(DATA_ADDRESS, optional + 120);
  bytes.writeUInt32LE(IMPORT_DIRECTORY_BYTES, optional + 124);

  const [readAndRun, readAndWrite] = [0x60000020, 0xc0000040];
  const rows = [
    ['.text', [code.length, CODE_ADDRESS, stored(code), bytes.length, 0, 0, 0, readAndRun]],
    ['.data', [data.length, DATA_ADDRESS, stored(data), bytes.length + stored(code), 0, 0, 0, readAndWrite]],
  ] as const;
  for (const [row, [name, fields]] of rows.entries()) {
    bytes.write(name, sections + 40 * row);
    for (const [index, value] of fields.entries())
      bytes.writeUInt32LE(value, sections + 40 * row + 8 + 4 * index);
  }
  return bytes;
}
