// Keeps logs small. A workload may print gigabytes, which are needed only while they are compared.
import fs from 'node:fs';
import { describeBytes } from '../base/wording.js';
import { linkStatOf } from '../system/file-names.js';
import { readRange, walk, writeWhole } from '../system/files.js';

const HEAD_BYTES = 1 << 20;
/** Longer than any excerpt, so that no excerpt starts at the cut, which may be in the middle of a secret. */
const TAIL_BYTES = 2 << 20;
const LONGEST_LOG = 4 << 20;

/** Cuts the middle out of each long file below `folder`. */
export function trimLogs(folder: string): void {
  if (!linkStatOf(folder)?.isDirectory()) return;
  for (const log of walk(folder)) {
    const stats = fs.lstatSync(log);
    if (!stats.isFile() || stats.size <= LONGEST_LOG) continue;
    const gap = `\n[pgokit left out ${describeBytes(stats.size - HEAD_BYTES - TAIL_BYTES)} here]\n`;
    const [head, tail] = [readRange(log, 0, HEAD_BYTES), readRange(log, stats.size - TAIL_BYTES, TAIL_BYTES)];
    // Free the space first, because the disk may be full.
    fs.unlinkSync(log);
    writeWhole(log, Buffer.concat([head, Buffer.from(gap), tail]));
  }
}
