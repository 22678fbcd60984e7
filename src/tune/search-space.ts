// What `tune` can try on this project: one branch for each usable compiler, with the offers of the table of ingredients.
import { unique } from '../base/collections.js';
import { note } from '../base/diagnostic.js';
import type { IngredientKey } from '../ingredients/table.js';
import type { Config } from '../config/schema.js';
import type { Candidate, Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { rankSources } from '../recipe/focus.js';
import { nothingToProfile } from '../build/accounts.js';
import { REFINEMENTS } from '../formats/formats.js';
import { projectCompiles } from '../intercept/ledger.js';
import type { Profile } from '../profile/profile.js';
import { familyNamed } from '../toolchains/families.js';
import type { Family, Toolchain } from '../toolchains/family.js';
import { SWITCHES, switchesWith, type ProjectFacts, type Switch } from '../ingredients/ingredient.js';
import { isPlainRecipe, recipeWithout, type Recipe } from '../ingredients/recipe.js';
import { runsNatively } from '../toolchains/emulators.js';
import { parseTriple } from '../toolchains/target.js';
import { otherCompilers } from './compilers.js';
import { indicatedBy, offersFor, type Branch } from './moves.js';
import { commonFacts } from './project-facts.js';
import { shareOfShard, type SearchSettings, type SearchSpace, type Shard } from './search.js';
import { isLoadable } from '../build/inventory.js';

const onlyOf = <T>(items: readonly T[]) => (items.length === 1 ? items[0] : undefined);

/** The part of a search that runs on this machine. */
export interface SearchScope {
  shard?: Shard;
  /** The winners of searches on other machines. If there are any, they race in place of a search. */
  finalists: readonly Profile[];
}

export interface SearchPlan {
  /** The first of these that works is the first leader. */
  openings: readonly Recipe[];
  /** `sample` is called to see where the leader's time goes, unless the baseline's sample will do. */
  spaceFor: (leader: Candidate, sample: () => Promise<ProjectFacts['time']>) => Promise<SearchSpace>;
}

export async function planSearch(
  context: Context,
  reference: Reference,
  { shard = { index: 1, count: 1 }, finalists, ...settings }: SearchSettings & SearchScope,
): Promise<SearchPlan> {
  if (finalists.length > 0)
    return { openings: settings.given, spaceFor: () => Promise.resolve({ ...settings, branches: [] }) };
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
  const common = await commonFacts(context, reference);

  function reportObstacle(key: IngredientKey, why: string): void {
    const message = `\`${key}\` is allowed but not tried, because ${why}.`;
    if (config.tune.allow.includes(key))
      report(note('ingredient-left-out', message, `Take "${key}" out of \`allow\`.`));
  }

  function branch(
    { toolchains, ...choice }: CompilerChoice,
    seen: Pick<ProjectFacts, 'coldSources' | 'time'>,
  ): Branch {
    const takers = (name: Switch) =>
      toolchains.filter((each) => each.family.recipes?.spell(name, each, target).length);
    const isUsual = (name: Switch) =>
      takers(name).some(({ family }) => family.recipes?.usualSwitches.includes(name));
    const refinements = REFINEMENTS.flatMap((format) => {
      const answer = format.suits({ toolchains, target, env, hasLinks, kind: config.instrument.kind });
      if (typeof answer === 'object') report(answer);
      return answer === true ? format.ingredient : [];
    });
    const project = {
      ...common,
      ...seen,
      refinements,
      ltoKinds: allowsLto ? unique(toolchains.flatMap(({ family }) => family.recipes?.lto ?? [])) : [],
      switches: [
        ...SWITCHES.filter(isUsual),
        ...switchesWith('isWorthTrying').filter((name) => takers(name).length > 0),
      ],
      usualSwitches: SWITCHES.filter(isUsual),
    };
    // The other branches and the later samples would repeat it, or call an ingredient needless because it has worked.
    const reports = choice.compiler === undefined && seen.time === common.time;
    return {
      ...choice,
      offers: offersFor(project, reports ? reportObstacle : undefined),
      indicated: indicatedBy(offersFor({ ...project, time: common.time })),
    };
  }

  const mayChange = config.tune.change_compiler && driver && runsNatively(target) && target.os === 'linux';
  const needsCxx = compilesBy(driver).some(({ sources }) => sources[0].language === 'cpp');
  const own = used.find(({ family }) => family === driver);
  const kept = used.filter(({ family }) => family !== driver);
  const others = mayChange ? await otherCompilers(context, own, target, needsCxx) : [];
  const all: CompilerChoice[] = [
    { toolchains: used },
    ...others.map(({ name, toolchain, isOutdated }) => ({
      compiler: name,
      isOutdated,
      isUpgrade: !isOutdated && toolchain.family === driver,
      toolchains: [toolchain, ...kept],
    })),
  ];
  // The older compilers seldom win, so a shard is not given to one of them alone.
  const current = shareOfShard(
    all.filter(({ isOutdated }) => !isOutdated),
    shard,
  );
  const older = all
    .filter(({ isOutdated }) => isOutdated)
    .filter((_, at) => at % shard.count === shard.index - 1);
  const choices = [...current.own, ...older];
  const isHere = ({ compiler }: Recipe) =>
    all.some((each) => each.compiler === compiler)
      ? choices.some((each) => each.compiler === compiler)
      : shard.index === 1;
  const first = choices[0]?.compiler;
  return {
    openings: first === undefined ? [{}] : [{ compiler: first }, {}],
    async spaceFor({ profile }, sample) {
      const time = (isPlainRecipe(profile.recipe) ? undefined : await sample()) ?? common.time;
      const { hot } = rankSources(profile);
      const coldSources = hot && unique(compiles.map(({ sources }) => sources[0].path)).length - hot;
      const branches = choices.map((choice) => branch(choice, { coldSources, time }));
      return { ...settings, given: settings.given.filter(isHere), branches, part: current.part };
    },
  };
}

type CompilerChoice = Omit<Branch, 'offers'> & { toolchains: Toolchain[] };

/** The config's recipe, as far as a search may follow it. Only Clang takes context-sensitive counts. */
export const configuredRecipe = ({ tune, recipe }: Config): Recipe | undefined =>
  tune.change_compiler || !recipe?.compiler
    ? recipe
    : recipeWithout(recipe, ['compiler', 'context_sensitive']);
