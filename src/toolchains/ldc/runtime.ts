// Finds the profile runtime that fits an LDC.
import path from 'node:path';
import { globSync } from 'tinyglobby';
import { remove, statOf } from '../../system/files.js';
import { ask } from '../../system/processes.js';
import type { Toolchain } from '../family.js';
import { runtimeInLinkLine } from '../llvm/runtime.js';
import { parseTriple } from '../target.js';

/** `sample` are the arguments that build a program called `runtime-search` in `scratch`. */
export async function findLdcRuntime(
  toolchain: Toolchain,
  sample: readonly string[],
  scratch: string,
): Promise<string | undefined> {
  const counts = path.join(scratch, 'runtime-search.profraw');
  const link = (extra: string[]) =>
    toolchain.ask([...extra, `-fprofile-generate=${counts}`, ...sample], scratch);
  // LDC looks for its runtime only while it links.
  const own = runtimeInLinkLine((await link(['-v'])).stdout);
  if (own) return own;

  // Some builds of LDC come without one, conda-forge's among them. A runtime of another raw format writes nothing.
  for (const spare of clangRuntimes(toolchain)) {
    remove(counts);
    if ((await link([`-L=${spare}`])).status !== 0) continue;
    const { status } = await ask([path.join(scratch, 'runtime-search')], {
      env: { ...toolchain.env, LLVM_PROFILE_FILE: counts },
    });
    if (status === 0 && statOf(counts)?.size) return spare;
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
