// Reads from the front end's IR which functions got counts.

export interface DefinedFunction {
  symbol: string;
  isLocal: boolean;
  /** Absent if the function got no counts. */
  entryCount?: number;
}

const DEFINITION = /^define ((?:internal|private) )?.*?@(?:"([^"]*)"|([-\w$.]+))\(/;
const ENTRY_COUNT = /^!(\d+) = !\{!"function_entry_count", i64 (\d+)/;

/** A quoted name escapes bytes as `\XX`, and begins with `\01` if it must not be mangled further. */
const unquoted = (name: string) =>
  Buffer.from(
    name
      .replace(/^\\01/, '')
      .replace(/\\([0-9A-F]{2}|\\)/g, (_, code: string) =>
        code === '\\' ? code : String.fromCharCode(parseInt(code, 16)),
      ),
    'latin1',
  ).toString();

export function definedFunctions(lines: Iterable<string>): DefinedFunction[] {
  const defined: { symbol: string; isLocal: boolean; node?: string }[] = [];
  const counts = new Map<string | undefined, number>();
  for (const line of lines) {
    const [definition, local, quoted, plain = ''] = DEFINITION.exec(line) ?? [];
    const [, node, count] = ENTRY_COUNT.exec(line) ?? [];
    if (node) counts.set(node, Number(count));
    if (!definition) continue;
    defined.push({
      symbol: unquoted(quoted ?? plain),
      isLocal: Boolean(local),
      node: / !prof !(\d+)/.exec(line)?.[1],
    });
  }
  return defined.map(({ node, ...fn }) => ({ ...fn, entryCount: counts.get(node) }));
}
