// Finds a program's #[global_allocator], which leaves no symbol once it is inlined or stripped.
import fs from 'node:fs';
import path from 'node:path';
import { isFile, listFolder, readRange } from '../../system/files.js';
import { withTemporaryFolder } from '../../system/host.js';
import { printArguments, withoutFlag } from '../arguments/arguments.js';
import type { Job } from '../family.js';
import { uncached, withVariables } from '../job.js';
import { parseRustc } from './plan.js';

/** The symbol that the attribute defines. */
const ALLOCATES = '__(rust|rg)_alloc';

/** Reads the archive's symbol index, which is its first member. */
function definesAllocator(archive: string): boolean {
  const size = parseInt(readRange(archive, 56, 10).toString());
  return RegExp(`${ALLOCATES}\0`).test(readRange(archive, 68, size || 0).toString('latin1'));
}

/** Searching the source is not enough, because the attribute is often conditional on another target. */
export async function hasGlobalAllocator(job: Job, run: (job: Job) => Promise<unknown>): Promise<boolean> {
  const { files, folders } = job.step.inputs;
  const inFolders = folders.flatMap((folder) =>
    listFolder(path.resolve(job.cwd, folder)).map((name) => path.join(folder, name)),
  );
  const crates = [...files, ...inFolders].map((file) => path.resolve(job.cwd, file));
  if (crates.some((file) => file.endsWith('.rlib') && isFile(file) && definesAllocator(file))) return true;

  return withTemporaryFolder('expanded', async (folder) => {
    const expanded = path.join(folder, 'crate.rs');
    const kept = printArguments(withoutFlag(parseRustc(job.step.args), /^(-o|--emit|--out-dir)$/));
    const args = ['-Zunpretty=expanded', '-o', expanded, ...kept];
    await run(withVariables({ ...uncached(job), args, captureStderr: true }, { RUSTC_BOOTSTRAP: '1' }));
    return isFile(expanded) && RegExp(`fn ${ALLOCATES}\\(`).test(fs.readFileSync(expanded, 'latin1'));
  });
}
