// Line coverage for Clang and rustc, which llvm-cov computes from the coverage mapping in each binary.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { outputsOf } from '../../intercept/ledger.js';
import { sourceNamer } from '../source-names.js';
import { binaryKind, isLinked, objectsIn } from '../../binary/binaries.js';
import { elfSections } from '../../binary/elf.js';
import { isProgram, realPath } from '../../system/files.js';
import { readImage } from '../../binary/images.js';
import { gnuResponseFiles } from '../../toolchains/arguments/response-files.js';
import { countsIn, type LineSource } from '../format.js';
import { addLcov, type LineCounts } from '../line-counts.js';
import { linesFrom } from '../tool-output.js';
import { llvmCounts } from './counts.js';
import { writeIndexedProfile } from './profdata.js';

/** The llvm-cov from the same installation as the llvm-profdata that the probe chose. */
function llvmCovBeside(merger: string): string {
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
  // llvm-cov rejects an archive if any member has no mapping.
  return (
    members.length > 0 && members.every((sections) => sections.some(({ name }) => name === '__llvm_covmap'))
  );
}

/** Linked files come first, so that an archive adds only the code that none of them contains. */
function mappedBinaries({ ledger, tree, binaries }: LineSource): string[] {
  const files = [...ledger.links().flatMap(outputsOf), ...binaries()].map((name) =>
    realPath(tree.path(name)),
  );
  return unique(files)
    .filter(hasMapping)
    .sort((a, b) => Number(isLinked(b)) - Number(isLinked(a)));
}

export async function addLines(source: LineSource, scratch: string, counts: LineCounts): Promise<void> {
  const { tree, place, probeResults, trained } = source;
  const merger = probeResults.llvm?.merger;
  if (merger === undefined) return;
  const llvmCov = llvmCovBeside(merger);
  const [first, ...others] = mappedBinaries(source);
  if (first === undefined) {
    const message = 'No program or library that the build left has a coverage mapping.';
    throw new Failure(
      'no-artifacts',
      message,
      'Keep the programs that the training runs, and do not remove their __llvm_covmap section.',
    );
  }
  const frontEnd = { ...countsIn(trained, llvmCounts), header: [':fe'] };
  const indexed = await writeIndexedProfile(merger, frontEnd, (name) => tree.local(name), scratch, place);
  const list = path.join(scratch, 'arguments');
  fs.writeFileSync(
    list,
    gnuResponseFiles.join([`-instr-profile=${indexed}`, first, ...others.map((file) => `-object=${file}`)]),
  );
  const nameOf = sourceNamer(source);
  const records = await linesFrom([llvmCov, 'export', '-format=lcov', `@${list}`], scratch, place);
  addLcov(records, (file) => nameOf(file) ?? file, counts);
}
