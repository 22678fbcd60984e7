// Converts LLVM's binary profiles to and from pgokit's own form, with llvm-profdata.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { fileSha256, isFile, makeFolder, move, readRange, remove } from '../../system/files.js';
import { withTemporaryFolder } from '../../system/host.js';
import { linesOf } from '../../system/lines.js';
import { errorExcerpt } from '../../system/logs.js';
import { runAndCapture, type Place } from '../../system/processes.js';
import { llvmVersionOf } from '../../toolchains/llvm/versions.js';
import { LONG_AGO } from '../../workspace/build-output.js';
import type { Tree } from '../../workspace/tree.js';
import type { LlvmCounts } from './schema.js';
import { forVersion, hasVtables, parseLlvmText, printLlvmText, type Rename } from './text.js';

/** The version is in the file's second 64-bit word, whose upper half holds flags. */
export function rawFormatOf(file: string): string | undefined {
  const head = readRange(file, 0, 16);
  if (head.length < 16) return undefined;
  return `llvm-${head[0] === 0xff ? head.readUInt32BE(12) : head.readUInt32LE(8)}`;
}

/** NaN if the tool does not print its version. */
export async function mergerVersion(merger: string, place?: Place): Promise<number> {
  const { stdout } = await runAndCapture([merger, 'merge', '--version'], place);
  return parseInt(llvmVersionOf(/LLVM version (\d+)/.exec(stdout)?.[1] ?? '', stdout));
}

/** Reports damaged files, and merges again without them, so that none of their counts are in the result. */
export function readLlvmProfiles(
  merger: string,
  files: readonly string[],
  tree: Tree,
  place: Place,
  onDamaged: (file: string, problem: string) => void,
): Promise<LlvmCounts> {
  return withTemporaryFolder('merge', async (scratch) => {
    const [list, text] = [path.join(scratch, 'inputs'), path.join(scratch, 'profile.txt')];
    const readText = () => parseLlvmText(linesOf(text), (name) => tree.portable(name));
    const damaged = new Set<string>();
    for (let left = files; left.length > 0; left = left.filter((file) => !damaged.has(file))) {
      fs.writeFileSync(list, left.map((file) => `1,${file}\n`).join(''));
      // Sparse, because LLVM optimizes a function with all-zero counts for size, but one with no record normally.
      const args = ['merge', '--text', '--sparse', '--failure-mode=all', `--input-files=${list}`, '-o', text];
      const { status, stderr } = await runAndCapture([merger, ...args], place);
      const complaints = [...stderr.matchAll(/^(?:warning|error): (.+?): (.*)$/gm)].filter(([, file = '']) =>
        left.includes(file),
      );
      for (const [, file = '', problem = ''] of complaints) {
        damaged.add(file);
        onDamaged(file, problem);
      }
      if (complaints.length > 0) continue;
      requireSuccess(merger, { status, stderr });
      const counts = readText();
      if (!hasVtables(counts)) return counts;
      // Without this option, which older versions lack, every vtable is an "External Symbol".
      requireSuccess(merger, await runAndCapture([merger, ...args, '--keep-vtable-symbols'], place));
      return readText();
    }
    return { header: [], functions: [] };
  });
}

/** The returned file is named after a hash of its content, so that compiler caches can key on its name. */
export async function writeIndexedProfile(
  merger: string,
  llvm: LlvmCounts,
  rename: Rename,
  folder: string,
  place: Place,
): Promise<string> {
  const isRecent = llvm.traces !== undefined || hasVtables(llvm);
  const readable = isRecent ? forVersion(llvm, await mergerVersion(merger, place)) : llvm;
  const scratch = fs.mkdtempSync(path.join(makeFolder(folder), 'writing-'));
  try {
    const [text, indexed] = [path.join(scratch, 'profile.txt'), path.join(scratch, 'profile.profdata')];
    const descriptor = fs.openSync(text, 'w');
    for (const record of printLlvmText(readable, rename)) fs.appendFileSync(descriptor, record);
    fs.closeSync(descriptor);
    const file = path.join(folder, `${shortDigest(merger, fileSha256(text))}.profdata`);
    if (isFile(file)) return file;
    requireSuccess(merger, await runAndCapture([merger, 'merge', text, '-o', indexed], place));
    // The file is written during a build's first compile. With a current mtime, cargo would consider that compile
    // stale.
    fs.utimesSync(indexed, LONG_AGO, LONG_AGO);
    move(indexed, file);
    return file;
  } finally {
    remove(scratch);
  }
}

function requireSuccess(merger: string, { status, stderr }: { status: number; stderr: string }): void {
  if (status === 0) return;
  const fix = 'Run `pgokit doctor`, and check that the disk is not full.';
  throw new Failure('merge-failed', `${merger} ended with status ${status}.`, fix, errorExcerpt(stderr));
}
