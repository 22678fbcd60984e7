import fs from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'smol-toml';
import { getStaticTOMLValue, parseTOML, type AST } from 'toml-eslint-parser';
import { isFile, realPath, statOf, writeWhole } from '../system/files.js';
import type { Recipe } from '../ingredients/recipe.js';

/** Replaces the `[recipe]` table in a config's text. Everything else is preserved, including comments and line endings. */
export function withRecipe(text: string, recipe: Recipe): string {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const bom = text.startsWith('\ufeff') ? '\ufeff' : '';
  const unplaced = new Map(
    Object.entries(recipe).flatMap(([key, value]: [string, unknown]) =>
      value === undefined ? [] : [[key, stringify({ [key]: value }).trim()] as const],
    ),
  );
  const asLines = () => [...unplaced.values()].map((line) => newline + line).join('');
  let result = text.slice(bom.length);
  /** Call from the end of the text backwards, so that earlier ranges stay valid. Removes a line that becomes empty. */
  function replace([start, end]: AST.Range, by = ''): void {
    const [before, after] = [result.slice(0, start), result.slice(end)];
    const isEmptied = by === '' && /^[ \t]*(\r?\n|$)/.test(after);
    result = (isEmptied ? before.replace(/\r?\n[ \t]*$/, '') : before) + by + after;
  }
  const keyOf = ({ key }: AST.TOMLTable | AST.TOMLKeyValue) => getStaticTOMLValue(key)[0] ?? '';

  const nodes = parseTOML(result, { tomlVersion: 'latest' }).body[0].body;
  const table = nodes.find(
    (node): node is AST.TOMLTable => node.type === 'TOMLTable' && keyOf(node) === 'recipe',
  );
  if (!table) {
    for (const node of nodes.toReversed()) if (keyOf(node) === 'recipe') replace(node.range);
    const gap = result.trim() === '' ? '' : newline.repeat(result.endsWith('\n') ? 1 : 2);
    return `${bom}${result}${gap}[recipe]${asLines()}${newline}`;
  }
  const edits = table.body.map((node) => ({ node, line: unplaced.get(keyOf(node)) }));
  for (const { node } of edits) unplaced.delete(keyOf(node));
  const lineEnd = table.range[1] + result.slice(table.range[1]).search(/\r?\n|$/);
  result = result.slice(0, lineEnd) + asLines() + result.slice(lineEnd);
  for (const { node, line } of edits.toReversed())
    if (!isDeepStrictEqual(getStaticTOMLValue(node.value), recipe[keyOf(node) as keyof Recipe]))
      replace(node.range, line);
  return bom + result;
}

export function writeRecipe(configFile: string, recipe: Recipe): void {
  const file = realPath(configFile);
  writeWhole(file, withRecipe(isFile(file) ? fs.readFileSync(file, 'utf8') : '', recipe), statOf(file)?.mode);
}
