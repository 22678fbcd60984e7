// LLVM's counts, in a form that belongs to no version and no checkout.
import { z } from 'zod';
import { byCodePoint, sum } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { statOf } from '../../system/files.js';
import { addCounts, addSites, mergeBy, piecesOf, totalOf, type Scaled } from '../counts.js';
import type { CountSource, ProfileFormat } from '../format.js';
import { copiedRawProfiles } from './copied.js';
import { readLlvmProfiles } from './profdata.js';
import { llvmFunctionSchema, llvmSchema, type LlvmCounts, type LlvmFunction } from './schema.js';

const MOST_VALUES = 255;
/** As many as llvm-profdata keeps. */
const MOST_TRACES = 100;

const totalOfFunctions = (functions: readonly LlvmFunction[]): number =>
  sum(functions, ({ counts }) => totalOf(counts));

const mergeFunctions = (parts: readonly Scaled<LlvmFunction[]>[]): LlvmFunction[] =>
  mergeBy(
    piecesOf(parts, (functions) => functions),
    ({ name, hash }) => `${name}\n${hash}`,
    (first, all) => {
      const alike = all.filter(({ item }) => item.counts.length === first.counts.length);
      const kinds = Object.entries(first.sites ?? {}).map(
        ([kind, own]) =>
          [
            kind,
            addSites(
              own,
              piecesOf(alike, ({ sites }) => [sites?.[kind] ?? []]),
              MOST_VALUES,
            ),
          ] as const,
      );
      const counts = addCounts(
        first.counts,
        piecesOf(alike, (fn) => [fn.counts]),
      );
      return { ...first, counts, ...(first.sites && { sites: Object.fromEntries(kinds) }) };
    },
  );

export const llvmCounts: ProfileFormat<LlvmCounts> = {
  name: 'llvm',
  schema: llvmSchema,
  empty: { header: [], functions: [] },
  collect: collectRawProfiles,
  copied: copiedRawProfiles(collectRawProfiles, ({ functions }) => functions),
  merge(parts) {
    const traces = piecesOf(parts, (counts) => counts.traces ?? [])
      .map(({ item, factor }) => ({ ...item, weight: Math.round(item.weight * factor) }))
      .filter(({ weight }) => weight >= 0)
      .sort((a, b) => b.weight - a.weight || byCodePoint(a.names, b.names))
      .slice(0, MOST_TRACES);
    return {
      header: parts.find(({ item }) => item.functions.length > 0)?.item.header ?? [],
      functions: mergeFunctions(piecesOf(parts, ({ functions }) => [functions])),
      ...(traces.length > 0 && { traces }),
    };
  },
  total: ({ functions }) => totalOfFunctions(functions),
};

/** Counts of the code that Clang makes with the first profile, after inlining. */
export const contextCounts: ProfileFormat<LlvmFunction[]> = {
  name: 'contextSensitive',
  schema: z.array(llvmFunctionSchema),
  empty: [],
  collect: async (source) => (await collectRawProfiles(source)).functions,
  copied: copiedRawProfiles(
    async (source) => (await collectRawProfiles(source)).functions,
    (functions) => functions,
  ),
  merge: mergeFunctions,
  total: totalOfFunctions,
};

async function collectRawProfiles({ raw, tree, proofs, place, onDamaged }: CountSource): Promise<LlvmCounts> {
  const files = raw.files().filter((file) => file.endsWith('.profraw'));
  // llvm-profdata takes an empty file without a word.
  const readable = files.filter((file) => statOf(file)?.size);
  for (const file of files) if (!statOf(file)?.size) onDamaged(file, 'it is empty');
  if (readable.length === 0) return llvmCounts.empty;
  const merger = proofs.llvm?.merger;
  if (merger === undefined) {
    const message = 'The training wrote LLVM counts, but the build used no LLVM compiler.';
    throw new Failure('merge-failed', message, 'Build again with `pgokit instrument`.');
  }
  return readLlvmProfiles(merger, readable, (name) => tree.portable(name), place, onDamaged);
}

/** LLVM puts the file's name in front of a static function's, with `:` or, from version 18, `;`. */
export function splitStaticName(name: string): { pathInName?: string; symbol: string } {
  const at = name.includes(';') ? name.lastIndexOf(';') : name.lastIndexOf(':');
  return at > 0 ? { pathInName: name.slice(0, at), symbol: name.slice(at + 1) } : { symbol: name };
}
