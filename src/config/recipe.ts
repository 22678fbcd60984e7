import { z } from 'zod';

export const SWITCHES = [
  'warm',
  'inlining',
  'dispatch',
  'placement',
  'splitting',
  'alignment',
  'unreached',
] as const;

/** A saved profile holds its recipe too, so nothing here may name a file. */
export const recipeSchema = z.strictObject({
  compiler: z
    .string()
    .regex(/^(gcc|clang)(-\d+)?$/, 'must be gcc or clang, with or without a version, such as "clang-22"')
    .optional()
    .describe("Takes the place of the build's C and C++ compilers."),
  level: z.literal([2, 3]).optional().describe('For code that the build compiles at level 2 or 3.'),
  lto: z.enum(['thin', 'full']).optional().describe('Link-time optimization of C and C++.'),
  rust_lto: z.enum(['thin', 'full']).optional().describe('Link-time optimization of Rust.'),
  codegen_units: z.int().min(1).optional().describe('Of each Rust crate.'),
  switches: z
    .array(z.enum(SWITCHES))
    .optional()
    .describe("Optimizer switches that keep the program's meaning."),
  context_sensitive: z.boolean().optional().describe("A second training, after Clang's inlining."),
  bolt: z.boolean().optional().describe('Rearranges the linked program with BOLT.'),
});

export type Recipe = z.output<typeof recipeSchema>;
export type Switch = (typeof SWITCHES)[number];

/** Each ingredient as a few words. Plain profile-guided optimization has none. */
export function ingredientsOf(recipe: Recipe): string[] {
  const { compiler, level, lto, rust_lto, codegen_units, switches = [], context_sensitive, bolt } = recipe;
  return [
    compiler,
    level && `-O${level}`,
    lto && `${lto} LTO`,
    rust_lto && `${rust_lto} Rust LTO`,
    codegen_units && `${codegen_units} codegen unit${codegen_units === 1 ? '' : 's'}`,
    ...switches.toSorted(),
    context_sensitive && 'context-sensitive',
    bolt && 'BOLT',
  ].filter((words) => typeof words === 'string');
}

export const recipeName = (recipe: Recipe): string => ['PGO', ...ingredientsOf(recipe)].join(' + ');
