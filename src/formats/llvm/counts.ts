// Collects and merges LLVM's counts.
import * as z from 'zod';
import { byCodePoint, sum } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { statOf } from '../../system/files.js';
import { addCounts, addSites, mergeBy, piecesOf, totalOf, type Scaled } from '../counts.js';
import type { CountSource, CollectedFormat } from '../format.js';
import { copiedRawProfiles } from './copied.js';
import { readLlvmProfiles } from './profdata.js';
import { llvmFunctionSchema, llvmSchema, type LlvmCounts, type LlvmFunction } from './schema.js';

const MOST_VALUES = 255;
/** The limit that llvm-profdata uses. */
const MOST_TRACES = 100;

const totalOfFunctions = (functions: readonly LlvmFunction[]): number =>
  sum(functions, ({ counts }) => totalOf(counts));

const mergeFunctions = (parts: readonly Scaled<LlvmFunction[]>[]): LlvmFunction[] =>
  mergeBy(
    piecesOf(parts, (functions) => functions),
    ({ name, hash }) => `${name}\n${hash}`,
    addFunctions,
  );

function addFunctions(first: LlvmFunction, all: readonly Scaled<LlvmFunction>[]): LlvmFunction {
  const alike = all.filter(({ item }) => item.counts.length === first.counts.length);
  const lists = piecesOf(alike, (fn) => [fn.counts]);
  const counts = addCounts(first.counts, lists);
  if (!first.sites) return { ...first, counts };
  const sites: LlvmFunction['sites'] = {};
  for (const [kind, own] of Object.entries(first.sites)) {
    const ofKind = piecesOf(alike, (fn) => [fn.sites?.[kind] ?? []]);
    sites[kind] = addSites(own, ofKind, MOST_VALUES);
  }
  return { ...first, counts, sites };
}

export const llvmCounts: CollectedFormat<LlvmCounts> = {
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

const collectFunctions = async (source: CountSource) => (await collectRawProfiles(source)).functions;

/** The counts of a second instrumentation, after Clang has inlined with the first profile. */
export const contextCounts: CollectedFormat<LlvmFunction[]> = {
  name: 'contextSensitive',
  schema: z.array(llvmFunctionSchema),
  empty: [],
  collect: collectFunctions,
  copied: copiedRawProfiles(collectFunctions, (functions) => functions),
  merge: mergeFunctions,
  total: totalOfFunctions,
};

async function collectRawProfiles(source: CountSource): Promise<LlvmCounts> {
  const { raw, tree, probeResults, place, onDamaged } = source;
  const files = raw.files().filter((file) => file.endsWith('.profraw'));
  // llvm-profdata silently accepts an empty file.
  const readable = files.filter((file) => statOf(file)?.size);
  for (const file of files) if (!statOf(file)?.size) onDamaged(file, 'it is empty');
  if (readable.length === 0) return llvmCounts.empty;
  const merger = probeResults.llvm?.merger;
  if (merger === undefined) {
    const message = 'The training wrote LLVM counts, but the build used no LLVM compiler.';
    throw new Failure('merge-failed', message, 'Build again with `pgokit instrument`.');
  }
  return readLlvmProfiles(merger, readable, tree, place, onDamaged);
}

/** LLVM prefixes a static function's name with its file's path and `:`, or `;` from version 18. */
export function splitStaticName(name: string): { pathInName?: string; symbol: string } {
  const at = name.includes(';') ? name.lastIndexOf(';') : name.lastIndexOf(':');
  return at > 0 ? { pathInName: name.slice(0, at), symbol: name.slice(at + 1) } : { symbol: name };
}
