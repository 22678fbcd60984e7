// A table-driven parser of compiler command lines. Printing what was parsed always gives back the original words.
/** A flag with its value, or an input file. */
export interface Argument {
  words: string[];
  /** Absent for a file. */
  flag?: string;
  value?: string;
}

/** The flags of one dialect that do not have the usual forms, `-flag` and `-flag=value`. */
export interface FlagTable {
  /** The value is the next word, or follows an equals sign. */
  separate: readonly string[];
  /** The value is the rest of the word, or the next word if there is no rest. */
  attachable: readonly string[];
  /** The value is the rest of the word, even if that is empty. */
  attached?: readonly string[];
  /** Flags that only happen to begin like an attachable flag, such as `-undef` and `-u`. */
  lookalikes?: RegExp;
  /** By default, a flag is a word that begins with a dash. */
  isFlag?: (word: string) => boolean;
}

export const wordList = (text: string): string[] => text.trim().split(/\s+/);

/** For tools that take `-name` and `--name` alike. */
export const withBothDashes = (names: string): string[] =>
  wordList(names).flatMap((name) => [`-${name}`, `--${name}`]);

const beginsWithDash = (word: string) => word.startsWith('-') && word !== '-';

export function argumentParser(table: FlagTable): (words: readonly string[]) => Argument[] {
  const takesNext = new Set([...table.separate, ...table.attachable]);
  const prefixes = [...table.attachable, ...(table.attached ?? [])].sort((a, b) => b.length - a.length);
  const isFlag = table.isFlag ?? beginsWithDash;

  function parseFlag(word: string, next: string | undefined): Argument {
    if (takesNext.has(word) && next !== undefined) return { words: [word, next], flag: word, value: next };
    const equals = word.indexOf('=');
    const name = equals < 0 ? word : word.slice(0, equals);
    const isOwnFlag = table.separate.includes(name) || table.lookalikes?.test(word);
    const prefix = isOwnFlag ? undefined : prefixes.find((candidate) => word.startsWith(candidate));
    if (prefix !== undefined) return { words: [word], flag: prefix, value: word.slice(prefix.length) };
    return equals < 0
      ? { words: [word], flag: word }
      : { words: [word], flag: name, value: word.slice(equals + 1) };
  }

  return (words) => {
    const parsed: Argument[] = [];
    let flagsEnded = false;
    for (let index = 0; index < words.length;) {
      const word = words[index] ?? '';
      const argument: Argument =
        !flagsEnded && isFlag(word) ? parseFlag(word, words[index + 1]) : { words: [word], value: word };
      flagsEnded ||= argument.flag === '--';
      parsed.push(argument);
      index += argument.words.length;
    }
    return parsed;
  };
}

export const printArguments = (parsed: readonly Argument[]): string[] => parsed.flatMap(({ words }) => words);

export const hasFlag = (parsed: readonly Argument[], pattern: RegExp): boolean =>
  parsed.some(({ flag }) => flag !== undefined && pattern.test(flag));

export const withFlag = (parsed: readonly Argument[], pattern: RegExp): Argument[] =>
  parsed.filter(({ flag }) => flag !== undefined && pattern.test(flag));

export const withoutFlag = (parsed: readonly Argument[], pattern: RegExp): Argument[] =>
  parsed.filter(({ flag }) => flag === undefined || !pattern.test(flag));

export const valuesOf = (parsed: readonly Argument[], pattern: RegExp): string[] =>
  withFlag(parsed, pattern).flatMap(({ value }) => value ?? []);

export const filesOf = (parsed: readonly Argument[]): string[] =>
  parsed.flatMap(({ flag, value }) => (flag === undefined ? (value ?? []) : []));

/** Each flag as one string, without the files. */
export const spelledFlags = (parsed: readonly Argument[]): string[] =>
  parsed.flatMap(({ flag, words }) => (flag === undefined ? [] : words.join(' ')));

/** Appends flags, but before a terminator such as `--`, after which they would be parsed as files. */
export function insertBefore(
  args: readonly string[],
  flags: readonly string[],
  terminator: RegExp,
): string[] {
  const end = args.findIndex((word) => terminator.test(word));
  return end < 0 ? [...args, ...flags] : [...args.slice(0, end), ...flags, ...args.slice(end)];
}
