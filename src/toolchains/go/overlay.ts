// Changes what a go command compiles with `-overlay`, which makes it see files that are not on disk.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../../base/digest.js';
import { isInside, isSymlink, makeFolder, readText } from '../../system/files.js';
import { cacheFolder } from '../../system/host.js';
import { isWindows } from '../../system/platform.js';
import { printArguments } from '../arguments/arguments.js';
import type { Job } from '../family.js';
import { BY_PGOKIT, changed, withFlags, withVariables } from '../job.js';
import { parseGoCommand } from './arguments.js';
import type { GoStep } from './plan.js';

/** For a job of the Go family. */
export const goOf = ({ step }: Job): GoStep['go'] => (step as GoStep).go;

/** Maps a file's absolute path to its replacement. An empty replacement removes the file. */
export type Overlay = Map<string, string>;

/** The job's overlay so far, whose paths are relative to its working directory. */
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

/** Replaces the build's own flag of this name. A flag in GOFLAGS is overridden by the command line anyway. */
export function withSoleFlag(job: Job, flag: string, value: string, why: string, by = BY_PGOKIT): Job {
  const parsed = parseGoCommand(job.args)?.parsed ?? [];
  const own = printArguments(parsed.filter((each) => each.flag === flag));
  const kept = printArguments(parsed.filter((each) => each.flag !== flag));
  const without = own.length > 0 ? changed(job, kept, { action: 'removed', flags: own, by, why }) : job;
  return withFlags(without, [`${flag}=${value}`], why, by);
}

/** Go refuses overlays inside its module cache, where it keeps a toolchain that go.mod requested. A link avoids that. */
export function outsideModuleCache(job: Job): { job: Job; root: string } {
  const { GOROOT, GOMODCACHE } = goOf(job).settings;
  if (!isInside(GOMODCACHE, GOROOT)) return { job, root: GOROOT };
  const root = path.join(makeFolder(cacheFolder('go-roots')), shortDigest(GOROOT));
  if (!isSymlink(root)) {
    try {
      // On Windows only a junction can be made without privileges. Other systems ignore the type.
      fs.symlinkSync(GOROOT, root, 'junction');
    } catch (cause) {
      // Another run may have made it first.
      if (!isSymlink(root)) throw cause;
    }
  }
  const direct = { ...job, program: path.join(root, isWindows ? 'bin/go.exe' : 'bin/go') };
  return { job: withVariables(direct, { GOROOT: root, GOTOOLCHAIN: 'local' }), root };
}
