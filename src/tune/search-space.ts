// What `tune` can try on this project: one branch for each usable compiler, with the offers of the table of ingredients.
import { unique } from '../base/collections.js';
import { note } from '../base/diagnostic.js';
import type { IngredientKey } from '../ingredients/table.js';
import type { Config } from '../config/schema.js';
import type { Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { rankSources } from '../recipe/focus.js';
import { nothingToProfile } from '../build/accounts.js';
import { REFINEMENTS } from '../formats/formats.js';
import { projectCompiles } from '../intercept/ledger.js';
import type { Profile } from '../profile/profile.js';
import { familyNamed } from '../toolchains/families.js';
import type { Family, Toolchain } from '../toolchains/family.js';
import { SWITCHES, type Switch } from '../ingredients/ingredient.js';
import { recipeWithout } from '../ingredients/recipe.js';
import { runsNatively } from '../toolchains/emulators.js';
import { parseTriple } from '../toolchains/target.js';
import { otherCompilers } from './compilers.js';
import { offersFor, type Branch } from './moves.js';
import { commonFacts } from './project-facts.js';
import type { SearchSpace, SearchSettings } from './search.js';
import { isLoadable } from '../build/inventory.js';

const onlyOf = <T>(items: readonly T[]) => (items.length === 1 ? items[0] : undefined);

/** `profile` may be any profile of this project. It shows which files are hot. */
export async function searchSpaceFor(
  context: Context,
  reference: Reference,
  profile: Profile,
): Promise<SearchSpace> {
  const { baseline, baselineRuns } = reference;
  const { config, env, report } = context;
  const compiles = projectCompiles(baseline).filter(({ rawFormat }) => rawFormat);
  const links = baseline.ledger.links();
  const last = links.at(-1) ?? compiles[0];
  if (!last) throw nothingToProfile(projectCompiles(baseline));
  const target = parseTriple(last.target);
  const identify = (file: string) => context.toolchains.identify({ path: baseline.tree.path(file) });
  const used = (
    await Promise.all(unique(compiles.map(({ toolchain }) => toolchain.path)).map(identify))
  ).flatMap((each) => each ?? []);
  // The compiler can be replaced only if the build has one family of C and C++ compilers.
  const families = unique(used.map(({ family }) => family));
  const driver = onlyOf(families.filter(({ standIn }) => standIn));
  const compilesBy = (family: Family | undefined) =>
    compiles.filter(({ toolchain }) => toolchain.family === family?.name);

  // Only the compiler that made LTO objects can link them, so a delivered archive must not hold any.
  // Windows builds call the linker themselves, and lld-link reads LLVM's objects.
  const maker = driver ?? onlyOf(families.filter(({ recipes }) => recipes?.lto));
  const readsThem = (name: string) =>
    name === maker?.name || (target.msvc && familyNamed(name)?.languages.length === 0);
  const deliversObjects = !baselineRuns.tested.build.inventory.delivered.every(isLoadable);
  const allowsLto =
    links.length > 0 &&
    !deliversObjects &&
    !compilesBy(maker).every(({ lto }) => lto) &&
    links.every(({ toolchain, link }) => readsThem(toolchain.family) && link !== 'partial');
  const hasLinks = links.some(({ toolchain }) => !familyNamed(toolchain.family)?.driver);
  const { hot } = rankSources(profile);
  const common = {
    ...(await commonFacts(context, reference)),
    coldSources: hot && unique(compiles.map(({ sources }) => sources[0].path)).length - hot,
  };

  function reportObstacle(key: IngredientKey, why: string): void {
    const message = `\`${key}\` is allowed but not tried, because ${why}.`;
    if (config.tune.allow.includes(key))
      report(note('ingredient-left-out', message, `Take "${key}" out of \`allow\`.`));
  }

  /** Only the branch of the build's own compiler reports what is missing, since the others would repeat it. */
  function branch(toolchains: Toolchain[], compiler?: string): Branch {
    const isOwn = compiler === undefined;
    const takers = (name: Switch) =>
      toolchains.filter((each) => each.family.recipes?.spell(name, each, target).length);
    const refinements = REFINEMENTS.flatMap((format) => {
      const answer = format.suits({ toolchains, target, env, hasLinks, kind: config.instrument.kind });
      if (isOwn && typeof answer === 'object') report(answer);
      return answer === true ? format.ingredient : [];
    });
    const project = {
      ...common,
      refinements,
      ltoKinds: allowsLto ? unique(toolchains.flatMap(({ family }) => family.recipes?.lto ?? [])) : [],
      switches: SWITCHES.filter((name) => takers(name).length > 0),
      usualSwitches: SWITCHES.filter((name) =>
        takers(name).some(({ family }) => family.recipes?.usualSwitches.includes(name)),
      ),
    };
    const keepsUnderLto = toolchains.every(({ family }) => family.recipes?.keepsSwitchesUnderLto);
    return {
      compiler,
      offers: offersFor(project, isOwn ? reportObstacle : undefined),
      confinesSwitches: hot > 1 ? (keepsUnderLto ? 'always' : 'without-lto') : undefined,
    };
  }

  const mayChange = config.tune.change_compiler && driver && runsNatively(target) && target.os === 'linux';
  const needsCxx = compilesBy(driver).some(({ sources }) => sources[0].language === 'cpp');
  const own = used.find(({ family }) => family === driver);
  const kept = used.filter(({ family }) => family !== driver);
  const branches: SearchSpace['branches'] = [branch(used)];
  const others = mayChange ? await otherCompilers(context, own, target, needsCxx) : [];
  for (const { name, toolchain, isOutdated } of others)
    branches.push({ ...branch([toolchain, ...kept], name), isOutdated });
  return { branches, ...searchSettingsIn(config) };
}

export const searchSettingsIn = ({ tune, recipe }: Config): SearchSettings => ({
  allowed: tune.allow,
  // Only Clang takes context-sensitive counts. If it is the project's own, the search adds them again.
  saved:
    tune.change_compiler || !recipe?.compiler
      ? recipe
      : recipeWithout(recipe, ['compiler', 'context_sensitive']),
});
