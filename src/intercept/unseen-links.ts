// Without the guard, as on macOS, lld-link called by its full path bypasses every shim. It does read extra arguments
// from the _LINK_ variable, which is how such links get the profile runtime.
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { windowsWord } from '../base/windows-words.js';
import { writeWhole } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { isWindows } from '../system/platform.js';
import { windowsResponseFiles } from '../toolchains/cl/response-files.js';

/** Names a response file in `env`, and returns the function that updates it as the arguments become known. */
export function routeUnseenLinks(env: Environment, folder: string, words?: () => string[]): () => void {
  // On Windows, lib.exe is link.exe under another name, and would be given the same arguments.
  if (isWindows || !words) return () => undefined;
  const file = path.join(folder, 'unseen-links.rsp');
  env._LINK_ = [...(env._LINK_ ? [env._LINK_] : []), windowsWord(`@${file}`)].join(' ');
  let written: string[] | undefined;
  const update = () => {
    const current = words();
    if (!isDeepStrictEqual(current, written)) writeWhole(file, windowsResponseFiles.join(current));
    written = [...current];
  };
  update();
  return update;
}
