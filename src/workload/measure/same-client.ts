// Gives both builds' servers the baseline's client, so that a faster client is not credited to a server.
import fs from 'node:fs';
import path from 'node:path';
import type { LoadedFile } from '../../guard/trace.js';
import { fileSha256, isFile, isInside, remove } from '../../system/files.js';
import { temporaryFolder } from '../../system/host.js';

const ASIDE = '.pgokit-aside';

/**
 * The programs and libraries of the baseline that its client loaded. They stand in for another build's own while the
 * client runs there. It cannot run in the baseline's folder, as it may reach the server by a socket or a file.
 */
export class Client {
  private readonly folder = temporaryFolder('client');
  /** By their names in a build. */
  private readonly files = new Map<string, { copy: string; digest: string }>();
  private readonly displaced = new Set<string>();

  constructor(loaded: readonly LoadedFile[], root: string) {
    for (const { path: file, content } of loaded.filter((each) => isInside(root, each.path))) {
      const copy = path.join(this.folder, String(this.files.size));
      fs.copyFileSync(content, copy);
      this.files.set(path.relative(root, file), { copy, digest: fileSha256(copy) });
    }
  }

  /** A server that is running keeps the code that it has loaded, also if the client shares a file with it. */
  standIn(root: string): void {
    for (const [name, { copy }] of this.files) {
      const file = path.join(root, name);
      if (!isFile(file)) continue;
      const { mode, atime, mtime } = fs.statSync(file);
      fs.renameSync(file, file + ASIDE);
      this.displaced.add(file);
      fs.copyFileSync(copy, file);
      fs.chmodSync(file, mode);
      // A client that is started by `make` must not look out of date.
      fs.utimesSync(file, atime, mtime);
    }
  }

  withdraw(root: string): void {
    for (const file of [...this.displaced].filter((each) => isInside(root, each))) {
      fs.renameSync(file + ASIDE, file);
      this.displaced.delete(file);
    }
  }

  /** Leaves these files to each build, as for a server that starts its own program again for each request. */
  spare(loaded: readonly LoadedFile[], root: string): string[] {
    return loaded.map((each) => path.relative(root, each.path)).filter((name) => this.files.delete(name));
  }

  /** The files that a client in another build loaded in spite of the stand-ins, as `cargo run` would. */
  missedBy(loaded: readonly LoadedFile[], root: string): string[] {
    return loaded.flatMap(({ path: file, content }) => {
      const name = path.relative(root, file);
      const digest = this.files.get(name)?.digest;
      return digest !== undefined && digest !== fileSha256(content) ? name : [];
    });
  }

  close(): void {
    remove(this.folder);
  }
}
