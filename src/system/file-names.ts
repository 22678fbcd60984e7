// Supports file names that are not UTF-8. Node would decode their bytes as U+FFFD, and then not find the file.
import { isUtf8 } from 'node:buffer';
import fs from 'node:fs';

/** An invalid byte is stored as a lone surrogate, like Python's `surrogateescape`. */
const ESCAPED_BYTE = /([\udc80-\udcff])/u;
const ESCAPE = 0xdc00;
const REPLACEMENT = '\ufffd';

/** A name or a path, as text that `systemPath` turns back into the same bytes. */
export function decodePath(bytes: Buffer): string {
  const decode = (part: string) => {
    const name = Buffer.from(part, 'latin1');
    if (isUtf8(name)) return name.toString();
    return part.replace(/[\x80-\xff]/g, (byte) => String.fromCharCode(ESCAPE + byte.charCodeAt(0)));
  };
  return bytes.toString('latin1').split('/').map(decode).join('/');
}

/** Converts a path with escaped bytes into what `node:fs` accepts. */
export function systemPath(file: string): string | Buffer {
  if (!ESCAPED_BYTE.test(file)) return file;
  const encode = (part: string, index: number) =>
    index % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPE) : Buffer.from(part);
  return Buffer.concat(file.split(ESCAPED_BYTE).map(encode));
}

export type FolderEntry = Pick<fs.Dirent, 'name' | 'isDirectory' | 'isFile'>;

export function readFolder(folder: string): FolderEntry[] {
  const entries = fs.readdirSync(systemPath(folder), { withFileTypes: true });
  if (!entries.some(({ name }) => name.includes(REPLACEMENT))) return entries;
  return fs.readdirSync(systemPath(folder), 'buffer').flatMap((bytes) => {
    const name = decodePath(bytes);
    const stats = linkStatOf(`${folder}/${name}`);
    return stats ? { name, isDirectory: () => stats.isDirectory(), isFile: () => stats.isFile() } : [];
  });
}

export const readLink = (link: string): string => decodePath(fs.readlinkSync(systemPath(link), 'buffer'));

/** `lstat`, or undefined if nothing is at the path. */
export const linkStatOf = (file: string): fs.Stats | undefined =>
  fs.lstatSync(systemPath(file), { throwIfNoEntry: false });

/** Throws unless the whole path exists. */
export function resolveLinks(file: string): string {
  const real = fs.realpathSync.native(systemPath(file));
  return real.includes(REPLACEMENT) ? decodePath(fs.realpathSync.native(systemPath(file), 'buffer')) : real;
}
