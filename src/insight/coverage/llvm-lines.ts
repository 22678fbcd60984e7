// Line counts of Clang and rustc, which llvm-cov works out from the mapping in each binary.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { outputsOf } from '../../intercept/ledger.js';
import { builtBinaries } from '../../pipeline/artifacts.js';
import type { Build } from '../../pipeline/build.js';
import type { Session } from '../../pipeline/session.js';
import { writeIndexedProfile } from '../../profile/profdata.js';
import type { Profile } from '../../profile/profile.js';
import { binaryKind, isLinked, objectsIn } from '../../system/binaries.js';
import { elfSections } from '../../system/elf.js';
import { isProgram, realPath } from '../../system/files.js';
import { readImage } from '../../system/images.js';
import { gnuResponseFiles } from '../../toolchains/arguments/response-files.js';
import type { Snapshot } from '../../workspace/snapshot.js';
import { sourceNamer } from '../source-names.js';
import { addLcov, type LineCounts } from './line-counts.js';
import { linesFrom } from './tool-output.js';

/** The one that came with the llvm-profdata which the probe proved. */
export function llvmCovBeside(merger: string): string {
  const beside = (file: string) =>
    path.join(path.dirname(file), path.basename(file).replace(/\w+-profdata/, 'llvm-cov'));
  const found = [merger, realPath(merger)]
    .map(beside)
    .find((file) => file.includes('llvm-cov') && isProgram(file));
  if (found) return found;
  const fix =
    'Install it from the same LLVM: on Debian it is in the package llvm-N, and for Rust in `rustup component add llvm-tools`.';
  throw new Failure('coverage-tool-missing', `There is no llvm-cov beside ${merger}.`, fix);
}

function hasMapping(file: string): boolean {
  if (isLinked(file))
    return readImage(file)?.sections.some(({ name }) => /^(__llvm_covmap|\.lcovmap)/.test(name)) ?? false;
  const members = binaryKind(file) === 'archive' ? objectsIn(file).map(elfSections) : [];
  // llvm-cov refuses an archive with a member that has no mapping.
  return (
    members.length > 0 && members.every((sections) => sections.some(({ name }) => name === '__llvm_covmap'))
  );
}

/** Programs come first. An archive adds only the code that none of them took from it. */
function mappedBinaries(build: Build, snapshot: Snapshot): string[] {
  const linked = build.ledger
    .succeeded()
    .flatMap((entry) => (entry.link && !entry.purpose ? outputsOf(entry) : []));
  const files = [...linked, ...builtBinaries(build, snapshot)].map((name) => realPath(build.tree.path(name)));
  return unique(files)
    .filter(hasMapping)
    .sort((a, b) => Number(isLinked(b)) - Number(isLinked(a)));
}

export interface LlvmSource {
  build: Build;
  snapshot: Snapshot;
  merger: string;
  llvm: Profile['llvm'];
  scratch: string;
}

export async function addLlvmLines(session: Session, source: LlvmSource, counts: LineCounts): Promise<void> {
  const { build, merger, llvm, scratch } = source;
  const [first, ...others] = mappedBinaries(build, source.snapshot);
  if (first === undefined) {
    const message = 'No program or library that the build left has a coverage mapping.';
    throw new Failure(
      'no-artifacts',
      message,
      'Keep the programs that the training runs, and do not remove their __llvm_covmap section.',
    );
  }
  const { env, signal } = session;
  const local = (name: string) => build.tree.local(name);
  const indexed = await writeIndexedProfile(merger, { ...llvm, header: [':fe'] }, local, scratch, {
    env,
    signal,
  });
  const list = path.join(scratch, 'arguments');
  fs.writeFileSync(
    list,
    gnuResponseFiles.join([`-instr-profile=${indexed}`, first, ...others.map((file) => `-object=${file}`)]),
  );
  const nameOf = sourceNamer(build);
  const records = linesFrom([llvmCovBeside(merger), 'export', '-format=lcov', `@${list}`], scratch, session);
  await addLcov(records, (file) => nameOf(file) ?? file, counts);
}
