// Recognizes what a run's builds made, also after it has been stripped or given another RPATH on its way to a prefix.
import fs from 'node:fs';
import path from 'node:path';
import { sha256 } from '../base/digest.js';
import { binaryKind, objectsIn } from '../binary/binaries.js';
import { elfSections } from '../binary/elf.js';
import { readExtent, wholeFile, type Extent } from '../binary/extents.js';
import { systemPath } from '../system/file-names.js';
import { fileHolds, isFile, isProgram, isSymlink, walk } from '../system/files.js';
import { scratchFolder } from '../system/host.js';

const SAMPLE_BYTES = 1 << 16;
const PACKAGE = /\.(whl|egg|deb|rpm|apk|jar|gem|zip|tar|tgz|tar\.\w+)$/;
const LIBRARY = /\.(so(\.[\d.]+)?|a|lib|rlib|dll|exe|node|dylib)$/;
/** Go's cache names what it keeps by its content, so an entry replaces nothing and only the same build finds it. */
const CACHE_ENTRY = /\/([0-9a-f]{2})\/\1[0-9a-f]{62}-d(\/[^/]+)?$/;

/** `strip` rewrites a Windows program's headers, and cuts its symbols off the end. */
function codeOfImage(image: Extent): Extent | undefined {
  const head = readExtent(image, 0, 4096);
  const row = head.toString('latin1', 0, 2) === 'MZ' ? head.indexOf('.text\0\0\0') : -1;
  if (row < 0 || row + 24 > head.length) return undefined;
  return { ...image, size: head.readUInt32LE(row + 8), offset: image.offset + head.readUInt32LE(row + 20) };
}

function fingerprint(object: Extent): string {
  const code = elfSections(object).find(({ name, size }) => name.startsWith('.text') && size > 0);
  const part = code ?? codeOfImage(object) ?? object;
  const ends = [0, Math.max(0, part.size - SAMPLE_BYTES)].map((at) => readExtent(part, at, SAMPLE_BYTES));
  return `${part.size}-${sha256(Buffer.concat(ends)).slice(0, 24)}`;
}

function fingerprints(file: string): string[] {
  if (PACKAGE.test(file)) return [fingerprint(wholeFile(file))];
  return binaryKind(file) ? objectsIn(file).map(fingerprint) : [];
}

/** Only code that pgokit has instrumented names the folder that counts are written to. */
export const savesCounts = (file: string): boolean =>
  isFile(file) && fileHolds(file, [path.join(scratchFolder(), 'counts-')]);

/** Kept in a file, for whoever cleans up after a run that was killed. */
export class BuiltCode {
  private readonly file: string;
  private readonly known: Set<string>;
  private readonly surveyed = new Set<string>();
  private readonly startedMs: number;

  constructor(folder: string) {
    const start = path.join(folder, 'started');
    if (!isFile(start)) fs.writeFileSync(start, '');
    this.startedMs = fs.statSync(start).mtimeMs;
    this.file = path.join(folder, 'built');
    this.known = new Set(isFile(this.file) ? fs.readFileSync(this.file, 'utf8').split('\n') : []);
  }

  /** For each output of a compiler as it appears, because the build may remove it once it is installed. */
  add(file: string): void {
    const fresh = readable(() => fingerprints(file), []).filter((print) => !this.known.has(print));
    for (const print of fresh) this.known.add(print);
    if (fresh.length > 0) fs.appendFileSync(this.file, `${fresh.join('\n')}\n`);
  }

  /** Which of `files` are programs, libraries or packages of this run. */
  among(files: readonly string[], copy: string): string[] {
    const prints = new Map(
      files
        .filter((file) => !CACHE_ENTRY.test(file))
        .filter((file) =>
          readable(() => isFile(file) && !isSymlink(file) && binaryKind(file) !== 'object', false),
        )
        .map((file) => [file, readable(() => fingerprints(file), [])]),
    );
    const candidates = [...prints].filter(([, parts]) => parts.length > 0);
    const isKnown = (parts: string[]) => parts.every((print) => this.known.has(print));
    if (!candidates.every(([, parts]) => isKnown(parts))) this.survey(copy);
    return candidates.filter(([file, parts]) => isKnown(parts) || savesCounts(file)).map(([file]) => file);
  }

  /** Finds what was made with no compiler that pgokit sees, such as a wheel. */
  private survey(copy: string): void {
    const enter = (folder: string) => readable(() => fs.readdirSync(folder).length > 0, false);
    for (const file of enter(copy) ? walk(copy, enter) : []) {
      if (!(PACKAGE.test(file) || LIBRARY.test(file) || isProgram(file)) || !isFile(file) || isSymlink(file))
        continue;
      const { mtimeMs } = fs.statSync(systemPath(file));
      const version = `${mtimeMs} ${file}`;
      // What came with the project has kept its time.
      if (mtimeMs >= this.startedMs && !this.surveyed.has(version)) this.add(file);
      this.surveyed.add(version);
    }
  }
}

/** Builds leave files that are damaged, unreadable or gone a moment later. */
function readable<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}
