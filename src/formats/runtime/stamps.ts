// Writes a stamp (a hash of the code) into each instrumented program. The program names its counts folder after the
// stamp, so that counts from another machine can be matched to their build.
import fs from 'node:fs';
import { codeId } from '../../binary/code-id.js';
import { chunks, isFile } from '../../system/files.js';
import { readImage } from '../../binary/images.js';
import { withFacts, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';

/** The count savers in runtime/ contain this label, followed by the digits. */
const LABEL = 'pgokit-build=';
const DIGITS = 16;

/** The stamp of a program whose link pgokit did not intercept. */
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
 * Hashes only the code sections, which reflect every edit that affects the counts, including edits to headers. Data
 * sections contain paths and timestamps, and would give a rebuild of the same sources another stamp. A Mach-O program
 * gets none, since writing into it would break its signature.
 */
function writeStamp(file: string): string | undefined {
  const places = readImage(file)?.sections.some(({ isCode }) => isCode) ? placesOfDigits(file) : [];
  if (places.length === 0) return undefined;
  const stamp = codeId(file, { scope: 'instructions' }).slice(0, DIGITS);
  const descriptor = fs.openSync(file, 'r+');
  try {
    for (const place of places) fs.writeSync(descriptor, stamp, place);
  } finally {
    fs.closeSync(descriptor);
  }
  return stamp;
}

/** The file offsets of the stamps. A Go program with C code has two. */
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
