// One optimization remark, in the flat YAML that LLVM writes (llvm/lib/Remarks/YAMLRemarkSerializer.cpp).

export interface Location {
  file: string;
  line: number;
  column: number;
}

export interface Remark {
  kind: string;
  pass: string;
  name: string;
  function: string;
  location?: Location;
  hotness?: number;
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

/** `text` runs from `--- !` to the end of the document. */
export function parseRemark(text: string): Remark {
  const remark: Remark = {
    kind: /^--- !(\w+)/.exec(text)?.[1] ?? '',
    pass: '',
    name: '',
    function: '',
    args: [],
  };
  for (const [, indent, key = '', value = '', file, line, column] of text.matchAll(FIELD)) {
    if (indent === '  - ') remark.args.push([scalar(key), scalar(value)]);
    else if (indent) continue;
    else if (key === 'Pass') remark.pass = scalar(value);
    else if (key === 'Name') remark.name = scalar(value);
    else if (key === 'Function') remark.function = scalar(value);
    else if (key === 'Hotness') remark.hotness = Number(value);
    else if (key === 'DebugLoc' && file !== undefined)
      remark.location = { file: scalar(file), line: Number(line), column: Number(column) };
  }
  return remark;
}

export const messageOf = ({ args }: Remark): string => args.map(([, value]) => value).join('');
