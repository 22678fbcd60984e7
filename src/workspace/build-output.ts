// Tells what an earlier build left in a tree from what a build needs.
import path from 'node:path';
import { binaryKind } from '../system/binaries.js';
import { isFile, readRange } from '../system/files.js';
import { STATE_FOLDER } from './state.js';

export function isBuildFolder(folder: string, names: readonly string[]): boolean {
  if ([STATE_FOLDER, '.libs', '.dub', 'autom4te.cache'].includes(path.basename(folder))) return true;
  if (names.includes('meson-private') && !names.includes('meson.build')) return true;
  if (names.includes('CMakeCache.txt') && !names.includes('CMakeLists.txt')) return true;
  const tag = path.join(folder, 'CACHEDIR.TAG');
  if (isFile(tag) && readRange(tag, 0, 11).toString() === 'Signature: ') return true;
  // Cargo tags its target folder only if it was the one to create it.
  return names.includes('.rustc_info.json');
}

/** What `cmake .` leaves among the sources, and libtool's stand-ins for the objects in `.libs`. */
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

/** Anything that a compiler or archiver may have made. */
export function isBinary(file: string, mode: number): boolean {
  if (/\.(gch|pch)$/.test(file)) return true;
  const mayBe = (mode & 0o111) !== 0 || /\.(o|obj|os|a|lib|rlib|so|dll|exe)$|\.so\./.test(file);
  return mayBe && binaryKind(file) !== undefined;
}

/** Files in which a configure step, or a compiler's `-MD`, writes down the folder that it ran in. */
export const mayNameItsFolder = (name: string): boolean =>
  /^(GNUmakefile|[Mm]akefile(\.\w+)?|config\.(status|mak|cache)|libtool)$|\.(mk|ninja|d|Po|Plo)$/.test(name);
