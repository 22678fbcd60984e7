// What a C or C++ compile depends on beyond the files in its dependency file: the clock, and the headers that it looked
// for and did not find. No compiler lists those, so they are found from the text of the files that it did read. The text
// is not preprocessed, which gives too many names and never too few.
import fs from 'node:fs';
import path from 'node:path';
import { groupBy, remember, unique } from '../../base/collections.js';
import { Uncacheable, type CacheSite } from '../caching.js';

export interface SourceScan {
  /** The names that `#include` and `__has_include` may search for. */
  headers: string[];
  /** A macro supplies the name in some `#include`. */
  hasComputedInclude: boolean;
  usesDate: boolean;
  /** Something that reads an input which no dependency file lists. */
  untracked: string | undefined;
}

const DIRECTIVE =
  /#(?:[ \t]|\/\*.*?\*\/)*(include(?:_next)?|import|if|elif|define)\b(?:[ \t]|\/\*.*?\*\/)*(.*)/g;
const HEADER_NAME = /"([^"]+)"|<([^<>]+)>/g;
/** Few of the strings in a macro are file names. */
const LIKE_A_HEADER = /^<[\w./+-]+>$|\.(h\w*|inc|inl|def)"$/i;
const UNTRACKED = /\.incbin\b|\.include(?=(?:\s|\\t)*\\?")|#[ \t]*embed\b|\b__has_embed\b|\b__TIMESTAMP__\b/i;

export function scanSource(source: string): SourceScan {
  const text = source.replace(/\\\r?\n/g, '');
  const headers = new Set<string>();
  let hasComputedInclude = false;
  for (const [, directive = '', rest = ''] of text.matchAll(DIRECTIVE)) {
    if (/^i[nm]/.test(directive) && !/^["<]/.test(rest)) hasComputedInclude = true;
    for (const [spelled, quoted, angled] of rest.matchAll(HEADER_NAME))
      if (directive !== 'define' || LIKE_A_HEADER.test(spelled)) headers.add(quoted ?? angled ?? '');
  }
  const usesDate = /\b__(DATE|TIME)__\b/.test(text);
  // The compiler joins adjacent string literals before the assembler sees them.
  const untracked = UNTRACKED.exec(text.replace(/(?<!\\)"\s*"/g, ''))?.[0];
  return { headers: [...headers], hasComputedInclude, usesDate, untracked };
}

export interface HeaderSearch {
  /** The folders that `#include <...>` and `#include "..."` search. */
  folders: readonly string[];
  /** The command line's `-D` and `-include`, as the text of a file in the compile's folder. */
  preamble: string;
}

/** `found` has every existing file that a search may have led to, so it changes when a new header hides another. */
export function surveyHeaders(
  files: readonly string[],
  { folders, preamble }: HeaderSearch,
  site: CacheSite,
): { found: string[]; usesDate: boolean } {
  const scan = (text: string) => {
    const scanned = scanSource(text);
    return { ...scanned, wanted: byFolder(scanned.headers) };
  };
  const scanOf = (file: string) =>
    site.once(site.digestOf(file), () => scan(fs.readFileSync(site.locate(file), 'utf8')));
  const scans = [
    { file: 'the command line', ...scan(preamble) },
    ...files.map((file) => ({ file, ...scanOf(file) })),
  ];
  const odd = scans.find(({ untracked }) => untracked);
  if (odd) throw new Uncacheable(`${site.portable(odd.file)} has ${odd.untracked}`);

  const computing = scans.flatMap(({ file, hasComputedInclude }) =>
    hasComputedInclude ? path.dirname(file) : [],
  );
  const searched = unique([...folders, ...computing]);
  // The name in a computed include is known only from the file that it led to.
  const prefixes =
    computing.length > 0 ? searched.map((folder) => path.join(site.locate(`${folder}/.`), '/')) : [];
  const computed = files
    .map((file) => site.locate(file))
    .flatMap((file) =>
      prefixes.flatMap((prefix) => (file.startsWith(prefix) ? file.slice(prefix.length) : [])),
    );
  const names = byFolder(unique([...scans.flatMap(({ headers }) => headers), ...computed]));

  const listings = new Map<string, ReadonlySet<string>>();
  const found = new Set<string>();
  function search(folder: string, wanted: NamesByFolder): void {
    for (const [inner, bases] of wanted) {
      const place = site.locate(path.isAbsolute(inner) ? `${inner}/.` : `${folder}/${inner}/.`);
      const listing = remember(listings, place, () => site.namesIn(place));
      for (const base of listing.size > 0 ? bases : []) {
        if (listing.has(`${base}.gch`) || listing.has(`${base}.pch`))
          throw new Uncacheable(`${site.portable(path.join(inner, base))} is precompiled`);
        if (listing.has(base)) found.add(`${place}/${base}`);
      }
    }
  }
  for (const folder of searched) search(folder, names);
  for (const { file, wanted } of scans) search(path.dirname(file), wanted);
  return { found: [...found].map(site.portable).sort(), usesDate: scans.some(({ usesDate }) => usesDate) };
}

/** The folder part of some header names, with their base names in lower case. */
type NamesByFolder = [folder: string, bases: string[]][];

const byFolder = (names: readonly string[]): NamesByFolder =>
  [...groupBy(names, (name) => path.dirname(name))].map(([folder, group]) => [
    folder,
    group.map((name) => path.basename(name).toLowerCase()),
  ]);
