// The environment variables that instrumented code reads, and the strings that identify such code.
import { isLinked, objectsIn } from '../binary/binaries.js';
import { elfSections } from '../binary/elf.js';
import { fileHolds } from '../system/files.js';

/** These are unset, because they would redirect the counts. */
export const PROFILE_LOCATIONS = {
  PGOKIT_COUNTS: undefined,
  LLVM_PROFILE_FILE: undefined,
  GCOV_PREFIX: undefined,
  GCOV_PREFIX_STRIP: undefined,
};

/** A function in runtime/go. Go keeps function names even in a stripped executable. */
const GO_MARK = 'runtime/pprof.pgokitAtExit';

/** The names of LLVM's counter sections, and a variable that only libgcov reads. */
const INSTRUMENTATION_MARKS = ['__llvm_prf_cnts', '.lprfc', 'GCOV_PREFIX_STRIP', GO_MARK];

/** Gives false positives for programs such as compilers, which have these strings as data. Compare with the baseline. */
export function looksInstrumented(file: string): boolean {
  const objects = objectsIn(file).map(elfSections);
  if (objects.every((sections) => sections.length === 0)) return fileHolds(file, INSTRUMENTATION_MARKS);
  if (objects.some((sections) => sections.some(({ name }) => name === '__llvm_prf_cnts'))) return true;
  return fileHolds(file, isLinked(file) ? ['GCOV_PREFIX_STRIP', GO_MARK] : ['__gcov_merge_add']);
}
