// Finds a profile runtime that works with an LDC.
import path from 'node:path';
import { globSync } from 'tinyglobby';
import { remove, statOf } from '../../system/files.js';
import { runAndCapture } from '../../system/processes.js';
import type { Toolchain } from '../family.js';
import { runtimeInLinkLine } from '../llvm/profiling.js';
import { parseTriple } from '../target.js';

/** `buildArgs` has the arguments that build a program named `runtime-search` in `scratch`. */
export async function findLdcRuntime(
  toolchain: Toolchain,
  buildArgs: readonly string[],
  scratch: string,
): Promise<string | undefined> {
  const counts = path.join(scratch, 'runtime-search.profraw');
  const link = (extra: string[]) =>
    toolchain.ask([...extra, `-fprofile-generate=${counts}`, ...buildArgs], scratch);
  // LDC looks for its runtime only while it links.
  const own = runtimeInLinkLine((await link(['-v'])).stdout);
  if (own) return own;

  // Some LDC builds, such as conda-forge's, have no runtime, so try Clang's. One with the wrong raw format writes
  // nothing.
  for (const candidate of clangRuntimes(toolchain)) {
    remove(counts);
    if ((await link([`-L=${candidate}`])).status !== 0) continue;
    const { status } = await runAndCapture([path.join(scratch, 'runtime-search')], {
      env: { ...toolchain.env, LLVM_PROFILE_FILE: counts },
    });
    if (status === 0 && statOf(counts)?.size) return candidate;
  }
  return undefined;
}

/** Nearest version first. */
function clangRuntimes({ triple, llvmVersion = '' }: Toolchain): string[] {
  const { arch } = parseTriple(triple);
  const layouts = [`linux/libclang_rt.profile-${arch}.a`, `${arch}-*linux-gnu/libclang_rt.profile.a`];
  const installations = ['/usr/lib/clang', '/usr/lib64/clang', '/usr/local/lib/clang'];
  const distance = (file: string) =>
    Math.abs(Number(/\/clang\/(\d+)/.exec(file)?.[1]) - parseInt(llvmVersion));
  return installations
    .filter((folder) => statOf(folder))
    .flatMap((cwd) =>
      globSync(
        layouts.map((layout) => `*/lib/${layout}`),
        { cwd, absolute: true },
      ),
    )
    .sort((a, b) => distance(a) - distance(b));
}
