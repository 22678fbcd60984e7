// Adds overrides to the end of a config, and leaves every byte that was there as it was.
import fs from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { parse } from 'smol-toml';
import { Failure } from '../base/diagnostic.js';
import { realPath, statOf, writeWhole } from '../system/files.js';

export interface NewOverride {
  files: string[];
  when: Record<string, string>;
  without?: string[];
  add?: string[];
  spare?: string[];
  pgo?: false;
}

/** JSON's escapes are all TOML's too, but JSON leaves DEL as it is. */
const quoted = (text: string) => JSON.stringify(text).replaceAll('\x7f', '\\u007f');

/** A glob that matches this one file. */
export const literalGlob = (file: string): string => file.replace(/[\\*?[\]{}()|"]|^!/g, '\\$&');

export function overrideText(
  { files, when, without, add, spare, pgo }: NewOverride,
  comment?: string,
): string {
  const list = (key: string, words: string[] = []) =>
    words.length > 0 ? [`${key} = [${words.map(quoted).join(', ')}]`] : [];
  const conditions = Object.entries(when).map(([key, value]) => `${key} = ${quoted(value)}`);
  return [
    ...(comment === undefined ? [] : [`# ${comment.replace(/\p{Cc}/gu, ' ')}`]),
    '[[override]]',
    ...list('files', files),
    ...(conditions.length > 0 ? [`when = { ${conditions.join(', ')} }`] : []),
    ...list('without', without),
    ...list('add', add),
    ...list('spare', spare),
    ...(pgo === false ? ['pgo = false'] : []),
  ].join('\n');
}

/** A config that is a symbolic link stays one. An override that it already has is not added again. */
export function appendOverrides(configFile: string, blocks: readonly string[]): void {
  const file = realPath(configFile);
  const stats = statOf(file);
  const bytes = stats ? fs.readFileSync(file) : Buffer.alloc(0);
  const text = new TextDecoder().decode(bytes);
  const overridesIn = (toml: string) => [parse(toml).override ?? []].flat();
  try {
    const present = overridesIn(text);
    const fresh = blocks.filter(
      (block) => !present.some((old) => isDeepStrictEqual(old, overridesIn(block)[0])),
    );
    if (fresh.length === 0) return;
    const gap = /(^|\n\r?\n)$/.test(text) ? '' : text.endsWith('\n') ? '\n' : '\n\n';
    const added = `${gap}${fresh.join('\n\n')}\n`.replaceAll('\n', text.includes('\r\n') ? '\r\n' : '\n');
    // `override = [...]` cannot be continued by a table.
    parse(text + added);
    // Replacing the file would get round its being read-only.
    if (stats) fs.accessSync(file, fs.constants.W_OK);
    writeWhole(file, Buffer.concat([bytes, Buffer.from(added)]), stats?.mode);
  } catch (cause) {
    throw new Failure(
      'override-not-written',
      `${configFile} is unchanged, as an [[override]] cannot be added to it: ${(cause as Error).message.split('\n')[0] ?? ''}.`,
      'Add it by hand.',
      blocks.join('\n\n'),
    );
  }
}
