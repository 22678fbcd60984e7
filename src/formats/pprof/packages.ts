// The packages of a go command, as both instrumenting and applying need them.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../../base/digest.js';
import { isFile, readText } from '../../system/files.js';
import { printArguments } from '../../toolchains/arguments/arguments.js';
import { parseGoCommand } from '../../toolchains/go/arguments.js';
import type { GoPackage } from '../../toolchains/go/listing.js';
import type { GoStep } from '../../toolchains/go/plan.js';
import type { Job } from '../../toolchains/family.js';
import { BY_PGOKIT, changed, withFlags } from '../../toolchains/job.js';

/** Only the Go family uses this format, so the step is a `GoStep`. */
export const goOf = ({ step }: Job): GoStep['go'] => (step as GoStep).go;

/** Maps a file's absolute path to its replacement. An empty replacement removes the file. */
export type Overlay = Map<string, string>;

/** The build's own overlay, whose paths are relative to its working directory. */
export function ownOverlay({ overlay, folder }: GoStep['go']): Overlay {
  if (!overlay) return new Map();
  // Go matches JSON keys case-insensitively.
  const stated = Object.entries(JSON.parse(readText(path.resolve(folder, overlay))) as object);
  const replace = stated.find(([key]) => key.toLowerCase() === 'replace')?.[1] as
    Record<string, string> | undefined;
  return new Map(
    Object.entries(replace ?? {}).map(([from, to]) => [
      path.resolve(folder, from),
      to && path.resolve(folder, to),
    ]),
  );
}

export function sourcesOf({ folder, files }: GoPackage, overlay: Overlay): string[] {
  const actual = files.map((name) => path.resolve(folder, name)).map((file) => overlay.get(file) ?? file);
  return actual.filter(isFile).map((file) => fs.readFileSync(file, 'utf8').replace(/^\ufeff|\r/g, ''));
}

/** Does not depend on the checkout's path. */
export const packageDigest = (each: GoPackage, overlay: Overlay): string =>
  shortDigest(each.files, each.version ?? sourcesOf(each, overlay));

/** Replaces the build's own flag of this name. A flag in GOFLAGS is overridden by the command line anyway. */
export function withSoleFlag(job: Job, flag: string, value: string, why: string): Job {
  const parsed = parseGoCommand(job.args)?.parsed ?? [];
  const own = printArguments(parsed.filter((each) => each.flag === flag));
  const kept = printArguments(parsed.filter((each) => each.flag !== flag));
  const without =
    own.length > 0 ? changed(job, kept, { action: 'removed', flags: own, by: BY_PGOKIT, why }) : job;
  return withFlags(without, [`${flag}=${value}`], why);
}
