// What can be tried on this project, with the tools that are installed.
import { unique } from '../../base/collections.js';
import { Failure, note } from '../../base/diagnostic.js';
import type { Reference } from '../../engine/candidate.js';
import type { Context } from '../../engine/context.js';
import { nothingToProfile } from '../../engine/passes.js';
import { cxxDriverOf } from '../../engine/recipe.js';
import type { Refinement } from '../../formats/format.js';
import { REFINEMENTS } from '../../formats/formats.js';
import { lastingCompiles } from '../../intercept/ledger.js';
import { FAMILIES, familyNamed } from '../../toolchains/families.js';
import type { Toolchain } from '../../toolchains/family.js';
import { findReal, installedVersions } from '../../toolchains/installed.js';
import { SWITCHES, type Switch } from '../../toolchains/recipe.js';
import { runsNatively } from '../../toolchains/runners.js';
import { parseTriple, type Target } from '../../toolchains/target.js';
import type { Branch, Menu } from './search.js';

export async function menuFor(context: Context, { baseline, standard }: Reference): Promise<Menu> {
  const { config, env, report } = context;
  const compiles = lastingCompiles(baseline).filter(({ rawFormat }) => rawFormat);
  const links = baseline.ledger.links();
  const last = links.at(-1) ?? compiles[0];
  if (!last) throw nothingToProfile(lastingCompiles(baseline));
  const target = parseTriple(last.target);
  const identify = (file: string) => context.toolchains.identify({ path: baseline.tree.path(file) });
  const used = (
    await Promise.all(unique(compiles.map(({ toolchain }) => toolchain.path)).map(identify))
  ).flatMap((each) => each ?? []);
  // `compiler` and `lto` are for builds that have one family of C and C++ compilers.
  const [own, ...others] = unique(used.flatMap(({ family }) => (family.standIn ? family : [])));
  const driver = others.length === 0 ? own : undefined;
  const byDriver = compiles.filter(({ toolchain }) => toolchain.family === driver?.name);

  // Only the compiler that made LTO objects can link them, and they are of no use to whoever gets an archive.
  const deliversObjects = standard.examinee.products.delivered.some(({ isLinked }) => !isLinked);
  const allowsLto =
    links.length > 0 &&
    !deliversObjects &&
    !byDriver.every(({ lto }) => lto) &&
    links.every(({ toolchain, link }) => toolchain.family === driver?.name && link !== 'partial');
  const atLevel2 = compiles.some(({ flags }) =>
    flags.findLast((flag) => /^-O|opt-level/.test(flag))?.endsWith('2'),
  );

  function suits(ingredient: Refinement['ingredient'], toolchains: Toolchain[]): boolean {
    const hasLinks = links.some(({ toolchain }) => !familyNamed(toolchain.family)?.driver);
    const project = { toolchains, target, env, hasLinks, kind: config.instrument.kind };
    const answer = REFINEMENTS.find((format) => format.ingredient === ingredient)?.suits(project);
    if (typeof answer === 'object') report(answer);
    return answer === true;
  }

  function branch(toolchains: Toolchain[], compiler?: string): Branch {
    const takers = (name: Switch) =>
      toolchains.filter((each) => each.family.recipes?.spell(name, each, target).length);
    return {
      compiler,
      level: atLevel2 ? 3 : 2,
      lto: allowsLto ? unique(toolchains.flatMap(({ family }) => family.recipes?.lto ?? [])) : [],
      hasRust: compiles.some(({ sources }) => sources[0].language === 'rust'),
      switches: SWITCHES.filter((name) => takers(name).length > 0),
      usualSwitches: SWITCHES.filter((name) =>
        takers(name).some(({ family }) => family.recipes?.usualSwitches.includes(name)),
      ),
      inContext: suits('context_sensitive', toolchains),
    };
  }

  const branches = [branch(used)];
  const mayChange = config.tune.change_compiler && driver && runsNatively(target) && target.os === 'linux';
  const needsCxx = byDriver.some(({ sources }) => sources[0].language === 'cpp');
  for (const { name, standIn } of mayChange ? FAMILIES : []) {
    if (!standIn || name === driver?.name) continue;
    const other = await workingCompiler(context, name, target, needsCxx);
    if (other)
      branches.push(branch([other.toolchain, ...used.filter(({ family }) => family !== driver)], other.name));
    else {
      const message = `There is no working ${name} to try. Either compiler can be 10% ahead of the other.`;
      report(note('tool-missing', message, `Install it: on Debian, the packages ${standIn.packages}.`));
    }
  }
  const saved = config.tune.change_compiler || !config.recipe?.compiler ? config.recipe : undefined;
  return { branches, bolt: suits('bolt', used), saved };
}

/** The newest that passes the probe. */
async function workingCompiler(
  { env, toolchains, prove }: Context,
  family: string,
  target: Target,
  needsCxx: boolean,
): Promise<{ name: string; toolchain: Toolchain } | undefined> {
  const found = [];
  for (const name of installedVersions(family, env)) {
    const file = needsCxx && !findReal(cxxDriverOf(name), env) ? undefined : findReal(name, env);
    const toolchain = file === undefined ? undefined : await toolchains.identify({ path: file });
    if (toolchain?.family.name === family) found.push({ name, toolchain });
  }
  for (const each of found.sort((a, b) => parseInt(b.toolchain.version) - parseInt(a.toolchain.version))) {
    try {
      if (!('unusable' in (await prove(each.toolchain, { target, targetArgs: [] })))) return each;
    } catch (cause) {
      if (!(cause instanceof Failure)) throw cause;
    }
  }
  return undefined;
}
