// Leaves the words of comments out of a C or C++ source, so that an edit to them does not miss the cache of compiles.
//
// All code keeps its line and column, because debug info, `__LINE__` and GCC's counters record them. So a comment that moves
// code is still a change. ccache compares the preprocessor's output instead, which costs a process and loses the columns.
import { hasFlag, type Argument } from '../arguments/arguments.js';
import { anyOf } from '../caching.js';

const SPLICE = String.raw`\\[ \t]*\r?\n`;
const TOKEN = new RegExp(
  [
    // What follows these depends on the language standard, or is not lexed here: a raw string, a comment marker that is
    // split over lines, and a header name with such a marker or a quote. It is all kept.
    String.raw`(?:R"|\\(?<=[/*R]\\)[ \t]*\r?\n(?:${SPLICE})*[/*"]|include\w*[\s(]*<[^>\n]*(?:/[/*]|['"]))[^]*`,
    String.raw`(?<comment>/\*[^]*?\*/|//(?:${SPLICE}|[^\r\n])*)`,
    String.raw`"(?:${SPLICE}|\\.|[^"\\\r\n])*"`,
    String.raw`(?<![\w.])(?:u8|[LuU])?'(?:\\.|[^'\\\r\n])+'`,
    // A digit separator or a lone quote. Either way, it cannot affect the next line unless a comment or a splice follows.
    String.raw`['"](?:(?![^\n]*(?:/\*|\\|R"))[^\n]*|[^]*)`,
  ].join('|'),
  'g',
);
/** Trigraphs, old Mac line ends, and a comment's end that is split over lines. */
const NOT_LEXED = new RegExp(String.raw`\?\?[/']|\r(?!\n)|\*(?:${SPLICE})+/`);
/** One longer token could overflow the stack of the regular expression. */
const LONGEST_LEXED = 1 << 20;
/** A comment that can cause a warning, or silence one. */
const IS_READ = /falls?[\s-]*thr|.\/\*|[^\t\r\n -[\]-~]/is;

/** Takes the file's bytes as Latin-1. Sources with the same result give the same code. */
export function withoutCommentText(text: string): string {
  if (text.length > LONGEST_LEXED || NOT_LEXED.test(text)) return text;
  const parts: string[] = [];
  let end = 0;
  for (const { 0: token, index, groups } of text.matchAll(TOKEN)) {
    const after = index + token.length;
    if (!groups?.comment || IS_READ.test(token) || !/[\r\n]/.test(text[after] ?? '')) continue;
    const before = text.slice(end, index);
    const code = before.slice(before.lastIndexOf('\n') + 1).trim();
    if (code.endsWith('\\')) continue;
    // The warning of misleading indentation looks at where each line starts.
    const marked = token.replace(/\S.*/g, '//');
    parts.push(code === '' ? before + marked : before.trimEnd() + marked.slice('//'.length));
    end = after;
  }
  const lines = (parts.join('') + text.slice(end)).split('\n');
  // No code comes after the last lines, so their number does not matter either.
  if (lines.at(-1) === '')
    while (/^\s*(\/\/\s*)?$/.test(lines.at(-2) ?? 'none') && !/\\\s*$/.test(lines.at(-3) ?? ''))
      lines.splice(-2, 1);
  return lines.join('\n');
}

/** With these, comments are lexed in another way, warned about, or kept in the output as a checksum or a range. */
const READS_COMMENTS = anyOf(String.raw`
  -ansi --?std[=\s]*(c|gnu|iso9899:19)(89|9[04]\d*) -finput-charset.* -fdirectives-only -fpreprocessed -gcodeview
  -W(error=)?(implicit-fallthrough=1|c90-c99-compat|documentation.*|everything|.*whitespace.*)`);
/** Clang's debug info has a checksum of each source, and its intermediate code has byte offsets into them. */
const CLANG_READS_COMMENTS = /^-(g(?!0$).*|flto|fembed-.*|fcoverage-mapping|fopenmp.*)$/;

/** `commands` are those that the driver runs, which show what a file of specs or configuration adds. */
export function ignoresComments(parsed: readonly Argument[], commands: string): boolean {
  if (parsed.some(({ words }) => READS_COMMENTS.test(words.join(' ')))) return false;
  const isGcc = /[/\\]cc1(plus)?(\.exe)?"? /.test(commands);
  const isPlainClang =
    commands.includes(' -cc1 ') &&
    !hasFlag(parsed, CLANG_READS_COMMENTS) &&
    !/-debug-info-kind|-flto|-fcoverage-mapping/.test(commands);
  return isGcc || isPlainClang;
}
