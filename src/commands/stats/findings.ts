// The format of `.pgokit/stats.json`.
import fs from 'node:fs';
import * as z from 'zod';
import { UsageFailure } from '../../base/diagnostic.js';
import { isFile } from '../../system/files.js';
import { missSchema } from '../../toolchains/reports/misses.js';

/** Numbers by pass, and then by name. */
const countsByPass = z.record(z.string(), z.record(z.string(), z.number()));

const unitStats = z.object({
  /** The source, or for link-time optimization what was linked. */
  file: z.string(),
  output: z.string(),
  compiler: z.string(),
  cpuSeconds: z.number(),
  counters: countsByPass,
  remarks: countsByPass,
  /** Seconds by pass, excluding nested passes. */
  timings: z.record(z.string(), z.number()),
});

const buildStats = z.object({ units: z.array(unitStats), misses: z.array(missSchema) });

const savedStats = z.object({
  version: z.literal(1),
  baseline: buildStats,
  optimized: buildStats.optional(),
});

export type UnitStats = z.infer<typeof unitStats>;
export type BuildStats = z.infer<typeof buildStats>;
export type SavedStats = z.infer<typeof savedStats>;

export function loadStats(file: string): SavedStats {
  const refuse = (problem: string) =>
    new UsageFailure(
      'bad-stats',
      `${file} ${problem}.`,
      'Name .pgokit/stats.json, or a file that `pgokit stats --save` wrote.',
    );
  if (!isFile(file)) throw refuse('is not a file');
  let content: unknown;
  try {
    content = JSON.parse(fs.readFileSync(file, 'utf8'));
  } catch {
    throw refuse('is truncated, or is not JSON');
  }
  const { data, error } = savedStats.safeParse(content);
  if (data) return data;
  throw refuse(
    `is not a result of \`pgokit stats\`: \`${error.issues[0]?.path.join('.') ?? ''}\` is missing or wrong`,
  );
}
