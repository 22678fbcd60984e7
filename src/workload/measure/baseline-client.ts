// Gives the servers of both builds the baseline's client, so that a faster client is not credited to a server.
import fs from 'node:fs';
import path from 'node:path';
import type { LoadedFile } from '../../guard/trace.js';
import { fileSha256, isInside, remove } from '../../system/files.js';
import { temporaryFolder } from '../../system/host.js';
import type { Replacement } from '../replacement.js';

/**
 * Copies of the baseline's executables and shared libraries that its client loaded. They replace another build's own
 * files, because the client has to run in that build's folder: it may reach the server through a socket or a file there.
 */
export class BaselineClient {
  private readonly folder = temporaryFolder('client');
  /** By path, relative to the root. */
  private readonly files = new Map<string, { source: string; digest: string }>();

  constructor(loaded: readonly LoadedFile[], root: string) {
    for (const { path: file, content } of loaded.filter((each) => isInside(root, each.path))) {
      const source = path.join(this.folder, String(this.files.size));
      fs.copyFileSync(content, source);
      this.files.set(path.relative(root, file), { source, digest: fileSha256(source) });
    }
  }

  replacements(): Replacement[] {
    return [...this.files].map(([name, { source }]) => ({ name, source }));
  }

  /** Stops replacing these files, and returns those that it did replace. A server may start itself for each request. */
  exclude(loaded: readonly LoadedFile[], root: string): string[] {
    return loaded.map((each) => path.relative(root, each.path)).filter((name) => this.files.delete(name));
  }

  /** The files that a client loaded with other content than their replacement's, as after `cargo run` has rebuilt them. */
  bypassedBy(loaded: readonly LoadedFile[], root: string): string[] {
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
