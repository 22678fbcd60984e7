// Evidence that a workload ran the build's code on another machine, where no guard sees which file is loaded.
//
// The stamps on the training's counts have shown that the workload runs the build's program there. It might still send
// only an instrumented program, so the workloads must also have read this build's files, which their atimes show.
import fs from 'node:fs';
import { unique } from '../base/collections.js';
import type { Build } from '../build/builder.js';
import { labelOf } from '../build/inventory.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Profile } from '../profile/profile.js';
import { isFile, readRange } from '../system/files.js';
import type { LoadedCode } from './loaded-code.js';

const atimeOf = (file: string) => fs.statSync(file, { bigint: true }).atimeNs;

export class RemoteRuns {
  private readonly trained: Profile['workloads'];
  private readonly atimes = new Map<string, bigint>();
  private wasRead = false;

  /** Must be made before the first workload runs. */
  constructor(private readonly build: Build) {
    const { spec, profile, inventory, tree } = build;
    this.trained = spec.purpose === 'optimized' ? (profile?.workloads ?? []) : [];
    if (!this.trained.some(({ ranElsewhere }) => ranElsewhere?.length)) return;
    // A workload may send a package, or make a stripped copy of any binary and send that.
    const names = unique(inventory.binaries.map(({ path, container }) => container ?? path));
    for (const file of names.map((name) => tree.path(name)).filter(isFile)) this.watch(file);
  }

  /** Adds what ran elsewhere to what the guard saw of a workload that has just run. */
  complete(workload: Workload, seen: LoadedCode | undefined): LoadedCode | undefined {
    const { inventory, tree } = this.build;
    // A saved profile knows its workloads only by their names, which the config keeps unique.
    const programs = this.trained.flatMap(({ name, ranElsewhere = [] }) =>
      name === workloadName(workload) ? ranElsewhere : [],
    );
    if (!seen || programs.length === 0 || !(this.wasRead ||= this.mayHaveBeenRead())) return seen;
    const sent = unique(
      programs
        .map((name) => tree.path(name))
        .filter(isFile)
        .map((file) => inventory.identify(file)),
    )
      .flatMap((binary) => (binary?.role === 'delivered' ? labelOf(binary) : []))
      .filter((label) => !seen.delivered.includes(label));
    if (sent.length === 0) return seen;
    return { ...seen, ranOwnCode: true, ranElsewhere: true, delivered: [...seen.delivered, ...sent] };
  }

  /** With `relatime`, Linux updates the atime only if the file has changed since. A chmod counts as a change. */
  private watch(file: string): void {
    fs.chmodSync(file, fs.statSync(file).mode);
    this.atimes.set(file, atimeOf(file));
  }

  private mayHaveBeenRead(): boolean {
    const files = [...this.atimes].filter(([file]) => isFile(file));
    if (files.some(([file, before]) => atimeOf(file) !== before)) return true;
    // A file system without atimes does not record this read either, and then the counts are the only evidence.
    return files.slice(0, 1).some(([file, before]) => {
      readRange(file, 0, 1);
      if (atimeOf(file) === before) return true;
      this.watch(file);
      return false;
    });
  }
}
