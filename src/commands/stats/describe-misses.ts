// Makes the compilers' missed optimizations readable: deduplicated, demangled, and with their source lines.
import fs from 'node:fs';
import { groupBy, unique } from '../../base/collections.js';
import { redact } from '../../base/redaction.js';
import type { Build } from '../../build/builder.js';
import type { Context } from '../../context/context.js';
import { sourceNamer } from '../../formats/source-names.js';
import { isFile } from '../../system/files.js';
import { demangle } from '../../toolchains/demangle.js';
import type { Miss, RawMiss } from '../../toolchains/reports/misses.js';

const KEPT_OF_EACH_KIND = 2000;
const LONGEST_SOURCE_LINE = 200;

/** `found` is sorted, hottest first. */
export async function describeMisses(
  found: readonly RawMiss[],
  build: Build,
  { env }: Context,
): Promise<Miss[]> {
  const nameOf = sourceNamer(build);
  const { tree } = build;
  const named = found.map(({ cwd, ...miss }): Miss => ({
    ...miss,
    file: nameOf(miss.file, cwd) ?? tree.portable(miss.file),
  }));
  // Inlining copies a call or a loop into several functions. Keep only the hottest copy.
  const places = groupBy(named, (miss) =>
    [miss.kind, miss.file, miss.line || miss.function, miss.column, miss.callee].join('\n'),
  );
  const kinds = groupBy(
    [...places.values()].flatMap((copies) => copies.slice(0, 1)),
    ({ kind }) => kind,
  );
  const misses = [...kinds.values()].flatMap((alike) => alike.slice(0, KEPT_OF_EACH_KIND));

  const symbols = unique(misses.flatMap((miss) => [miss.function, miss.callee ?? '']));
  const readable = new Map((await demangle(symbols, env)).map((name, index) => [symbols[index], name]));
  for (const [file, inFile] of groupBy(misses, (miss) => miss.file)) {
    const lines = file && isFile(tree.path(file)) ? fs.readFileSync(tree.path(file), 'utf8').split('\n') : [];
    for (const miss of inFile) {
      const source = lines[miss.line - 1]?.trim();
      if (source) miss.source = redact(source).slice(0, LONGEST_SOURCE_LINE);
      miss.function = readable.get(miss.function) ?? miss.function;
      miss.callee &&= readable.get(miss.callee);
      miss.reason = redact(miss.reason);
    }
  }
  return misses.sort((a, b) => b.hotness - a.hotness);
}
