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
  /** This flag and all the words after it are one argument. */
  takesRest?: string;
  /** Respells a flag that does not begin with a dash, for looking it up. Any other word is returned unchanged. */
  dashed?: (word: string) => string;
}

export const wordList = (text: string): string[] => text.trim().split(/\s+/);

/** For tools that take `-name` and `--name` alike. */
export const withBothDashes = (names: string): string[] =>
  wordList(names).flatMap((name) => [`-${name}`, `--${name}`]);

/** `flagAt` parses the flag that begins at an index, or returns undefined for a file. */
export function parseWords(
  words: readonly string[],
  flagAt: (words: readonly string[], index: number) => Argument | undefined,
): Argument[] {
  const parsed: Argument[] = [];
  for (let index = 0; index < words.length;) {
    const word = words[index] ?? '';
    const argument = flagAt(words, index) ?? { words: [word], value: word };
    parsed.push(argument);
    index += argument.words.length;
  }
  return parsed;
}

export function argumentParser(table: FlagTable): (words: readonly string[]) => Argument[] {
  const takesNext = new Set([...table.separate, ...table.attachable]);
  const prefixes = [...table.attachable, ...(table.attached ?? [])].sort((a, b) => b.length - a.length);

  function flagAt(all: readonly string[], index: number): Argument | undefined {
    const [given = '', next] = all.slice(index, index + 2);
    const word = table.dashed?.(given) ?? given;
    if (!word.startsWith('-') || word === '-') return undefined;
    if (word === table.takesRest) return { words: all.slice(index), flag: word };
    if (takesNext.has(word) && next !== undefined) return { words: [given, next], flag: word, value: next };
    const words = [given];
    const equals = word.indexOf('=');
    const name = equals < 0 ? word : word.slice(0, equals);
    const isOwnFlag = table.separate.includes(name) || table.lookalikes?.test(word);
    const prefix = isOwnFlag ? undefined : prefixes.find((candidate) => word.startsWith(candidate));
    if (prefix !== undefined) return { words, flag: prefix, value: word.slice(prefix.length) };
    return equals < 0 ? { words, flag: word } : { words, flag: name, value: word.slice(equals + 1) };
  }

  return (words) => {
    let flagsEnded = false;
    return parseWords(words, (all, index) => {
      const argument = flagsEnded ? undefined : flagAt(all, index);
      flagsEnded ||= argument?.flag === '--';
      return argument;
    });
  };
}

export const printArguments = (parsed: readonly Argument[]): string[] => parsed.flatMap(({ words }) => words);

export const hasFlag = (parsed: readonly Argument[], pattern: RegExp): boolean =>
  parsed.some(({ flag }) => flag !== undefined && pattern.test(flag));

export const withFlag = (parsed: readonly Argument[], pattern: RegExp): Argument[] =>
  parsed.filter(({ flag }) => flag !== undefined && pattern.test(flag));

export const withoutFlag = (parsed: readonly Argument[], ...patterns: RegExp[]): Argument[] =>
  parsed.filter(({ flag }) => flag === undefined || !patterns.some((pattern) => pattern.test(flag)));

/** The words of all other flags, without the files. */
export const flagsExcept = (parsed: readonly Argument[], ...patterns: RegExp[]): string[] =>
  printArguments(withoutFlag(parsed, ...patterns).filter(({ flag }) => flag !== undefined));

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
