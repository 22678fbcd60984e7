// The dialect of link.exe and lld-link, and of the arguments after `/link`.
import { filesOf, parseWords, valuesOf, type Argument } from '../arguments/arguments.js';
import type { Inputs } from '../family.js';

function flagAt(words: readonly string[], index: number): Argument | undefined {
  const [word = '', next] = words.slice(index, index + 2);
  if (word === '-flavor' && next !== undefined) return { words: [word, next], flag: word, value: next };
  // A word with a slash or dot before its first colon is a path.
  const [, name, value] = /^[-/](-?[\w?-]+)(?:[:=](.*))?$/s.exec(word) ?? [];
  return name === undefined ? undefined : { words: [word], flag: `-${name.toLowerCase()}`, value };
}

/** `flag` is in lower case and begins with a dash: `/OUT:a.exe` has the flag `-out` and the value `a.exe`. */
export const parseLink = (words: readonly string[]): Argument[] => parseWords(words, flagAt);

/** The linker looks for a bare name in the current folder, and then in each /libpath. */
export function linkInputs(parsed: readonly Argument[]): Inputs {
  const named = parsed.flatMap(({ flag, value }) =>
    flag === undefined || /^-(wholearchive|defaultlib)$/.test(flag) ? (value ?? []) : [],
  );
  const isBareLibrary = (file: string) => /^[^/\\]+\.lib$|^[^/\\.]+$/i.test(file);
  return {
    files: named.filter((file) => !isBareLibrary(file)),
    libraries: named.filter(isBareLibrary).map((file) => `:${file.includes('.') ? file : `${file}.lib`}`),
    folders: ['.', ...valuesOf(parsed, /^-libpath$/)],
  };
}

const C_RUNTIME = /(^|[/\\])(libcmt|msvcrt|(lib)?ucrt|(lib)?vcruntime)d?(\.lib)?$/i;

/** Whether the link has no C runtime, which the profile runtime needs. */
export function isFreestanding(parsed: readonly Argument[]): boolean {
  const has = (name: string) => parsed.some(({ flag, value }) => flag === name && !value);
  if (has('-driver') || /^(efi|native|boot)/i.test(valuesOf(parsed, /^-subsystem$/).at(-1) ?? ''))
    return true;
  return has('-nodefaultlib') && !filesOf(parsed).some((file) => C_RUNTIME.test(file));
}
