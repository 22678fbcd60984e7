import { getStaticTOMLValue, parseTOML, type AST } from 'toml-eslint-parser';

export type KeyPath = readonly PropertyKey[];

/** The line of a key, or of the nearest table around it if the key is missing. */
export function lineOfKey(source: string, wanted: KeyPath): number {
  let best = { depth: 0, line: 1 };
  for (const [path, node] of keys(parseTOML(source, { tomlVersion: 'latest' }).body[0].body, [])) {
    const differs = path.findIndex((part, index) => part !== wanted[index]);
    const depth = differs < 0 ? path.length : differs;
    if (depth > best.depth) best = { depth, line: node.loc.start.line };
  }
  return best.line;
}

function* keys(nodes: readonly AST.TOMLNode[], parent: KeyPath): Generator<[KeyPath, AST.TOMLNode]> {
  for (const [index, node] of nodes.entries()) {
    const path =
      node.type === 'TOMLTable'
        ? node.resolvedKey
        : [...parent, ...(node.type === 'TOMLKeyValue' ? getStaticTOMLValue(node.key) : [index])];
    yield [path, node];
    const value = node.type === 'TOMLKeyValue' ? node.value : node;
    if (value.type === 'TOMLTable' || value.type === 'TOMLInlineTable') yield* keys(value.body, path);
    if (value.type === 'TOMLArray') yield* keys(value.elements, path);
  }
}
