// Makes GCC list the functions of a compile, without changing the generated code.
import fs from 'node:fs';
import path from 'node:path';
import { succeeds } from '../../base/attempts.js';
import { sha256 } from '../../base/digest.js';
import { fileSha256, isFile, move } from '../../system/files.js';
import { compileStore } from '../../store/store.js';
import { linesOf } from '../../system/lines.js';
import type { Job } from '../../toolchains/family.js';
import { uncached, withFlags, type Outcome, type RunJob } from '../../toolchains/job.js';
import { parseProfileDump, type ProfileDump } from './dump.js';
import { gcovFlags } from './flags.js';

type Listed = ProfileDump & { outcome: Outcome };

const NOTHING: ProfileDump = { functions: [], files: [] };

export interface FunctionListing {
  valueProfiling: boolean;
  /** The .gcda file that the compile reads. Absent for an instrumented compile, whose list also has source files. */
  counters?: Buffer;
}

/**
 * Gets the list from a dump. A .gcno file has the same list, but `-ftest-coverage` makes GCC skip C99 `inline`
 * functions and `extern template` members, and forget which functions are pure.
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

  async function run(attempt: Job): Promise<{ outcome: Outcome; listed?: ProfileDump }> {
    try {
      const outcome = await next(attempt);
      if (outcome.status !== 0) return { outcome, listed: NOTHING };
      return { outcome, listed: isFile(dump) ? parseProfileDump(linesOf(dump)) : undefined };
    } finally {
      fs.rmSync(dump, { force: true });
    }
  }
  const { outcome, listed } = await run(dumping);
  const object = path.resolve(job.cwd, job.step.output);
  const entry = outcome.facts.reuse?.entry;
  if ((job.caches.length === 0 && entry === undefined) || outcome.status !== 0 || !isFile(object))
    return { outcome, ...(listed ?? NOTHING) };

  // A compiler cache returns only the object, so keep the list from the compile that filled the cache.
  const store = compileStore(job.toolchain.env);
  const key = {
    name: `dump of ${object}`,
    inputs: {
      'the compile': entry ?? [job.cwd, dumping.args, fileSha256(object), counters?.toString('base64')],
    },
  };
  const earlier = store.get<ProfileDump>(key);
  if (!listed && 'facts' in earlier) return { outcome, ...earlier.facts };
  const real = listed ? { outcome, listed } : await run(uncached(dumping));
  if (real.outcome.status === 0) succeeds(() => store.put(key, {}, real.listed ?? NOTHING));
  return { outcome: real.outcome, ...(real.listed ?? NOTHING) };
}

/** Moves the user's own coverage file of this name aside during `work`, because GCC does not let pgokit choose the name. */
export async function borrowingName<T>(file: string, work: (file: string) => Promise<T>): Promise<T> {
  const aside = `${file}.before-pgokit`;
  if (isFile(file) && !isSigned(fs.readFileSync(file))) move(file, aside);
  try {
    return await work(file);
  } finally {
    fs.rmSync(file, { force: true });
    if (isFile(aside)) move(aside, file);
  }
}

/** Appends a hash after the zero tag at which GCC stops reading. It tells a killed run's leftover from a user's file. */
export function signed(counters: Buffer): Buffer {
  const ended = Buffer.concat([counters, Buffer.alloc(4)]);
  return Buffer.concat([ended, Buffer.from(sha256(ended))]);
}

const SIGNATURE_BYTES = 64;

const isSigned = (bytes: Buffer) =>
  bytes.subarray(-SIGNATURE_BYTES).toString('latin1') === sha256(bytes.subarray(0, -SIGNATURE_BYTES));
