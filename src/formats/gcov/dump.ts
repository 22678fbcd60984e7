// Parses the dump of GCC's profile pass (-fdump-ipa-profile).

export interface DumpedFunction {
  name: string;
  /** Its id in the .gcda file. */
  ident: number;
  /** The number of edges in its control-flow graph. A thunk has none. */
  edges?: number;
  /** GCC found counts for it, and their checksums matched. */
  hasCounts: boolean;
}

export interface ProfileDump {
  functions: DumpedFunction[];
  /** The files that the functions' statements come from. Only a dump with `-lineno` has them. */
  files: string[];
}

const HEADER = /^;; Function .* \((\S+), funcdef_no=\d+/;
const LOCATED_STATEMENT = /^ +\[(.+?):\d+:\d+[\] ]/;
const SYMBOL = /^(\S+)\/\d+ \(/;

/** The dump has the pass's notes on each function, then the symbol table, and then each function's body. */
export function parseProfileDump(lines: Iterable<string>): ProfileDump {
  const seen = new Map<string, { ident?: number; edges?: number; hasCounts?: boolean }>();
  const files = new Set<string>();
  const named = (name: string) => seen.get(name) ?? seen.set(name, {}).get(name);
  let current: ReturnType<typeof named>;
  let isInTable = false;
  for (const line of lines) {
    const header = HEADER.exec(line)?.[1];
    const file = LOCATED_STATEMENT.exec(line)?.[1];
    if (file !== undefined) files.add(file);
    else if (header !== undefined) [current, isInTable] = [named(header), false];
    else if (line === 'Symbol table:') [current, isInTable] = [undefined, true];
    else if (isInTable && !line.startsWith(' ')) {
      const symbol = SYMBOL.exec(line)?.[1];
      if (symbol !== undefined) current = named(symbol);
    } else if (!current) continue;
    else if (isInTable) {
      if (line.startsWith('  Profile id: ')) current.ident = Number(line.slice(line.indexOf(':') + 1));
      // The pass prints no notes for a thunk, which gets only an entry count.
      if (line.startsWith('  Function flags: ')) current.hasCounts ??= /count:[1-9]\d* \(precise/.test(line);
    } else if (line.startsWith(' Profile feedback for function is '))
      current.hasCounts = !line.includes('not available');
    else if (/^\d+ edges$/.test(line)) current.edges = parseInt(line);
  }
  const functions = [...seen].flatMap(([name, { ident, edges, hasCounts = false }]) =>
    ident === undefined ? [] : { name, ident, edges, hasCounts },
  );
  return { functions, files: [...files] };
}
