// What instrumented code reads and holds, whoever instrumented it.
import { isLinked, objectsIn } from '../binary/binaries.js';
import { elfSections } from '../binary/elf.js';
import { fileHolds } from '../system/files.js';

/** These would send counts somewhere else. */
export const PROFILE_LOCATIONS = {
  PGOKIT_COUNTS: undefined,
  LLVM_PROFILE_FILE: undefined,
  GCOV_PREFIX: undefined,
  GCOV_PREFIX_STRIP: undefined,
};

/** A function of runtime/go. Go keeps the names of functions even in a stripped program. */
const GO_MARK = 'runtime/pprof.pgokitAtExit';

/** The names of LLVM's counter sections, and a variable that only libgcov reads. */
const INSTRUMENTATION_MARKS = ['__llvm_prf_cnts', '.lprfc', 'GCOV_PREFIX_STRIP', GO_MARK];

/** Programs such as compilers hold these marks as data, so compare with a plain build where there is one. */
export function looksInstrumented(file: string): boolean {
  const objects = objectsIn(file).map(elfSections);
  if (objects.every((sections) => sections.length === 0)) return fileHolds(file, INSTRUMENTATION_MARKS);
  if (objects.some((sections) => sections.some(({ name }) => name === '__llvm_prf_cnts'))) return true;
  return fileHolds(file, isLinked(file) ? ['GCOV_PREFIX_STRIP', GO_MARK] : ['__gcov_merge_add']);
}
