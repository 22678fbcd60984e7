// Has GCC list the functions of a compile, without any change to the code that it makes.
import fs from 'node:fs';
import path from 'node:path';
import { sha256, shortDigest } from '../../base/digest.js';
import { fileSha256, isFile, readNote, writeWhole } from '../../system/files.js';
import { cacheFolder } from '../../system/host.js';
import { linesOf } from '../../system/lines.js';
import type { Job } from '../../toolchains/family.js';
import { uncached, withFlags, type Outcome, type RunJob } from '../../toolchains/job.js';
import { parseProfileDump, type DumpedFunction } from './dump.js';
import { gcovFlags } from './flags.js';

interface Listed {
  outcome: Outcome;
  functions: DumpedFunction[];
}

export interface FunctionListing {
  valueProfiling: boolean;
  /** The counter file that the compile reads. With none it is an instrumented one, whose list also names files. */
  counters?: Buffer;
}

/**
 * A notes file would have the same list, but `-ftest-coverage` makes GCC pass over C99 `inline` functions and
 * `extern template` members, and forget which functions are pure.
 */
export async function compileAndList(job: Job, listing: FunctionListing, next: RunJob): Promise<Listed> {
  const { valueProfiling, counters } = listing;
  const dumpName = `${job.step.output}.pgokit-dump`;
  const dump = path.resolve(job.cwd, dumpName);
  let dumping = withFlags(
    job,
    counters ? gcovFlags.dump(dumpName) : gcovFlags.dumpWithFiles(dumpName),
    'lists the functions, to tell which ones match',
  );
  if (!valueProfiling)
    dumping = withFlags(dumping, gcovFlags.noValues, 'value profiling is off for this file');
  if (job.args.some((word) => word.includes('profile-func-internal-id')))
    dumping = withFlags(dumping, gcovFlags.numberByName, 'numbers functions as that list does');

  async function run(attempt: Job): Promise<Partial<Listed> & Pick<Listed, 'outcome'>> {
    try {
      const outcome = await next(attempt);
      if (outcome.status !== 0) return { outcome, functions: [] };
      return { outcome, functions: isFile(dump) ? parseProfileDump(linesOf(dump)) : undefined };
    } finally {
      fs.rmSync(dump, { force: true });
    }
  }
  const { outcome, functions } = await run(dumping);
  const object = path.resolve(job.cwd, job.step.output);
  if (job.caches.length === 0 || outcome.status !== 0 || !isFile(object))
    return { outcome, functions: functions ?? [] };

  // A compiler cache returns the object alone, so the list from the compile that filled it is kept.
  const kept = path.join(cacheFolder('gcc-functions'), shortDigest(job.cwd, dumping.args));
  const stamp = shortDigest(fileSha256(object), counters?.toString('base64'));
  const earlier = readNote(kept) as { stamp: string; functions: DumpedFunction[] } | undefined;
  if (!functions && earlier?.stamp === stamp) return { outcome, functions: earlier.functions };
  const real = functions ? { outcome, functions } : await run(uncached(dumping));
  if (real.outcome.status === 0) writeWhole(kept, JSON.stringify({ stamp, functions: real.functions ?? [] }));
  return { outcome: real.outcome, functions: real.functions ?? [] };
}

/** GCC fixes the names of these files, and the user's own coverage data may have the same ones. */
export async function borrowingName<T>(file: string, work: (file: string) => Promise<T>): Promise<T> {
  const aside = `${file}.before-pgokit`;
  if (isFile(file) && !isSigned(fs.readFileSync(file))) fs.renameSync(file, aside);
  try {
    return await work(file);
  } finally {
    fs.rmSync(file, { force: true });
    if (isFile(aside)) fs.renameSync(aside, file);
  }
}

/** GCC stops reading at a zero tag. What follows tells a file that a killed command has left from one of the user's. */
export function signed(counters: Buffer): Buffer {
  const ended = Buffer.concat([counters, Buffer.alloc(4)]);
  return Buffer.concat([ended, Buffer.from(sha256(ended))]);
}

const SIGNATURE_BYTES = 64;

const isSigned = (bytes: Buffer) =>
  bytes.subarray(-SIGNATURE_BYTES).toString('latin1') === sha256(bytes.subarray(0, -SIGNATURE_BYTES));
