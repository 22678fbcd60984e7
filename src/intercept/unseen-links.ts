// Without the guard, as on macOS, lld-link called by its full path bypasses every shim. It does read extra arguments
// from the _LINK_ variable, which is how such links get the profile runtime.
import path from 'node:path';
import { windowsWord } from '../base/windows-words.js';
import { writeWhole } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { isWindows } from '../system/platform.js';
import { windowsResponseFiles } from '../toolchains/cl/response-files.js';

/** _LINK_ names a response file, because the arguments become known only while the build runs. */
export class UnseenLinks {
  readonly env: Environment = {};
  private readonly file: string;
  private written: string | undefined;

  constructor(
    folder: string,
    { _LINK_: own }: Environment,
    private readonly words: (() => string[]) | undefined,
  ) {
    this.file = path.join(folder, 'unseen-links.rsp');
    // On Windows, lib.exe is link.exe under another name, and would be given the same arguments.
    if (isWindows || !words) return;
    this.env = { _LINK_: [...(own ? [own] : []), windowsWord(`@${this.file}`)].join(' ') };
    this.update();
  }

  update(): void {
    const words = this.env._LINK_ === undefined ? undefined : this.words?.();
    if (!words || words.join('\0') === this.written) return;
    writeWhole(this.file, windowsResponseFiles.join(words));
    this.written = words.join('\0');
  }
}
