// Opens what `--profile` names: a saved profile, or a file in a compiler's own format.
import path from 'node:path';
import { sum, unique } from '../base/collections.js';
import { Failure, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { elfSections } from '../binary/elf.js';
import { readExtent, wholeFile, type Section } from '../binary/extents.js';
import { LEAST_MATCH } from '../build/accounts.js';
import type { Build } from '../build/builder.js';
import { totalOf } from '../formats/counts.js';
import type { Opening } from '../formats/format.js';
import {
  APPLIED_FORMATS,
  COMPILER_FORMATS,
  formatApplied,
  isSampled,
  refinementsOf,
} from '../formats/formats.js';
import { compilerOf } from '../intercept/ledger.js';
import { functionsOf, hasCounts, totalCounts, type Profile } from '../profile/profile.js';
import { loadProfile } from '../profile/saved.js';
import { isFile } from '../system/files.js';
import { recipeKey, recipeName } from '../ingredients/recipe.js';
import { familyNamed } from '../toolchains/families.js';
import { Store } from '../store/store.js';
import { Delivery } from '../workspace/delivery.js';
import { Tree } from '../workspace/tree.js';
import type { Context } from '../context/context.js';

const RECORDED_BINARIES_BYTES = 2 ** 32;

export async function openProfile(
  context: Context,
  named: string | undefined,
  delivery?: Delivery,
): Promise<Profile> {
  const location =
    named === undefined ? context.state.subfolder('profile') : path.resolve(context.cwd, named);
  const profile = isFile(location)
    ? await openCompilersOwn(context, location, delivery)
    : loadProfile(location);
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
async function openCompilersOwn(
  context: Context,
  file: string,
  delivery = new Delivery(context.state),
): Promise<Profile> {
  const { config, root, env, signal, report, state } = context;
  const recipe = config.recipe ?? {};
  const opening: Opening = {
    env,
    signal,
    report,
    recipe,
    deliveredFiles: () => delivery.earlierFiles(),
    recordedBinaries: () => new Store(state.privateFolder('recorded'), RECORDED_BINARIES_BYTES),
  };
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

/**
 * Fails before the optimized build if the samples are of another program. Only debug info names the inlined functions
 * too, so a baseline without it proves nothing.
 */
export function requireSampledProgram({ inventory }: Build, profile: Profile): void {
  if (!isSampled(profile) || inventory.unopened.length > 0) return;
  const binaries = inventory.shippable.map(({ file }) => elfSections(wholeFile(file)));
  const hasAllNames = (sections: Section[]) =>
    sections.some(({ name, isCompressed }) => name === '.debug_str' && !isCompressed);
  if (binaries.length === 0 || !binaries.every(hasAllNames)) return;
  const tables = binaries
    .flat()
    .filter(({ name }) => name === '.debug_str' || name === '.strtab')
    .map((table) => readExtent(table));
  const hottestFirst = functionsOf(profile)
    .map(({ symbol, counts }) => ({ symbol, samples: totalOf(counts) }))
    .sort((a, b) => b.samples - a.samples);
  let wanted = LEAST_MATCH * sum(hottestFirst, ({ samples }) => samples);
  for (const { symbol, samples } of hottestFirst) {
    if (tables.some((table) => table.includes(symbol))) wanted -= samples;
    if (wanted <= 0) return;
  }
  throw new Failure(
    'profile-unused',
    `The samples are of another program: the build has none of their hottest functions, such as ${hottestFirst[0]?.symbol ?? ''}.`,
    'Record a release of this project.',
  );
}
