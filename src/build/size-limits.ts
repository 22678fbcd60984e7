// Measures a build's artifacts against the size limits of their file formats.
import { Failure } from '../base/diagnostic.js';
import { describeBytes } from '../base/wording.js';
import { isLinked } from '../binary/binaries.js';
import { fileHolds, isFile, readRange, statOf } from '../system/files.js';
import { readImage } from '../binary/images.js';
import type { Build } from './builder.js';
import { buildName, type BuildRequest } from './spec.js';
import type { Context } from '../context/context.js';

export interface Extreme {
  /** An artifact or its PDB. */
  file: string;
  bytes: number;
}

export interface Limit extends Extreme {
  limit: number;
  what: string;
}

const NEAR = 0.8;
/** A PDB has at most this many pages, whose size its header gives. */
const PDB_PAGES = 2 ** 20;

const sizeOf = (file: string) => statOf(file)?.size ?? 0;

export function measureLimits(
  { tree, inventory }: Build,
  artifacts = inventory.mainFiles(),
): { largest: Extreme; near: Limit[] } {
  const files: Extreme[] = [];
  const limits: Limit[] = [];
  for (const file of artifacts) {
    files.push({ file, bytes: sizeOf(tree.path(file)) });
    const image = isLinked(tree.path(file)) ? readImage(tree.path(file)) : undefined;
    const loaded = image?.sections.filter(({ isLoaded, address }) => isLoaded && address > 0) ?? [];
    if (image?.arch === 'x86_64' && loaded.length > 0) {
      const bytes =
        Math.max(...loaded.map(({ address, span }) => address + span)) -
        Math.min(...loaded.map(({ address }) => address));
      const what = 'code and data that x86-64 can reach with 32-bit offsets';
      limits.push({ file, bytes, limit: 2 ** 31, what });
    }
    if (image?.pdb === undefined) continue;
    const pdb = { file: tree.name(image.pdb), bytes: sizeOf(image.pdb) };
    const header = readRange(image.pdb, 0, 36);
    const pageSize = header.length === 36 ? header.readUInt32LE(32) : 4096;
    files.push(pdb);
    limits.push({ ...pdb, limit: pageSize * PDB_PAGES, what: `a PDB with pages of ${pageSize} bytes` });
  }
  const [largest = { file: '', bytes: 0 }] = files.sort((a, b) => b.bytes - a.bytes);
  return { largest, near: limits.filter(({ bytes, limit }) => bytes >= NEAR * limit) };
}

/** What GNU ld, gold, lld, lld-link and link.exe say when a program is past such a limit. */
const OVERFLOWS = [
  'relocation truncated to fit',
  'relocation overflow',
  'is not in [-2147483648, 2147483647]',
  'Output data is larger than',
  'exceeds maximum allowable size',
  'LNK1140',
  'LNK1248',
];

/** Whether this build failed because it exceeded such a limit. */
export function overflowed({ logFile }: Context, request: BuildRequest, cause: unknown): boolean {
  const log = logFile(`${buildName(request)}.log`);
  return (
    cause instanceof Failure &&
    cause.diagnostic.id === 'build-failed' &&
    isFile(log) &&
    fileHolds(log, OVERFLOWS)
  );
}

export const describeLimit = ({ file, bytes, limit, what }: Limit): string =>
  `${file} takes ${describeBytes(bytes)} of the ${describeBytes(limit)} limit of ${what}`;
