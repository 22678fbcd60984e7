// The evidence that a workload ran a build on another machine, where no guard sees which file is loaded.
import fs from 'node:fs';
import { unique } from '../base/collections.js';
import { workloadName, type Workload } from '../config/schema.js';
import { codeId } from '../binary/code-id.js';
import { isFile, readRange } from '../system/files.js';
import type { Build } from '../build/builder.js';
import type { LoadedCode } from './loaded-code.js';
import { labelOf } from '../build/inventory.js';

const readAt = (file: string) => fs.statSync(file, { bigint: true }).atimeNs;

/**
 * The stamps on a workload's counts have shown that it runs the build's program there. It might still send only an
 * instrumented one, so the workloads must also have read this build's, which a file's access time shows.
 */
export class Shipment {
  private readonly trained;
  private readonly readBefore = new Map<string, bigint>();
  private wasRead = false;

  /** Comes before the first workload. */
  constructor(private readonly build: Build) {
    this.trained = build.profile?.workloads ?? [];
    const programs = this.trained.flatMap(({ ranElsewhere = [] }) => ranElsewhere);
    if (programs.length === 0) return;
    // A workload may send a stripped copy or a package.
    const names = build.inventory.binaries.map(({ path, container }) => container ?? path);
    for (const file of unique(names).map((name) => build.tree.path(name))) {
      if (!isFile(file)) continue;
      // Linux notes an access only if the file has changed since the last one, and this counts as a change.
      fs.chmodSync(file, fs.statSync(file).mode);
      this.readBefore.set(file, readAt(file));
    }
  }

  /** Completes what the guard saw of a workload that has just run. */
  sight(workload: Workload, seen: LoadedCode | undefined): LoadedCode | undefined {
    const own = this.trained.filter(({ name }) => name === workloadName(workload));
    const programs = own.flatMap(({ ranElsewhere = [] }) =>
      ranElsewhere.map((name) => this.build.tree.path(name)),
    );
    if (!seen || programs.length === 0 || !(this.wasRead ||= this.mayHaveBeenRead())) return seen;
    const ids = new Set(programs.filter(isFile).map((file) => codeId(file)));
    const sent = this.build.inventory.delivered
      .filter((binary) => ids.has(binary.codeId))
      .map(labelOf)
      .filter((label) => !seen.delivered.includes(label));
    if (sent.length === 0) return seen;
    return {
      ...seen,
      ranOwnCode: true,
      ranElsewhere: true,
      delivered: [...seen.delivered, ...sent],
    };
  }

  private mayHaveBeenRead(): boolean {
    const files = [...this.readBefore].filter(([file]) => isFile(file));
    if (files.some(([file, before]) => readAt(file) !== before)) return true;
    // A file system that keeps no access times does not note this read either, and then the counts are all the evidence.
    return files.slice(0, 1).some(([file, before]) => {
      readRange(file, 0, 1);
      if (readAt(file) === before) return true;
      fs.chmodSync(file, fs.statSync(file).mode);
      this.readBefore.set(file, readAt(file));
      return false;
    });
  }
}
