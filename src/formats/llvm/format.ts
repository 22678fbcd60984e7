// The LLVM format, which Clang, rustc and LDC write and read.
import { Failure } from '../../base/diagnostic.js';
import { toolchainLabel } from '../../toolchains/family.js';
import type { Tree } from '../../workspace/tree.js';
import {
  countsIn,
  type CompilerFormat,
  type ProbeProgram,
  type Tooling,
  type Trained,
  type UnrunProbeProgram,
} from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { applyLlvm } from './apply.js';
import type { LlvmCounts } from './schema.js';
import { llvmCounts, splitStaticName } from './counts.js';
import { exportLlvm } from './export.js';
import { instrumentLlvm, lacksKind } from './instrument.js';
import { addLines } from './lines.js';
import { installedMergers, mergerAdvice, mergerCandidates } from './mergers.js';
import { llvmProfilingOf } from './options.js';
import { mergerVersion, rawFormatOf, readLlvmProfiles } from './profdata.js';
import { isIrProfile } from './text.js';

/** The first version whose llvm-profdata has `--failure-mode`, and so can name each damaged file. */
const OLDEST_LLVM = 10;

export const llvm: CompilerFormat<LlvmCounts> = {
  ...llvmCounts,
  functions: ({ functions }) =>
    functions.map(({ name, hash, counts, sites = {} }) => ({
      name,
      ...splitStaticName(name),
      checksum: hash,
      counts,
      sites: Object.values(sites).flat(),
    })),
  rulesOut: (toolchain) =>
    parseInt(toolchain.llvmVersion ?? '') < OLDEST_LLVM
      ? `${toolchainLabel(toolchain)} is built on an LLVM older than ${OLDEST_LLVM}`
      : undefined,
  probe,
  probeUnrun,
  lacks: lacksKind,
  instrument: instrumentLlvm,
  apply: applyLlvm,
  export: exportLlvm,
  open,
  lines: (folder) => ({ add: (source, counts) => addLines(source, folder, counts) }),
};

/** Finds an llvm-profdata that reads this compiler's counts, and a profile-use flag that really applies its output. */
async function probe(program: ProbeProgram): ReturnType<CompilerFormat['probe']> {
  const { toolchain, runtime, raw, signal } = program;
  const rawFile = raw.files().find((file) => file.endsWith('.profraw'));
  const rawFormat = rawFile && rawFormatOf(rawFile);
  if (!rawFormat) return 'no-counts';
  let ownMergerFailed = false;
  for (const merger of await mergerCandidates(toolchain)) {
    const trained = await program.collect({ rawFormat, runtime, merger }).catch(() => undefined);
    signal.throwIfAborted();
    if (!trained || llvm.total(countsIn(trained, llvm)) === 0) continue;
    for (const spelling of llvmProfilingOf(toolchain.family).useSpellings.keys()) {
      const probed = { rawFormat, runtime, merger, spelling };
      if ((await program.apply(trained, probed)).length > 0) return probed;
    }
    // A newer llvm-profdata may read the raw file, but write a profile that this compiler cannot read.
    ownMergerFailed ||= !((await mergerVersion(merger)) > parseInt(toolchain.llvmVersion ?? ''));
  }
  if (ownMergerFailed) return 'ignored';
  const message = `No installed llvm-profdata works with ${toolchainLabel(toolchain)} (${toolchain.path}), whose raw format is ${rawFormat}.`;
  throw new Failure('merger-missing', message, mergerAdvice(toolchain));
}

/** The raw format, llvm-profdata and the flag are the same for every target of one compiler. */
async function probeUnrun(
  { toolchain, runtime }: UnrunProbeProgram,
  native: ProbeResult | undefined,
): Promise<ProbeResult> {
  if (native) return { ...native, runtime };
  const major = parseInt(toolchain.llvmVersion ?? '');
  for (const merger of await mergerCandidates(toolchain))
    if ((await mergerVersion(merger)) === major)
      return { rawFormat: `llvm-of-${major}`, runtime, merger, spelling: 0 };
  const message = `No installed llvm-profdata has the version of ${toolchainLabel(toolchain)} (${toolchain.path}).`;
  throw new Failure('merger-missing', message, mergerAdvice(toolchain));
}

async function open(file: string, tree: Tree, place: Tooling): Promise<Pick<Trained, 'settings' | 'counts'>> {
  let problem = 'no llvm-profdata is installed';
  for (const merger of await installedMergers(place.env)) {
    const problems: string[] = [];
    const counts = await readLlvmProfiles(merger, [file], tree, place, (_, found) => problems.push(found));
    problem = problems.join();
    if (problem) continue;
    const valueProfiling = counts.functions.some(({ sites }) => sites);
    return {
      settings: { valueProfiling, atomic: false, ...(!isIrProfile(counts) && { kind: 'front-end' }) },
      counts: { [llvm.name]: counts },
    };
  }
  throw new Failure(
    'bad-profile',
    `${file} cannot be read as an LLVM profile: ${problem}.`,
    'Name the folder of a saved profile, a complete .profdata or .afdo file, or a recording by perf.',
  );
}
