// One optimization remark, in the flat YAML that LLVM writes (llvm/lib/Remarks/YAMLRemarkSerializer.cpp).

/** Only the fields that describe a miss. The kind, pass and name are read while streaming. */
export interface Remark {
  function: string;
  file: string;
  line: number;
  column: number;
  hotness: number;
  args: [key: string, value: string][];
}

const QUOTED = String.raw`'(?:[^']|'')*'|"(?:[^"\\]|\\.)*"`;
/** A field or an argument. Its value is a quoted scalar, a mapping that may wrap, a block, or the rest of the line. */
const FIELD = new RegExp(
  String.raw`^(  - |    )?([^\s:][^:\n]*): +(${QUOTED}|\{ File: (${QUOTED}|[^,]*),\s+Line: (\d+),\s+Column: (\d+) \}|\|\r?\n(?: {5,}.*\r?\n)*|.*)`,
  'gm',
);

const ESCAPES: Record<string, string> = {
  ...{ 0: '\0', a: '\x07', b: '\b', t: '\t', n: '\n', v: '\v', f: '\f', r: '\r', e: '\x1b' },
  ...{ N: '\x85', _: '\xa0', L: '\u2028', P: '\u2029' },
};

function scalar(text: string): string {
  if (text.startsWith("'"))
    return text
      .slice(1, -1)
      .replaceAll("''", "'")
      .replace(/\s*\n\s*/g, ' ');
  if (/^\|\r?\n/.test(text)) {
    const lines = text.slice(text.indexOf('\n') + 1);
    return lines.replace(new RegExp(`^ {${lines.search(/[^ ]/)}}`, 'gm'), '');
  }
  if (!text.startsWith('"')) return text;
  return text
    .slice(1, -1)
    .replace(/\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.)/g, (_, code: string) =>
      code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
    );
}

export function parseRemark(document: string): Remark {
  const remark: Remark = { function: '', file: '', line: 0, column: 0, hotness: 0, args: [] };
  for (const [, indent, key = '', value = '', file, line, column] of document.matchAll(FIELD)) {
    if (indent === '  - ') remark.args.push([scalar(key), scalar(value)]);
    else if (indent) continue;
    else if (key === 'Function') remark.function = scalar(value);
    else if (key === 'Hotness') remark.hotness = Number(value);
    else if (key === 'DebugLoc' && file !== undefined)
      Object.assign(remark, { file: scalar(file), line: Number(line), column: Number(column) });
  }
  return remark;
}
