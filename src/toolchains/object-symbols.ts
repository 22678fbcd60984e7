// Lists the global symbols of objects and archives with the compiler's own `nm`, which also reads its LTO objects.
import path from 'node:path';
import { objectsIn } from '../binary/binaries.js';
import { declaredWeak } from '../binary/elf.js';
import { isProgram, realPath } from '../system/files.js';
import { runAndCapture } from '../system/processes.js';
import type { Toolchain } from './family.js';

/** `weak` is for inline functions and templates. What the source declares weak is `strong`, where the object shows that. */
export type SymbolUse = 'undefined' | 'weak' | 'strong';

/** Each name with its strongest use in any of the files. Undefined if one of them cannot be read. */
export async function objectSymbols(
  { family, path: driver, env }: Toolchain,
  files: readonly string[],
): Promise<Map<string, SymbolUse> | undefined> {
  const symbols = new Map<string, SymbolUse>();
  if (files.length === 0) return symbols;
  const { dir, base } = path.parse(realPath(driver));
  const name = family.standIn?.archiver(base, 'nm') ?? base;
  const nm = name !== base && isProgram(path.join(dir, name)) ? path.join(dir, name) : 'nm';
  const { status, stdout } = await runAndCapture([nm, '-g', '-P', ...files], { env });
  // After `@@` comes the default version. `u` is GNU's unique binding, which C++'s inline variables have.
  for (const [, symbol = '', letter = ''] of stdout.matchAll(
    /^(\S+?)(?:@@\S+)? ([A-Za-z])(?: [-\da-f ]*)?$/gm,
  )) {
    const use = /[Uvw]/.test(letter) ? 'undefined' : /[VWu]/.test(letter) ? 'weak' : 'strong';
    if (use === 'strong' || (symbols.get(symbol) ?? 'undefined') === 'undefined') symbols.set(symbol, use);
  }
  for (const name of files.flatMap(objectsIn).flatMap(declaredWeak))
    if (symbols.has(name)) symbols.set(name, 'strong');
  // Without its plugin, nm sees only this marker in GCC's LTO objects.
  return status === 0 && !symbols.has('__gnu_lto_slim') ? symbols : undefined;
}
