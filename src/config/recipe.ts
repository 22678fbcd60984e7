import { z } from 'zod';
import { CPU_LEVELS } from '../toolchains/cpu.js';
import { FAMILIES } from '../toolchains/families.js';
import { ALLOCATORS, SWITCHES, type Recipe } from '../toolchains/recipe.js';
import { INGREDIENTS, LINK_INGREDIENTS, REMEDY_NAMES } from '../toolchains/remedies.js';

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
  hottest_only: z
    .array(z.enum(SWITCHES))
    .optional()
    .describe('Those of `switches` that only the hottest file gets.'),
  focus: z.boolean().optional().describe('Keeps the costly flags for the files that the training ran most.'),
  context_sensitive: z.boolean().optional().describe("A second training, after Clang's inlining."),
  bolt: z.boolean().optional().describe('Rearranges the linked program with BOLT.'),
  bolt_compact: z
    .boolean()
    .optional()
    .describe('BOLT writes over the old code, and so moves every function.'),
  bolt_skip: z
    .array(z.string().min(1))
    .optional()
    .describe('The symbols of functions that BOLT leaves where they are.'),
  allocator: z.enum(ALLOCATORS).optional().describe("Linked into each program, in malloc's place."),
  huge_pages: z.boolean().optional().describe("Asks for huge pages for each program's heap."),
  cpu: z.enum(CPU_LEVELS).optional().describe('The oldest kind of processor that the code runs on.'),
  bind_locally: z.boolean().optional().describe("Binds a shared library's calls of its own functions."),
  static_cxx: z.boolean().optional().describe('Links the C++ library into each program.'),
}) satisfies z.ZodType<Recipe>;

/** As a saved profile holds it. */
export const curedRecipeSchema = recipeSchema.extend({
  cures: z
    .array(
      z.strictObject({
        files: z.array(z.string()).optional(),
        against: z.enum(INGREDIENTS).exclude(['bolt', ...LINK_INGREDIENTS]),
        remedy: z.strictObject({ name: z.enum(REMEDY_NAMES), compiler: z.string() }).optional(),
      }),
    )
    .optional(),
}) satisfies z.ZodType<Recipe>;
