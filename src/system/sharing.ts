// What a shared file (a profile, a result, the report, a CI summary) may hold of commands, flags and captured output.
//
// No list of the ways to spell a password is complete, so these functions keep only what is known to be harmless, and
// write `***` for everything else. The result never depends on a hidden word: not on its length, and not on a digest of
// it, from which a short value could be found by trying all values.
import path from 'node:path';
import { HIDDEN, redactionScope, SECRET_NAME } from '../base/redaction.js';
import { isBuildTool, isOrdinary } from '../base/vocabulary.js';
import { readRange, statOf } from './files.js';
import { parseShellLine, type ShellLine, type ShellWord } from './shell-line.js';

/** A compiler's argument that has been through `shareFlag`. */
export type SharedFlag = string & { readonly isShared: unique symbol };

/** A file that exists, or an ordinary name in a folder that does. */
function isKnownPath(word: string, folder: string): boolean {
  const exists = (name: string) => statOf(path.resolve(folder, name)) !== undefined;
  return /\w/.test(word) && (exists(word) || (isOrdinary(path.basename(word)) && exists(path.dirname(word))));
}

/** Options whose value is a word from the compiler's manual, a tuning number, or a name that Cargo chose. */
const WITH_HARMLESS_VALUE = new RegExp(
  `^(without )?(-m[a-z][\\w-]*|-W[\\w-]+|-g[\\w-]*|-?-param[ =]?[\\w-]+|(-mllvm )?-[\\w-]*(threshold|opt-disable|-vp)|(--cfg )?feature|-Wl,--wrap|${[
    '--?(std|stdlib|target|edition|crate-type|emit|buildmode|tags|(d-)?version|error-format|json|cap-lints)',
    '--?f(no-)?(lto|visibility|sanitize|fp-|cf-|tls-|use-ld|align-|inline-|vect-|excess-|profile-update|diagnostics-)[\\w-]*',
    '(-C ?)?(metadata|opt-level|lto|panic|strip|debuginfo|codegen-units|target-cpu|target-feature|[a-z]+-model)',
  ].join('|')})="?[\\w,.+=-]+"?$`,
);

/**
 * A compiler has parsed its arguments, so what stands before `=` is an option, a macro's name or a file. The rest is a
 * value. Old profiles have `#digest` or `$VARIABLE` in place of some values, and those become `***` too.
 */
