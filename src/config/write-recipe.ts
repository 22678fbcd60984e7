import fs from 'node:fs';
import { stringify } from 'smol-toml';
import { getStaticTOMLValue, parseTOML } from 'toml-eslint-parser';
import { isFile, realPath, statOf, writeWhole } from '../system/files.js';
import type { Recipe } from '../toolchains/recipe.js';

/** The text with this `[recipe]` in the place of any earlier one. The rest stays, line ends and comments too. */
export function withRecipe(text: string, recipe: Recipe): string {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const table = `[recipe]\n${stringify(recipe).trim()}`.trim().replaceAll('\n', newline);
  const start = text.startsWith('\ufeff') ? 1 : 0;
  let result = text;
  let isPlaced = false;
  for (const node of parseTOML(text.slice(start), { tomlVersion: 'latest' }).body[0].body.toReversed()) {
    if (getStaticTOMLValue(node.key)[0] !== 'recipe') continue;
    isPlaced ||= node.type === 'TOMLTable';
    result =
      result.slice(0, start + node.range[0]) +
      (node.type === 'TOMLTable' ? table : '') +
      result.slice(start + node.range[1]);
  }
  if (isPlaced) return result;
  const gap = result.trim() === '' ? '' : newline.repeat(result.endsWith('\n') ? 1 : 2);
  return `${result}${gap}${table}${newline}`;
}

export function writeRecipe(configFile: string, recipe: Recipe): void {
  const file = realPath(configFile);
  writeWhole(file, withRecipe(isFile(file) ? fs.readFileSync(file, 'utf8') : '', recipe), statOf(file)?.mode);
}
