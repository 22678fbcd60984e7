// Exports an indexed profile, with the flags that make a compile use it as pgokit's own compiles do.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { toolchainLabel, type Toolchain } from '../../toolchains/family.js';
import { countsIn, type Applying, type Export } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { contextCounts, llvmCounts } from './counts.js';
import { llvmProfilingOf } from './options.js';
import { writeIndexedProfile } from './profdata.js';
import type { Rename } from './text.js';

/** The file that Clang looks for in a folder. */
const NAME = 'default.profdata';

/** Context-sensitive counts go in the same file as those of the first training cycle. */
export function writeWholeProfile(
  { profile, tree, folder, place }: Applying,
  merger: string,
  rename: Rename = (name) => tree.local(name),
): Promise<string> {
  const [first, inContext] = [countsIn(profile, llvmCounts), countsIn(profile, contextCounts)];
  const counts =
    inContext.length > 0
      ? { ...first, header: [':csir'], functions: [...first.functions, ...inContext] }
      : first;
  return writeIndexedProfile(merger, counts, rename, folder, place);
}

export async function exportLlvm(
  setting: Applying,
  toolchain: Toolchain,
  probed: ProbeResult,
): Promise<Export> {
  const { merger, spelling = 0 } = probed;
  if (merger === undefined) throw new Error(`the probe found no llvm-profdata for ${toolchain.path}`);
  const { kind, valueProfiling } = setting.profile.settings;
  const profiling = llvmProfilingOf(toolchain.family);
  const { useSpellings, tolerateMismatch, frontEnd } = profiling;
  const use =
    kind === 'front-end' ? frontEnd && ((file: string) => frontEnd.use(file)) : useSpellings[spelling];
  if (!use) {
    const message = `The profile comes from front-end instrumentation, which ${toolchainLabel(toolchain)} cannot read.`;
    throw new Failure('profile-unused', message, 'Train again without `kind` under [instrument].');
  }
  const values =
    kind === 'front-end' ? valueProfiling && '-enable-value-profiling' : !valueProfiling && '-disable-vp';
  const options = ['-pgso=false', ...(values ? [values] : [])].flatMap((option) =>
    profiling.llvmOption(option),
  );
  // Links get the same flags, and Clang would warn there that these are unused.
  if (options.includes('-mllvm')) options.push('-Qunused-arguments');
  return {
    files: new Map([[NAME, fs.readFileSync(await writeWholeProfile(setting, merger))]]),
    flags: (folder) => [...use(path.join(folder, NAME)), ...(kind ? [] : tolerateMismatch), ...options],
  };
}