export function shareFlag(flag: string): SharedFlag {
  // MSVC also takes /DNAME#value.
  const [, name = '', separator = '', value = ''] = /^([^=#$]*)(=|(?<=^[-/]D ?\w+)#)?(.*)$/s.exec(flag) ?? [];
  const isHarmless =
    WITH_HARMLESS_VALUE.test(flag) ||
    // `<root>/a` is how a ledger names a file of this checkout.
    (!SECRET_NAME.test(name.replace(/^[-/]D/, '')) && (isOrdinary(value) || /^<\w+>[\w./-]*$/.test(value)));
  return (isHarmless || value === '' ? flag : name + separator + HIDDEN) as SharedFlag;
}

const PROGRAM = /^[\p{L}\w.][\p{L}\w.+@:/\\-]*$|^\/[\w.+@/-]+$/u;
const VARIABLE_OR_LOCAL_PATH = /^("?\$(\w+|\{\w+\})"?|%\w+%|\.\.?(?=[/\\]))([/\\][\w./\\*-]*)?"?$/;
/** After these words a shell expects a program. */
const PREFIX = /^(if|then|else|elif|while|until|do|time|exec|env|sudo|[{!]|[A-Za-z_]\w*=.*)$/s;

/** The line with its programs, operators, option names, files and ordinary words. `folder` is where it runs. */
export function shareCommand(line: ShellLine | string, folder = redactionScope().root): string {
  const commands = parseShellLine(line);
  // The patterns of a `case` stand where programs otherwise do.
  const hasCase = commands.some(({ words }) => words.some(({ raw }) => raw === 'case'));
  const shown = commands.map(({ words, operator }) => {
    const program = hasCase ? undefined : words.find((word) => !word.redirection && !PREFIX.test(word.raw));
    const texts = words.map((word, at) => {
      const isPrefix = !hasCase && (!program || at < words.indexOf(program));
      const isFlag =
        /^-[^$]+$/.test(word.text) && words.slice(0, at).every(({ text }) => !/^--?run$/.test(text));
      if (isFlag && isBuildTool(program?.text ?? '')) return shareFlag(word.text);
      const text =
        word === program && PROGRAM.test(word.text)
          ? word.raw
          : shareWord(word, words[at - 1]?.text ?? '', isPrefix ? 'env' : (program?.text ?? ''), folder);
      return (word.redirection ?? '') + text;
    });
    return (
      texts.join(' ') + (/^[;\n]/.test(operator) ? '; ' : /[&|]/.test(operator) ? ` ${operator} ` : operator)
    );
  });
  return shown.join('').replace(/ +/g, ' ').replace(/;? $/, '');
}

function shareWord(
  { raw, text, redirection }: ShellWord,
  previous: string,
  program: string,
  folder: string,
): string {
  // An option's value, and what `echo` pipes into a program, may look like anything, also like an option.
  const mayBeValue = /^-[^=]*$/.test(previous) || /^(echo|printf)$/.test(program) || redirection === '<<<';
  const isHarmless = (value: string, label: string) =>
    !SECRET_NAME.test(label) && (isOrdinary(value) || isKnownPath(value, folder));

  if (VARIABLE_OR_LOCAL_PATH.test(raw) || /^([{}!\][]|\$[?@$!])$/.test(raw)) return raw;
  if (/(^|\/)(ba|da)?sh$/.test(program) && /^-\w*c$/.test(previous)) return `'${shareCommand(text, folder)}'`;
  const [, name, value = ''] = /^((?:--[a-z]|-D[A-Z_]|-?[A-Za-z_])[\w.:-]*)=(.*)$/s.exec(text) ?? [];
  if (name !== undefined) {
    const takesAssignments = /^(env|export|set|g?make|\.\/configure)$/.test(program);
    const isName = isOrdinary(name) || /^(--|-D)/.test(name) || (takesAssignments && !mayBeValue);
    if (!isName) return HIDDEN;
    const isVariable = VARIABLE_OR_LOCAL_PATH.test(raw.slice(name.length + 1));
    return isVariable || isHarmless(value, name) ? raw : `${name}=${HIDDEN}`;
  }
  if (!mayBeValue && /^--[a-z][a-z-]*$/.test(text)) return raw;
  return isHarmless(text, /^-[^=]*$/.test(previous) ? previous : '') ? raw : HIDDEN;
}

const SOURCE = String.raw`[\w./\\+-]+\.(?:[chdsSm]|cc|[ch]pp|[ch]xx|hh|mm|rs|go|zig|f\d*)`;
/** How compilers name a place: `a.c:3:5`, `a.d(3)`, and the linkers' `a.c:(.text+0x5)`. */
const PLACE = String.raw`${SOURCE}(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\)|:\([\w.+]+\))`;
const AT_PLACE = new RegExp(String.raw`^(?:${PLACE}|<command.line>[:\d]*|error\[E\d+\]): `);
const IS_PLACE = new RegExp(
  String.raw`^(?:${PLACE}|${SOURCE}|\[?(?:Makefile|CMakeLists\.txt):\d+|error\[E\d+\]|<command-line>)[:,]?$`,
);
const IDENTIFIER = /[\p{L}\w]+/gu;
const NAMES_SYMBOL = /: (undefined reference to|multiple definition of|(undefined|duplicate) symbol:) /;
/** What follows this in a compiler's command line is no longer the compiler's argument. */
const STARTS_OTHER_PROGRAM = /[;&|`(]|\s--?run\s/;
const LARGEST_SOURCE_BYTES = 1 << 22;

/**
 * Lines that a command printed. Beside ordinary words and files, a compiler's error keeps its own prose, and the
 * identifiers of the source files that it names. Other quoted text may be the expansion of a `-D` macro.
 */
export function shareOutput(output: string): string {
  const { root, masks } = redactionScope();
  const variables = new Set(masks.values());
  const sources = new Set(
    [...output.matchAll(new RegExp(`(${SOURCE})[:(]`, 'g'))].map(([, file = '']) => file),
  );
  const inSources = new Set([...sources].flatMap((file) => identifiersOf(file, root)));
  const isCode = (token: string) =>
    token.match(IDENTIFIER)?.every((each) => inSources.has(each)) ??
    (token.length <= 3 || /^[|^~]+$/.test(token));

  const shareLine = (line: string, index: number, lines: string[]) => {
    if (NAMES_SYMBOL.test(line)) return line;
    const [, first = '', colon] = /^\s*(\S+?)(:?)(?:\s|$)/.exec(line) ?? [];
    const isFromTool = isBuildTool(first);
    // rustc gives the place on the next line.
    const isError = AT_PLACE.test(line) || (isFromTool && colon) || /^ *--> /.test(lines[index + 1] ?? '');
    const shareToken = (token: string, start: number) => {
      const before = line.slice(0, start);
      const word = token.replace(/^[`'"‘([]+|[`'"’)\]]*[.,:;!?]?$/g, '');
      if (isFromTool && word.startsWith('-') && !STARTS_OTHER_PROGRAM.test(before))
        return shareFlag(word) === word ? token : shareFlag(word);
      const isLineNumber = before.trim() === '' && /^ *\d+ \|/.test(line);
      const isProse =
        isError && /^\(?[A-Za-z-]+\)?[.,:;?]?$|^\[-W[\w=,-]+\]$/.test(token) && !isInQuotes(before);
      const isName =
        IS_PLACE.test(token) || isBuildTool(word) || variables.has(word) || isKnownPath(word, root);
      return isLineNumber || isProse || isName || isOrdinary(word) || isCode(token) ? token : HIDDEN;
    };
    return line.replace(/\S+/g, shareToken).replace(/\*\*\*( \*\*\*)+/g, HIDDEN);
  };
  return output.split('\n').map(shareLine).join('\n');
}

const isInQuotes = (before: string) =>
  (before.replace(/(?<=\w)'(?=\w)/g, '').match(/[`'"‘’]/g)?.length ?? 0) % 2 === 1;

/** A compiler that runs in a build folder names the file as `../src/a.c`. */
function identifiersOf(source: string, root: string): string[] {
  const file = path.resolve(root, source.replace(/^(\.\.[/\\])+/, ''));
  return (
    (statOf(file)?.isFile() && readRange(file, 0, LARGEST_SOURCE_BYTES).toString().match(IDENTIFIER)) || []
  );
}
