// The driver dialect that GCC and Clang share, from their option references.
import { argumentParser, wordList } from '../arguments/arguments.js';
import type { Language } from '../family.js';

export const parseGnu = argumentParser({
  separate: wordList(`
    --param --sysroot --target -target --output --language --include --include-directory --define-macro
    --undefine-macro --library-directory --config --gcc-toolchain -gcc-toolchain --serialize-diagnostics
    -serialize-diagnostics -specs --specs -wrapper -aux-info -dumpbase -dumpbase-ext -dumpdir -arch -mllvm
    -Xlinker -Xassembler -Xpreprocessor -Xclang -Xanalyzer -Xarch_host -Xarch_device -Xopenmp-target -Xcuda-ptxas
    -Xoffload-linker -include-pch -isystem-after -cxx-isystem -ivfsoverlay -resource-dir -working-directory
    -dependency-file -fdebug-compilation-dir -meabi -mthread-model -rpath -e -z -framework -weak_framework
    -install_name -compatibility_version -current_version -undefined -exported_symbols_list -bundle_loader
    -force_load -filelist --imacros --include-directory-after --include-prefix --include-with-prefix
    --include-with-prefix-after --include-with-prefix-before --assert --dump --dumpbase --dumpbase-ext --dumpdir
    --entry --for-assembler --for-linker --force-link --prefix --machine --std --stdlib --rtlib --output-pch
    --system-header-prefix --no-system-header-prefix --vfsoverlay -vfsoverlay -imultiarch -fintrinsic-modules-path
    -Hd -Hf -Xf -ccc-install-dir -ccc-gcc-name -gen-cdb-fragment-path -darwin-target-variant
    -darwin-target-variant-triple -dependency-dot -dsym-dir -fmodules-user-build-path -module-dependency-dir
    -fmodule-implementation-of -iapinotes-modules -stdlib++-isystem -mmlir -Xclangas -Xcuda-fatbinary -Xflang
    -unexported_symbols_list -weak_library -lazy_framework -lazy_library -reexport_framework -umbrella
    -sub_library -sub_umbrella -allowable_client -client_name -init -image_base -dylib_file -pagezero_size
    -multiply_defined`),
  attachable: wordList(`
    -o -x -I -D -U -L -l -B -F -T -u -A -J -MF -MT -MQ -MJ -include -imacros -isystem -iquote -idirafter
    -iprefix -iwithprefix -iwithprefixbefore -isysroot -imultilib -iframework -iframeworkwithsysroot -iwithsysroot`),
  attached: ['-Wl,', '-Wp,', '-Wa,'],
  lookalikes: /^-(undef$|unwindlib|objc|object|openmp)/,
});

export const OUTPUT = /^(-o|--output)$/;
export const LANGUAGE = /^(-x|--language)$/;
export const MAKES_NO_CODE =
  /^(-E|-M|-MM|-###|--version|--help|--target-help|--?print-.*|-dump(version|fullversion|machine|specs)|-fsyntax-only|-cc1(as)?|--analyze|--precompile|-emit-ast)$/;
export const FOR_LINKER =
  /^(-l|-L|-Wl,|-Xlinker|--for-linker|--force-link|--entry|-T|-u|-e|-z|-rpath|-framework)$/;
export const DEPENDENCY_FILE = /^-M(M?D|[FTQJP])$/;
export const CHOOSES_TARGET =
  /^(--?target|-m(32|64|x32|abi|float-abi)|-arch|--sysroot|-isysroot|--?specs|-B|--?gcc-toolchain|-resource-dir|--?rtlib|-fuse-ld|--ld-path)$/;
export const OWN_PROFILING =
  /^(--?coverage|-ftest-coverage|-fauto-profile|-f(no-)?(branch-probabilities|profile-(arcs|generate|use|instr-generate|instr-use|sample-use))|-fcs-profile-generate)$/;

const SUFFIXES: [RegExp, Language | 'header'][] = [
  [/\.(c|i|m|mi)$/, 'c'],
  [/\.(cc|cp|cxx|cpp|CPP|c\+\+|C|ii|mm|M|mii|cppm|ccm|cxxm|c\+\+m|iim|ixx|pcm)$/, 'cpp'],
  [/\.(h|hh|H|hp|hxx|hpp|HPP|h\+\+|tcc)$/, 'header'],
  [/\.(s|S|sx|asm)$/, 'assembly'],
  [/\.(f|for|ftn|fpp|f90|f95|f03|f08)$/i, 'fortran'],
  [/\.d$/, 'd'],
  [/\.(go|adb|ads|cu|hip|cl|ll)$/, 'other'],
];

const NAMES: [RegExp, Language | 'header'][] = [
  [/header/, 'header'],
  [/^((objective-)?c\+\+|pcm$)/, 'cpp'],
  [/^(c|cpp-output|objective-c.*)$/, 'c'],
  [/^assembler/, 'assembly'],
  [/^f(77|95)/, 'fortran'],
  [/^d$/, 'd'],
];

/** `forced` is the value of the `-x` in effect. Undefined means that the file goes to the linker. */
export function languageOf(file: string, forced: string | undefined): Language | 'header' | undefined {
  if (forced === undefined) return SUFFIXES.find(([pattern]) => pattern.test(file))?.[1];
  return NAMES.find(([pattern]) => pattern.test(forced))?.[1] ?? 'other';
}

export function hasDebugInfo(args: readonly string[]): boolean {
  const level = args.findLast((word) => /^-g((gdb)?\d?|dwarf(-\d)?|line-tables-only|mlt)$/.test(word));
  return level !== undefined && !level.endsWith('0');
}
