// Finds the very binary that a recording sampled. Its addresses mean nothing in any other, not even in a rebuild.
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { buildIdOf, elfHeader, elfSection } from '../../binary/elf.js';
import { wholeFile } from '../../binary/extents.js';
import { isFile, readRange } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import type { Opening } from '../format.js';
import { OUTSIDE, pairsIn, type SampledFile } from './perf-script.js';

/** The two are one file, unless the debug info was split off. */
export interface RecordedBinary {
  code: string;
  debugInfo: string;
}

const [EM_X86_64, EM_AARCH64] = [62, 183];
/** In the right binary only interrupts fail the test for a branch. In a wrong one, most addresses do. */
const LEAST_BRANCH_SHARE = 0.95;

/** By ELF machine, whether these bytes begin with a jump, call, return or system call. */
const IS_BRANCH: Record<number, (code: Buffer) => boolean> = {
  [EM_X86_64]: (code) =>
    /^(2e|3e|4.|6[67]|f[23])*(7.|e[0-389b]|c[23]|0f(8.|05)|ff[159d26ae])/.test(code.toString('hex')),
  [EM_AARCH64]: (code) => ((code[3] ?? 0) & 0x1c) === 0x14,
};

/** For a recording with no build id: whether its branches leave from branch instructions of this file. */
function fitsBranches({ branches }: SampledFile, file: string): boolean {
  const isBranch = IS_BRANCH[elfHeader(wholeFile(file))?.machine ?? 0];
  const sources = [...branches.keys()].filter((offset) => offset !== OUTSIDE);
  const fitting = new Set(sources.filter((offset) => isBranch?.(readRange(file, offset, 8))));
  const taken = pairsIn(branches).filter(([from]) => from !== OUTSIDE);
  const weigh = (some: typeof taken) => sum(some, ([, , count]) => count);
  return (
    fitting.size > 0 &&
    weigh(taken.filter(([from]) => fitting.has(from))) >= LEAST_BRANCH_SHARE * weigh(taken)
  );
}

/**
 * A binary that is found in a delivery is kept, because the run that uses the recording replaces that delivery. A string
 * says why none was found, and completes "The file ...".
 */
export function findRecordedBinary(
  sampled: SampledFile,
  { beside, delivered }: Record<'beside' | 'delivered', readonly string[]>,
  opening: Opening,
): RecordedBinary | string {
  const key = { name: sampled.path, inputs: { 'the build id': sampled.buildId } };
  const store = opening.recordedBinaries();
  const entry = store.get(key);
  const kept = 'files' in entry ? Object.values(entry.files) : [];
  const binary = search(sampled, [...kept, ...beside, ...delivered], opening.env);
  if (typeof binary === 'string') return binary;
  const { code, debugInfo } = binary;
  if (delivered.includes(code) || delivered.includes(debugInfo)) {
    const name = path.basename(code);
    store.delete(key);
    store.put(key, { [name]: code, ...(debugInfo !== code && { [`${name}.debug`]: debugInfo }) }, null);
  }
  return binary;
}

/** Looks among `nearby`, at the recorded path, and in perf's own cache. */
function search(
  sampled: SampledFile,
  nearby: readonly string[],
  { HOME = '' }: Environment,
): RecordedBinary | string {
  // libc may have debug info on this machine, but its samples are not the project's to use or lose.
  const isSystemLibrary = /^(\/usr)?\/lib(64)?\/.*\.so/.test(sampled.path);
  const places = isSystemLibrary ? nearby : [...nearby, sampled.path];
  const named = places.filter((file) => path.basename(file) === path.basename(sampled.path) && isFile(file));
  const fitting = sampled.buildId ? [] : named.filter((file) => fitsBranches(sampled, file));
  const id = sampled.buildId ?? (fitting[0] && buildIdOf(fitting[0]));
  const cached = (name: string) =>
    id && !isSystemLibrary ? path.join(HOME, '.debug/.build-id', id.slice(0, 2), id.slice(2), name) : [];
  const copies = id
    ? [...places, ...['elf', 'debug'].flatMap(cached)].filter(
        (file) => isFile(file) && buildIdOf(file) === id,
      )
    : fitting;
  const holding = (name: string) => copies.filter((file) => elfSection(wholeFile(file), name)?.size);
  const [withCode, withLines] = [holding('.text'), holding('.debug_line')];
  const whole = withCode.find((file) => withLines.includes(file));
  const [code, debugInfo] = [whole ?? withCode[0], whole ?? withLines[0]];
  if (code) return debugInfo ? { code, debugInfo } : 'has no line tables';
  if (isSystemLibrary && named.length === 0) return 'is a library of the system';
  const other = named[0] === undefined ? '' : `, and ${named[0]} is another build`;
  if (id) return `was not found with the build id ${id}${other}`;
  return sampled.branches.size > 0
    ? `was not found${other}`
    : 'has neither a build id nor branches to be recognized by';
}
