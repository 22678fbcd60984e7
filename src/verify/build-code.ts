// Tells whose code a command ran, by its content and not by its path.
import path from 'node:path';
import { remember, unique } from '../base/collections.js';
import type { LoadedFile } from '../guard/trace.js';
import { codeDigest, codeSize } from '../binary/code-digest.js';

export interface Evidence {
  /** The digests of this build's code that ran, with the names of the files. */
  own: Map<string, string>;
  /** Other copies of this build's programs that ran in their place. */
  impostors: string[];
}

/** A project may build a library that the tools around it load from here, as CMake does expat. */
const SYSTEM_LIBRARY = /^(\/usr)?\/lib[^/]*\/([^/]+-linux-[^/]+\/)?[^/]+\.so(\.[\d.]+)?$/;

/** The programs and libraries of one build, also those in its packages. */
export class BuildCode {
  private readonly namesByDigest = new Map<string, Set<string>>();
  private readonly names = new Set<string>();
  private readonly sizes = new Set<number>();

  /** Returns its digest. */
  add(file: string, name: string): string {
    const digest = codeDigest(file);
    this.names.add(path.basename(name));
    this.sizes.add(codeSize(file));
    remember(this.namesByDigest, digest, () => new Set()).add(path.basename(name));
    return digest;
  }

  /** The digest of a file that holds this build's code. */
  recognize(file: string): string | undefined {
    const digest = this.sizes.has(codeSize(file)) ? codeDigest(file) : undefined;
    return digest !== undefined && this.namesByDigest.has(digest) ? digest : undefined;
  }

  /** Whether a file has the name of one of these programs, but not its code. */
  isOtherVersion(file: string, name: string): boolean {
    return this.names.has(path.basename(name)) && this.recognize(file) === undefined;
  }

  /**
   * `linked` has the programs that commands have made since the build, and `ranUnkept` says that one ran which was not
   * kept. `rival` is the build that it is compared with.
   */
  evidenceIn(
    loaded: readonly LoadedFile[],
    linked: ReadonlySet<string>,
    ranUnkept: boolean,
    rival?: BuildCode,
  ): Evidence {
    const own = new Map<string, string>();
    const strangers: LoadedFile[] = [];
    for (const file of loaded) {
      const digest =
        this.recognize(file.content) ?? (linked.has(file.path) ? codeDigest(file.content) : undefined);
      if (digest === undefined) strangers.push(file);
      else own.set(digest, file.path);
    }
    const ranNames = new Set([...own.keys()].flatMap((digest) => this.namesOf(digest)));
    // A workload may run an old version beside the new one, to compare them.
    const standsIn = ({ path: file, content }: LoadedFile) => {
      const digest = rival?.recognize(content);
      if (digest !== undefined) return !rival?.namesOf(digest).some((name) => ranNames.has(name));
      return (
        own.size === 0 && !ranUnkept && this.names.has(path.basename(file)) && !SYSTEM_LIBRARY.test(file)
      );
    };
    return { own, impostors: unique(strangers.filter(standsIn).map((file) => file.path)) };
  }

  private namesOf(digest: string): string[] {
    return [...(this.namesByDigest.get(digest) ?? [])];
  }
}
