// Appends overrides to a config file, and keeps its existing bytes unchanged.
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

/** JSON's escapes are valid in TOML, but TOML also requires DEL to be escaped. */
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

/** Keeps a symlinked config a symlink, and skips overrides that the config already has. */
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
    // This throws if the config has an inline `override = [...]`, which a table cannot extend.
    parse(text + added);
    // Replacing the file by a rename would bypass its read-only mode.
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
