// The dialect that cl and clang-cl share, from their option references.
import { argumentParser, printArguments, wordList, type Argument } from '../arguments/arguments.js';
import type { Language } from '../family.js';

const SEPARATE = wordList(`
  --target -target --config -resource-dir -mllvm -Xclang -Xlinker -Xpreprocessor -vctoolsversion -winsdkversion
  -sourceDependencies -sourceDependencies:directives -scanDependencies -reference -headerUnit -headerUnit:angle
  -headerUnit:quote -ifcOutput -ifcSearchDir -ifcMap -experimental:log -analyze:log -analyze:plugin -analyze:ruleset
  -fdebug-compilation-dir`);

const ATTACHABLE = wordList(`
  -D -U -I -AI -FI -FU -Tc -Tp -o -imsvc -external:I -Fo: -Fe: -Fd: -Fp: -Fi: -Fm: -FR: -winsysroot -winsdkdir
  -vctoolsdir -diasdkdir -vfsoverlay`);

const ATTACHED = wordList(`-Fo -Fe -Fa -Fd -Fp -Fi -Fm -FR -Fr -Yc -Yu -Yl -clang: -doc -pathmap: -d1 -d2`);

const TAKES_A_PATH = [...ATTACHABLE, ...ATTACHED].filter((flag) => !/^-d(oc|\d)$/.test(flag));

/** Distinguishes a flag such as /O2 from a path such as /tmp/a.c, as clang-cl does by its table of flags. */
function dashed(word: string): string {
  if (!word.startsWith('/') || word.length < 2) return word;
  const flag = `-${word.slice(1)}`;
  return TAKES_A_PATH.some((each) => flag.startsWith(each)) || !/^[^:=]*[./\\]/.test(flag) ? flag : word;
}

/**
 * `words` keeps the spelling, and `flag` always begins with a dash: `/O2` has the flag `-O2`.
 * `/link` and all that follows it is one argument, whose flag is `-link`.
 */
export const parseCl = argumentParser({
  separate: SEPARATE,
  attachable: ATTACHABLE,
  attached: ATTACHED,
  lookalikes: /^-(openmp|options:|object)/,
  takesRest: '-link',
  dashed,
});

/** What follows `/link`. */
export const linkerWordsOf = (parsed: readonly Argument[]): string[] =>
  parsed.find(({ flag }) => flag === '-link')?.words.slice(1) ?? [];

/** Appends flags, but before `--` and `/link`. */
export function addClFlags(args: readonly string[], flags: readonly string[]): string[] {
  const parsed = parseCl(args);
  const end = parsed.findIndex(({ flag }) => flag === '--' || flag === '-link');
  const at = end < 0 ? args.length : printArguments(parsed.slice(0, end)).length;
  return [...args.slice(0, at), ...flags, ...args.slice(at)];
}

/** Inserts linker arguments right after `/link`, before the command's own. */
export function addClLinkerWords(args: readonly string[], added: readonly string[]): string[] {
  const parsed = parseCl(args);
  // After `--`, `/link` would be a file. So drop `--`, and respell any file that looks like a flag.
  const rest = parsed.flatMap(({ flag, value = '', words }) =>
    flag === undefined ? unmistakable(value) : flag === '--' || flag === '-link' ? [] : words,
  );
  return [...rest, '/link', ...added, ...linkerWordsOf(parsed)];
}

export const looksLikeFlag = (file: string): boolean => parseCl([file])[0]?.flag !== undefined;

const unmistakable = (file: string) =>
  looksLikeFlag(file) ? (file.startsWith('/') ? `/.${file}` : `./${file}`) : file;

export const OBJECT_NAME = /^-Fo:?$/;
export const MAKES_NO_CODE =
  /^(-E|-EP|-P|-Zs|-\?|-help|-HELP|-###|--version|--help|--?print-.*|-fsyntax-only|-cc1(as)?|--analyze|-analyze:only|--precompile|-emit-ast|-scanDependencies|-ifcOnly)$/;
export const CHOOSES_TARGET =
  /^(--?target|-m(32|64)|-arm64EC|-winsysroot|-winsdk(dir|version)|-vctools(dir|version)|-vfsoverlay|-imsvc|-resource-dir|-fuse-ld|--driver-mode|-M[DT]d?)$/;

const SUFFIXES: [RegExp, Language][] = [
  [/\.(c|i)$/i, 'c'],
  [/\.(cc|cp|cxx|cpp|c\+\+|ii|ixx|cppm)$/i, 'cpp'],
  [/\.(s|asm)$/i, 'assembly'],
  [/\.(cu|hip|ll)$/i, 'other'],
];

/** `forced` comes from /TC or /TP. Undefined means that the file goes to the linker. */
export function languageOf(file: string, forced: Language | undefined): Language | undefined {
  if (/\.(obj|o|lib|res|def|exp)$/i.test(file)) return undefined;
  return forced ?? SUFFIXES.find(([pattern]) => pattern.test(file))?.[1];
}
