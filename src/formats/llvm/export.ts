// Exports an indexed profile, with the flags that make a compile use it as pgokit's own compiles do.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { toolchainLabel, type Toolchain } from '../../toolchains/family.js';
import { countsIn, type Applying, type Export } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { contextCounts, llvmCounts } from './counts.js';
import { llvmProfilingOf, useFlags, valueOption } from './options.js';
import { writeIndexedProfile } from './profdata.js';
import type { Rename } from './text.js';

/** The file that Clang looks for in a folder. */
const NAME = 'default.profdata';

/** Context-sensitive counts go in the same file as those of the first training cycle. */
export function writeWholeProfile(
  { profile, tree, folder, place }: Applying,
  { merger }: ProbeResult,
  rename: Rename = (name) => tree.local(name),
): Promise<string> {
  if (merger === undefined) throw new Error('the probe found no llvm-profdata');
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
  const { settings } = setting.profile;
  const use = useFlags(toolchain.family, settings, probed.spelling);
  if (!use) {
    const message = `The profile comes from front-end instrumentation, which ${toolchainLabel(toolchain)} cannot read.`;
    throw new Failure('profile-unused', message, 'Train again without `kind` under [instrument].');
  }
  const profiling = llvmProfilingOf(toolchain.family);
  const [name, isOn] = valueOption(settings);
  const options = ['-pgso=false', ...(isOn ? [`-${name}`] : [])].flatMap((each) =>
    profiling.llvmOption(each),
  );
  // Links get the same flags, and Clang would warn there that these are unused.
  if (options.includes('-mllvm')) options.push('-Qunused-arguments');
  return {
    files: new Map([[NAME, fs.readFileSync(await writeWholeProfile(setting, probed))]]),
    flags: (folder) => [...use(path.join(folder, NAME)), ...options],
  };
}
