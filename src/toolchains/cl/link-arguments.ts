// The dialect of link.exe and lld-link, and of the arguments after `/link`.
import { filesOf, valuesOf, type Argument } from '../arguments/arguments.js';
import type { Inputs } from '../family.js';

/** `flag` is in lower case and begins with a dash: `/OUT:a.exe` has the flag `-out` and the value `a.exe`. */
export function parseLink(words: readonly string[]): Argument[] {
  const parsed: Argument[] = [];
  for (let index = 0; index < words.length; index++) {
    const word = words[index] ?? '';
    // A word with a slash or dot before its first colon is a path.
    const [, name, value] = /^[-/](-?[\w?-]+)(?:[:=](.*))?$/s.exec(word) ?? [];
    const next = word === '-flavor' ? words[++index] : undefined;
    if (name === undefined) parsed.push({ words: [word], value: word });
    else if (next !== undefined) parsed.push({ words: [word, next], flag: word, value: next });
    else
      parsed.push({ words: [word], flag: `-${name.toLowerCase()}`, ...(value !== undefined && { value }) });
  }
  return parsed;
}

/** The linker looks for a bare name in the current folder, and then in each /libpath. */
export function linkInputs(parsed: readonly Argument[]): Inputs {
  const named = parsed.flatMap(({ flag, value }) =>
    flag === undefined || /^-(wholearchive|defaultlib)$/.test(flag) ? (value ?? []) : [],
  );
  const isBareLibrary = (file: string) => /^[^/\\]+\.lib$|^[^/\\.]+$/i.test(file);
  return {
    files: named.filter((file) => !isBareLibrary(file)),
    libraries: named.filter(isBareLibrary).map((file) => `:${file.includes('.') ? file : `${file}.lib`}`),
    folders: ['.', ...parsed.flatMap(({ flag, value }) => (flag === '-libpath' ? (value ?? []) : []))],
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
