// Writes a digest of its code into each instrumented program, which names it beside its counts on another machine.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { readExtent } from '../../binary/extents.js';
import { chunks, isFile } from '../../system/files.js';
import { readImage } from '../../binary/images.js';
import { withFacts, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';

/** The savers in runtime/ hold these words, and then the digits. */
const LABEL = 'pgokit-build=';
const DIGITS = 16;
const CHUNK_BYTES = 1 << 20;

/** What a program has if its link did not pass pgokit. */
export const NO_STAMP = '0'.repeat(DIGITS);

export const stampLayer =
  (tree: Tree): Layer =>
  async (job, next) => {
    const outcome = await next(job);
    const { link, purpose, output, otherOutputs = [] } = job.step;
    if (outcome.status !== 0 || !link || link === 'partial' || purpose) return outcome;
    const files = [output, ...otherOutputs].map((file) => tree.locate(job.cwd, file)).filter(isFile);
    const stamps = files.flatMap((file) => {
      const stamp = writeStamp(file);
      return stamp === undefined ? [] : [[tree.name(file), stamp] as const];
    });
    return stamps.length > 0 ? withFacts(outcome, { stamps: Object.fromEntries(stamps) }) : outcome;
  };

/**
 * The code shows every edit that bears on the counts, also one in a header. The data is left out because it has paths
 * and times, so the same sources give the same stamp when they are built again.
 */
function writeStamp(file: string): string | undefined {
  const code = readImage(file)?.sections.filter(({ isCode }) => isCode) ?? [];
  const places = code.length > 0 ? placesOfDigits(file) : [];
  if (places.length === 0) return undefined;
  const hash = createHash('sha256');
  for (const section of code)
    for (let start = 0; start < section.size; start += CHUNK_BYTES)
      hash.update(readExtent(section, start, CHUNK_BYTES));
  const stamp = hash.digest('hex').slice(0, DIGITS);
  const descriptor = fs.openSync(file, 'r+');
  try {
    for (const place of places) fs.writeSync(descriptor, stamp, place);
  } finally {
    fs.closeSync(descriptor);
  }
  return stamp;
}

/** A Go program with C code has two. */
function placesOfDigits(file: string): number[] {
  const overlap = LABEL.length + DIGITS - 1;
  const places: number[] = [];
  let offset = 0;
  for (const chunk of chunks(file, overlap)) {
    for (let at = chunk.indexOf(LABEL); at >= 0; at = chunk.indexOf(LABEL, at + 1)) {
      const start = at + LABEL.length;
      if (/^[0-9a-f]{16}$/.test(chunk.toString('latin1', start, start + DIGITS))) places.push(offset + start);
    }
    offset += chunk.length - overlap;
  }
  return places;
}
