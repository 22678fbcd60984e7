// Helpers that the families' `Reporter`s share.
import fs from 'node:fs';
import path from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { isFile, listFolder } from '../../system/files.js';
import type { Job, CompileReport } from '../family.js';
import { launchedBy } from '../job.js';
import { addLlvmRemarks } from '../llvm/remarks.js';
import { addJsonStatistics, takeLlvmReports } from '../llvm/reports.js';

export const WHY = 'reports what the optimizer does';

export const LLVM_ADVICE =
  'Use a compiler whose LLVM was built with -DLLVM_ENABLE_ASSERTIONS=ON or -DLLVM_FORCE_ENABLE_STATS=ON.';

/** The names that `readLlvmReports` looks for. */
export const llvmFiles = (folder: string) => ({
  statistics: path.join(folder, 'statistics.json'),
  reports: path.join(folder, 'reports.txt'),
  remarks: path.join(folder, 'remarks.yaml'),
  stdout: path.join(folder, 'stdout.yaml'),
});

export const textIn = (file: string): string => (isFile(file) ? fs.readFileSync(file, 'utf8') : '');

const PIECE_BYTES = 1 << 16;
const PIECES_AT_ONCE = 64;

/** Reads a file as latin1 chunks. It reads synchronously, because a stream would cost as much as the parsing. */
export async function* bytesAsText(file: string): AsyncGenerator<string> {
  const [descriptor, buffer] = [fs.openSync(file, 'r'), Buffer.allocUnsafe(PIECE_BYTES)];
  try {
    for (let piece = 1, length; (length = fs.readSync(descriptor, buffer)) > 0; piece++) {
      yield buffer.toString('latin1', 0, length);
      // Yield to the event loop, since other compiles are waiting for the broker.
      if (piece % PIECES_AT_ONCE === 0) await setImmediate();
    }
  } finally {
    fs.closeSync(descriptor);
  }
}

/** For reports that a compiler can print only on stdout. */
export const withStdoutIn = (job: Job, file: string): Job =>
  launchedBy(job, ['/bin/sh', '-c', 'exec "$@" >"$0"', file]);

export async function readLlvmReports(
  { folder, origin, figures, misses }: CompileReport,
  beforeLto: boolean,
): Promise<void> {
  const files = llvmFiles(folder);
  takeLlvmReports(textIn(files.reports), figures);
  addJsonStatistics(textIn(files.statistics), figures);
  for (const name of listFolder(folder).filter((each) => each.endsWith('.yaml')))
    await addLlvmRemarks(bytesAsText(path.join(folder, name)), { ...origin, beforeLto }, figures, misses);
}
