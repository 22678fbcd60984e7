// Opens what `--profile` names: a saved profile, or a file in a compiler's own format.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import type { Build } from '../build/builder.js';
import { APPLIED_FORMATS, COMPILER_FORMATS, formatApplied, refinementsOf } from '../formats/formats.js';
import { compilerOf } from '../intercept/ledger.js';
import { hasCounts, totalCounts, type Profile } from '../profile/profile.js';
import { loadProfile } from '../profile/saved.js';
import { isFile } from '../system/files.js';
import { recipeKey, recipeName } from '../ingredients/recipe.js';
import { familyNamed } from '../toolchains/families.js';
import { Tree } from '../workspace/tree.js';
import type { Context } from '../context/context.js';

export async function openProfile(context: Context, named: string | undefined): Promise<Profile> {
  const location =
    named === undefined ? context.state.subfolder('profile') : path.resolve(context.cwd, named);
  const profile = isFile(location) ? await openCompilersOwn(context, location) : loadProfile(location);
  if (totalCounts(profile) === 0)
    throw new Failure('no-counts', `The profile ${location} has no counts.`, 'Train again.');
  reportRecipeGaps(context, profile);
  return profile;
}

function reportRecipeGaps({ config, report }: Context, profile: Profile): void {
  const { recipe } = profile;
  const warn = (message: string) =>
    report(
      warning(
        'recipe-differs',
        message,
        'Train with `pgokit run --save-profile`, which follows the whole recipe.',
      ),
    );
  if (config.recipe && recipeKey(config.recipe) !== recipeKey(recipe))
    warn(`The profile was made for ${recipeName(recipe)}, which is used instead of the config's recipe.`);
  const lacking = refinementsOf(recipe).flatMap((format) => (hasCounts(profile, format) ? [] : format.title));
  if (lacking.length > 0)
    warn(`The profile has no ${lacking.join(' or ')} counts, so that part of the recipe is left out.`);
}

/** Such a file records how it was instrumented, but not the recipe or path filters, which come from the config. */
async function openCompilersOwn(context: Context, file: string): Promise<Profile> {
  const { config, root, env, signal, report, state } = context;
  const recipe = config.recipe ?? {};
  const opening = { env, signal, report, recipe, delivery: state.path('out') };
  const { include, exclude } = config.instrument;
  let refusal: unknown;
  const likely = APPLIED_FORMATS.filter((format) => format.recognizes?.(file));
  for (const format of unique([...likely, ...COMPILER_FORMATS])) {
    const opened = await format
      .open?.(file, new Tree(root, env), opening)
      .catch((cause: unknown) => void (refusal ??= cause));
    if (!opened) continue;
    const settings = { ...opened.settings, ...(include && { include }), ...(exclude && { exclude }) };
    return { ...opened, settings, units: [], workloads: [], recipe };
  }
  throw refusal;
}

/** Fails before the long builds if none of the baseline's compilers can read the profile, as GCC cannot read Clang's. */
export function requireUsableProfile({ ledger }: Build, profile: Profile): void {
  const compiles = ledger
    .compiles()
    .flatMap((entry) => (entry.rawFormat ? { entry, format: formatApplied(profile, entry.rawFormat) } : []));
  const formats = unique(compiles.map(({ format }) => format));
  const refusals = compiles.flatMap(({ entry: { toolchain }, format }) => {
    const family = familyNamed(toolchain.family);
    return (family && format.refuses?.(family, toolchain.version)) ?? [];
  });
  if (refusals.length > 0 && refusals.length === compiles.length)
    throw new Failure(
      'profile-unused',
      `${listSome(unique(refusals))}.`,
      'Use such a compiler, or train with pgokit.',
    );
  if (profile.recipe.compiler !== undefined || formats.length === 0 || totalCounts(profile, formats) > 0)
    return;
  const compilers = listSome(unique(compiles.map(({ entry }) => compilerOf(entry))));
  throw new Failure(
    'profile-unused',
    `The profile is for another kind of compiler than ${compilers}, which the build uses.`,
    'Build with the compiler that made the profile, or train again.',
  );
}
