// Distinguishes the leftovers of an earlier build from the files that a build needs.
import path from 'node:path';
import { binaryKind } from '../binary/binaries.js';
import { isFile, readRange } from '../system/files.js';
import { STATE_FOLDER } from './state.js';

export function isBuildFolder(folder: string, names: readonly string[]): boolean {
  if ([STATE_FOLDER, '.libs', '.dub', 'autom4te.cache'].includes(path.basename(folder))) return true;
  if (names.includes('meson-private') && !names.includes('meson.build')) return true;
  if (names.includes('CMakeCache.txt') && !names.includes('CMakeLists.txt')) return true;
  // Cargo tags its target folder only if it was the one to create it.
  return names.includes('.rustc_info.json');
}

/** Whether the folder has a valid CACHEDIR.TAG. Such a folder can be regenerated, but perhaps not by the build. */
export function isTaggedAsCache(folder: string, names: readonly string[]): boolean {
  const tag = path.join(folder, 'CACHEDIR.TAG');
  return names.includes('CACHEDIR.TAG') && isFile(tag) && readRange(tag, 0, 11).toString() === 'Signature: ';
}

/** uv and virtualenv tag these as caches, but builds and workloads need what is installed in them. */
export const isPythonEnvironment = (names: readonly string[]): boolean =>
  names.includes('pyvenv.cfg') || names.includes('conda-meta');

/** Files that `cmake .` leaves among the sources, and libtool's wrappers for the objects in `.libs`. */
export function isConfigureLeftover(name: string, siblings: readonly string[]): boolean {
  if (/^(CMakeCache\.txt|CMakeFiles|cmake_install\.cmake)$/.test(name)) return true;
  return /\.l[oa]$/.test(name) && siblings.includes('.libs');
}

const SOURCE = /\.(c|cc|cp|cpp|cxx|c\+\+|C|m|mm|d|rs|s|S|asm|f|f90|y|l)$/;

export const sourceStem = (name: string): string | undefined =>
  SOURCE.test(name) ? path.parse(name).name : undefined;

/** Whether an object's name is that of a source: `vm.o`, CMake's `vm.c.o`, automake's `liblua_a-vm.o`. */
export function isNamedAfterSource(object: string, stems: ReadonlySet<string>): boolean {
  const stem = path.basename(object).replace(/(\.[a-z+]+)?\.(o|obj|os)$/i, '');
  const parts = stem.split('-');
  return parts.some((_, index) => stems.has(parts.slice(index).join('-')));
}

export const isObjectFile = (file: string): boolean =>
  /\.(o|obj|os)$/.test(file) && binaryKind(file) === 'object';

export const mayBeBinary = (file: string, mode: number): boolean =>
  (mode & 0o111) !== 0 || /\.(o|obj|os|a|lib|rlib|so|dylib|node|dll|exe|gch|pch)$|\.so\./.test(file);

export const isPackageName = (file: string): boolean => /\.(whl|[ud]?deb)$/.test(file);

/** Anything that a compiler or archiver may have made. */
export const isBinary = (file: string, mode: number): boolean =>
  mayBeBinary(file, mode) && (/\.(gch|pch)$/.test(file) || binaryKind(file) !== undefined);

/** An mtime in seconds that is older than any source. It is not zero, which make and ninja read as "missing". */
export const LONG_AGO = 2 * 86_400;
