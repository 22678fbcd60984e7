import fs from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { Export } from '../format.js';
import type { PprofCounts } from './counts.js';
import { printPprof, SIGNATURE } from './files.js';

/** Go applies a file of this name automatically, if it is in the folder of a main package. */
const NAME = 'default.pgo';

function isSigned(file: string): boolean {
  try {
    return gunzipSync(fs.readFileSync(file)).includes(SIGNATURE);
  } catch {
    return false;
  }
}

export const exportPprof = ({ functions }: PprofCounts): Export => ({
  files: new Map([[NAME, printPprof(functions)]]),
  flags: (folder) => [`-pgo=${path.join(folder, NAME)}`],
  isSigned,
});
