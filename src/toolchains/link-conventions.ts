// What GCC and Clang put into every program, as far as it matters when several linked files become one.
import { objectsIn, thinMembers } from '../binary/binaries.js';
import { elfSections } from '../binary/elf.js';

/** The shared libraries that come with a compiler. */
export const OF_COMPILER = /^lib(gcc_s|stdc\+\+|c\+\+(abi)?|unwind)\.so/;

/** Whether a weak symbol has no state and is the same everywhere: an inline function, a class's tables, or the compiler's own. */
export const isAnyCopyAlike = (name: string, demangled: string): boolean =>
  /^(_ZT[VTCIS]|DW\.ref\.|__clang_call_terminate$|__x86\.|__llvm_|__prof[cdv]_)/.test(name) ||
  (name.startsWith('_Z') && /\)( const| volatile| &&?)*$/.test(demangled));

/** Whether its constructors run in the order of the link's inputs. A priority or LTO changes that. Bitcode has no sections. */
export const keepsOrder = (file: string): boolean =>
  thinMembers(file).length > 0 ||
  objectsIn(file)
    .map(elfSections)
    .every(
      (sections) =>
        sections.length > 0 &&
        !sections.some(({ name }) => /^\.(init_array\.|ctors|gnu\.lto_|llvm\.lto)/.test(name)),
    );
