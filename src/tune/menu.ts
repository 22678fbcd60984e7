// What can be tried on this project, with the tools that are installed.
import { unique } from '../base/collections.js';
import { Failure, note } from '../base/diagnostic.js';
import { SWITCHES, type Switch } from '../config/recipe.js';
import type { Entry } from '../intercept/ledger.js';
import { findArtifacts } from '../pipeline/artifacts.js';
import { lastingCompiles } from '../pipeline/build.js';
import type { Reference } from '../pipeline/qualifying.js';
import type { Session } from '../pipeline/session.js';
import { isUsualFor, spellSwitch } from '../recipes/switches.js';
import { BOLT_ADVICE, cxxDriverOf, findBolt, findReal, installedVersions } from '../recipes/tools.js';
import { binaryKind } from '../system/binaries.js';
import type { Toolchain } from '../toolchains/family.js';
import { runsNatively } from '../toolchains/runners.js';
import { parseTriple, type Target } from '../toolchains/target.js';
import type { Branch, Menu } from './search.js';

const isCDriver = ({ toolchain }: Entry) => toolchain.family === 'gcc' || toolchain.family === 'clang';

export async function menuFor(session: Session, { baseline, snapshot }: Reference): Promise<Menu> {
  const { config, env, report } = session;
  const compiles = lastingCompiles(baseline).filter(({ format }) => format);
  const cCompiles = compiles.filter(isCDriver);
  const links = baseline.ledger.succeeded().filter(({ link, purpose }) => link && !purpose);
  const target = parseTriple(links.at(-1)?.target ?? compiles[0]?.target ?? '');
  const isNative = runsNatively(target) && target.os === 'linux';
  const identify = (path: string) => session.toolchains.identify({ path: baseline.tree.path(path) });
  const used = (
    await Promise.all(unique(compiles.map(({ toolchain }) => toolchain.path)).map(identify))
  ).flatMap((each) => each ?? []);
  const family = unique(cCompiles.map(({ toolchain }) => toolchain.family));

  // Only the compiler that made LTO objects can link them, and they are of no use to whoever gets an archive.
  const deliversObjects = findArtifacts(baseline, snapshot, config.artifacts).some((name) =>
    /archive|object/.test(binaryKind(baseline.tree.path(name)) ?? ''),
  );
  const allowsLto =
    family.length === 1 &&
    links.length > 0 &&
    !deliversObjects &&
    links.every((entry) => entry.toolchain.family === family[0] && entry.link !== 'partial');
  const atLevel2 = compiles.some(({ flags }) =>
    /2$/.test(flags.findLast((flag) => /^-O|opt-level/.test(flag)) ?? ''),
  );
  const hasLto = cCompiles.every(({ lto }) => lto);

  const branch = (toolchains: Toolchain[], compiler?: string): Branch => {
    const isClang = toolchains.some((each) => each.family.name === 'clang');
    const takers = (name: Switch) =>
      toolchains.flatMap(({ family, llvmVersion }) =>
        spellSwitch(name, { family: family.name, llvmVersion }, target).length > 0 ? family.name : [],
      );
    return {
      compiler,
      level: atLevel2 ? 3 : 2,
      lto: !allowsLto || hasLto ? [] : isClang ? ['thin', 'full'] : ['full'],
      hasRust: toolchains.some((each) => each.family.name === 'rustc'),
      switches: SWITCHES.filter((name) => takers(name).length > 0),
      usualSwitches: SWITCHES.filter((name) => takers(name).some((family) => isUsualFor(name, family))),
      contextSensitive: isClang && config.instrument.kind !== 'front-end',
    };
  };

  const branches = [branch(used)];
  if (config.tune.change_compiler && isNative && family.length === 1) {
    const wanted = family[0] === 'gcc' ? 'clang' : 'gcc';
    const other = await workingCompiler(
      session,
      wanted,
      target,
      cCompiles.some(({ sources }) => sources[0]?.language === 'cpp'),
    );
    if (other)
      branches.push(
        branch([other.toolchain, ...used.filter((each) => each.family.name !== family[0])], other.name),
      );
    else {
      const packages =
        wanted === 'clang' ? 'clang-22, libclang-rt-22-dev, llvm-22 and lld-22' : 'gcc and g++';
      report(
        note(
          'tool-missing',
          `There is no working ${wanted} to try. Either compiler can be 10% ahead of the other.`,
          `Install it: on Debian, the packages ${packages}.`,
        ),
      );
    }
  }
  const saved = config.tune.change_compiler || !config.recipe?.compiler ? config.recipe : undefined;
  const suitsBolt = isNative && /^(x86_64|aarch64)$/.test(target.arch) && links.length > 0;
  if (suitsBolt && !findBolt(env))
    report(
      note(
        'tool-missing',
        'There is no BOLT to try. It can add a few percent, most of all to large programs.',
        BOLT_ADVICE,
      ),
    );
  return { branches, bolt: suitsBolt && findBolt(env) !== undefined, saved };
}

/** The newest that passes the probe. */
async function workingCompiler(
  { env, toolchains, prove }: Session,
  family: string,
  target: Target,
  needsCxx: boolean,
): Promise<{ name: string; toolchain: Toolchain } | undefined> {
  const found = [];
  for (const name of installedVersions(family, env)) {
    const path = needsCxx && !findReal(cxxDriverOf(name), env) ? undefined : findReal(name, env);
    const toolchain = path === undefined ? undefined : await toolchains.identify({ path });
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
