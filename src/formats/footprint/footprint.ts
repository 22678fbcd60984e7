// Breaks down the size of one binary, for `pgokit size`.
import { sum } from '../../base/collections.js';
import { statOf } from '../../system/files.js';
import { readImage } from '../../binary/images.js';
import { heldOnlyByRecords } from './kept-functions.js';
import { mergedSections } from './pdb-groups.js';
import { exportedFunctions, symbolsOf } from './symbols.js';

/** Null means that the figure cannot be read from this file. */
export interface Footprint {
  /** The file size, without the PDB. */
  file: number;
  code: number | null;
  counters: number | null;
  /** The per-function profile data records, and the space for value profiles. */
  records: number | null;
  names: number | null;
  coverageMapping: number | null;
  /** In the file or in its PDB. */
  debugInfo: number | null;
  functions: number | null;
  /** Functions that the baseline lacks, and that are kept only because a profile record has their address. */
  keptForAddress: number | null;
}

/** LLVM's sections in ELF and in PE (InstrProfData.inc). */
const SECTIONS = {
  counters: /^(__llvm_prf_(cnts|bits)|\.lprf[cb])$/,
  functionRecords: /^(__llvm_prf_data|\.lprfd)$/,
  records: /^(__llvm_prf_(data|vals|vnds|vtab)|\.lprf(d|v|nd|vt))$/,
  names: /^(__llvm_prf_(names|vns)|\.lprf(n|vns))$/,
  coverageMapping: /^(__llvm_cov|\.lcov)/,
  debugInfo: /^\.z?debug_/,
};
/** GCC puts counters and records in the ordinary data sections, so only symbols identify them. */
const GCC_SYMBOLS = { counters: /^__gcov\d\./, records: /^__gcov_\./ };

const UNKNOWN: Footprint = {
  file: 0,
  code: null,
  counters: null,
  records: null,
  names: null,
  coverageMapping: null,
  debugInfo: null,
  functions: null,
  keptForAddress: null,
};

export const FIGURES = Object.keys(UNKNOWN) as (keyof Footprint)[];

export function functionNames(file: string): Set<string> {
  const image = readImage(file);
  const symbols = image ? (symbolsOf(image) ?? exportedFunctions(image)) : [];
  return new Set(symbols.filter(({ isFunction }) => isFunction).map(({ name }) => name));
}

export function footprintOf(
  file: string,
  inBaseline: ReadonlySet<string>,
  hasGccCounters: boolean,
): Footprint {
  const bytes = statOf(file)?.size ?? 0;
  const image = readImage(file);
  if (!image) return { ...UNKNOWN, file: bytes };
  const isInstrumentedPe = image.sections.some(({ name }) => name === '.lprfc');
  const sections = [...image.sections, ...(isInstrumentedPe ? mergedSections(image) : [])];
  const symbols = symbolsOf(image);
  const functions = symbols?.filter(({ isFunction }) => isFunction);
  const inSections = (pattern: RegExp) => sum(sections, ({ name, span }) => (pattern.test(name) ? span : 0));
  const ofBoth = (what: keyof typeof GCC_SYMBOLS) =>
    hasGccCounters && !symbols
      ? null
      : inSections(SECTIONS[what]) +
        sum(symbols ?? [], ({ name, size }) => (GCC_SYMBOLS[what].test(name) ? size : 0));

  const records = sections.find(({ name }) => SECTIONS.functionRecords.test(name));
  const hidesRecords = isInstrumentedPe && !records;
  const held = records ? heldOnlyByRecords(image, records) : hidesRecords ? undefined : new Set<number>();
  const starts = functions && new Set(functions.map(({ address }) => address));
  const kept = held && new Set([...held].filter((address) => starts?.has(address) ?? true));
  for (const { name, address } of functions ?? exportedFunctions(image))
    if (inBaseline.has(name)) kept?.delete(address);
  return {
    file: bytes,
    code: sum(image.sections, ({ isCode, span }) => (isCode ? span : 0)),
    counters: ofBoth('counters'),
    records: hidesRecords ? null : ofBoth('records'),
    names: inSections(SECTIONS.names),
    coverageMapping: inSections(SECTIONS.coverageMapping),
    debugInfo:
      inSections(SECTIONS.debugInfo) + (image.pdb === undefined ? 0 : (statOf(image.pdb)?.size ?? 0)),
    functions: starts?.size ?? null,
    keptForAddress: kept?.size ?? null,
  };
}

/** A figure that is null for every binary stays null. */
export function addFootprints(footprints: readonly Footprint[]): Footprint {
  const total = { ...UNKNOWN };
  for (const footprint of footprints) {
    for (const figure of FIGURES) {
      const value = footprint[figure];
      if (value !== null) total[figure] = (total[figure] ?? 0) + value;
    }
  }
  return total;
}
