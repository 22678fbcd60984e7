import { z } from 'zod';
import { FAMILIES } from '../toolchains/families.js';
import { SWITCHES, type Recipe } from '../toolchains/recipe.js';
import { INGREDIENTS, REMEDY_NAMES } from '../toolchains/remedies.js';

const STAND_INS = FAMILIES.flatMap(({ name, standIn }) => (standIn ? name : [])).reverse();

export const recipeSchema = z.strictObject({
  compiler: z
    .string()
    .regex(
      new RegExp(`^(${STAND_INS.join('|')})(-\\d+)?$`),
      `must be ${STAND_INS.join(' or ')}, with or without a version, such as "clang-22"`,
    )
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
  bolt_skip: z
    .array(z.string().min(1))
    .optional()
    .describe('The symbols of functions that BOLT leaves where they are.'),
}) satisfies z.ZodType<Recipe>;

/** As a saved profile holds it. */
export const curedRecipeSchema = recipeSchema.extend({
  cures: z
    .array(
      z.strictObject({
        files: z.array(z.string()).optional(),
        against: z.enum(INGREDIENTS).exclude(['bolt']),
        remedy: z.strictObject({ name: z.enum(REMEDY_NAMES), compiler: z.string() }).optional(),
      }),
    )
    .optional(),
}) satisfies z.ZodType<Recipe>;
