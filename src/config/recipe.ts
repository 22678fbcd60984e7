// The schema of a recipe, as the config and a saved profile hold it.
import * as z from 'zod';
import { INGREDIENTS, keysWithScope, type Recipe } from '../ingredients/recipe.js';
import { REMEDY_NAMES } from '../ingredients/remedies.js';
import { FAMILIES } from '../toolchains/families.js';

const STAND_INS = FAMILIES.flatMap(({ name, standIn }) => (standIn ? name : [])).reverse();

/** The table of ingredients lies below the families, so it cannot know their names. */
const compilerName = z
  .string()
  .regex(
    new RegExp(`^(${STAND_INS.join('|')})(-\\d+)?$`),
    `must be ${STAND_INS.join(' or ')}, with or without a version, such as "clang-22"`,
  );

const shape = Object.fromEntries(
  INGREDIENTS.flatMap((ingredient) => [ingredient, ...ingredient.options]).map(
    ({ key, schema, description }) => [
      key,
      (key === 'compiler' ? compilerName : schema).optional().describe(description),
    ],
  ),
);

export const recipeSchema: z.ZodType<Recipe> = z.strictObject(shape);

const cureSchema = z.strictObject({
  files: z.array(z.string()).optional(),
  against: z.enum([...keysWithScope('compile'), 'instrumentation', 'profile']),
  remedy: z.strictObject({ name: z.enum(REMEDY_NAMES), compiler: z.string() }).optional(),
});

/** A saved profile holds its cures too. The config holds them as overrides. */
export const curedRecipeSchema: z.ZodType<Recipe> = z.strictObject({
  ...shape,
  cures: z.array(cureSchema).optional(),
});
