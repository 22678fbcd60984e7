// The further trainings that a recipe may call for, each on a build that has the counts of those before it.
import { Failure } from '../base/diagnostic.js';
import type { Phase } from '../intercept/interception.js';
import type { Entry } from '../intercept/ledger.js';
import type { Pass } from '../phases/instrument.js';
import { runtimeLayer } from '../phases/runtimes.js';
import type { Profile } from '../profile/profile.js';
import { addBoltCounts, boltCountingLayer, outlastingTimer } from '../recipes/bolt.js';
import { contextCountingLayer } from '../recipes/context.js';
import { requireBolt, requireCompiler } from '../recipes/tools.js';
import { parseTriple } from '../toolchains/target.js';
import { RawFolder } from '../training/raw-folder.js';
import { runWorkload } from '../workloads/run.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from './build.js';
import { Training, trainingItems } from './counting.js';
import { freshUseFolder, optimizing, saverOf, withOuterLayers } from './layers.js';
import type { Session } from './session.js';

type BuildWith = (name: string, phase: (tree: Tree) => Phase) => Promise<Build>;

/** The baseline's compiles as they will be with the recipe's compiler, for planning the passes. */
export async function asTheRecipeCompiles(
  { config, env, toolchains, prove }: Session,
  compiles: Entry[],
): Promise<Entry[]> {
  const name = config.recipe?.compiler;
  const toolchain =
    name === undefined ? undefined : await toolchains.identify({ path: requireCompiler(name, env) });
  const verdict =
    toolchain && (await prove(toolchain, { target: parseTriple(toolchain.triple), targetArgs: [] }));
  if (!toolchain || !verdict || 'unusable' in verdict) return compiles;
  const { family, version } = toolchain;
  const isReplaced = (entry: Entry) =>
    entry.format !== undefined && entry.toolchain.family === (family.name === 'gcc' ? 'clang' : 'gcc');
  return compiles.map((entry) =>
    isReplaced(entry)
      ? { ...entry, format: verdict.format, toolchain: { ...entry.toolchain, family: family.name, version } }
      : entry,
  );
}

export async function refine(session: Session, first: Profile, buildWith: BuildWith): Promise<Profile> {
  const { recipe } = session.config;
  const profile = { ...first, recipe };
  if (recipe?.context_sensitive)
    profile.contextSensitive ??= await trainInContext(session, profile, buildWith);
  if (recipe?.bolt) profile.bolt ??= await trainBolt(session, profile, buildWith);
  return profile;
}

async function trainInContext(
  session: Session,
  profile: Profile,
  buildWith: BuildWith,
): Promise<Profile['contextSensitive']> {
  const pass: Pass = {
    rawFolder: session.state.rawFolder(),
    settings: profile.settings,
    formats: {},
    runtimes: {},
  };
  new RawFolder(pass.rawFolder).clear();
  const build = await buildWith('instrumented-context', (tree) => {
    const { phase } = optimizing(
      session,
      tree,
      { ...profile, contextSensitive: [] },
      freshUseFolder(session),
    );
    return {
      ...phase,
      layers: [
        ...phase.layers,
        contextCountingLayer(pass, session.prove),
        runtimeLayer(pass, saverOf(session)),
      ],
    };
  });
  if (pass.formats.llvm === undefined) {
    throw new Failure(
      'bad-recipe',
      'The recipe is context-sensitive, which needs trained code that Clang compiles.',
      'Take `context_sensitive` out of it.',
    );
  }
  const training = new Training(session, trainingItems(session));
  await session.stage('context-sensitive training', () => training.runPass(build, pass, true));
  build.close();
  return training.result().llvm.functions;
}

/** BOLT saves at exit, which a server or a program that ends by `_exit` never reaches. Those are saved by a timer. */
async function trainBolt(session: Session, profile: Profile, buildWith: BuildWith): Promise<Profile['bolt']> {
  const hasServer = session.config.train.some(({ serve }) => serve !== undefined);
  for (const byTimer of hasServer ? [true] : [false, true]) {
    const counts = await countWithBolt(session, profile, buildWith, byTimer);
    if (Object.keys(counts).length > 0) return counts;
  }
  throw new Failure('bolt-failed', "No program wrote BOLT's counts.", 'Take `bolt` out of the recipe.');
}

async function countWithBolt(
  session: Session,
  profile: Profile,
  buildWith: BuildWith,
  byTimer: boolean,
): Promise<Record<string, string>> {
  const { env, signal, state } = session;
  const raw = new RawFolder(state.rawFolder());
  const bolting = (tree: Tree) => ({ tools: requireBolt(env), tree, place: { env, signal } });
  raw.clear();
  const build = await buildWith('instrumented-bolt', (tree) =>
    withOuterLayers(
      [boltCountingLayer(bolting(tree), raw.path, byTimer)],
      optimizing(session, tree, profile, freshUseFolder(session)).phase,
    ),
  );
  const counts: Record<string, string> = {};
  await session.stage('BOLT training', async () => {
    for (const [index, { workload }] of trainingItems(session).entries()) {
      if (workload) {
        raw.clear();
        const log = state.path('logs', `${build.name}-train-${index + 1}`);
        await runWorkload(workload, build, {
          log,
          argv: byTimer ? outlastingTimer(workload.run) : undefined,
        });
      }
      const outputs = build.ledger.succeeded().flatMap(({ link, output }) => (link ? output : []));
      await addBoltCounts(counts, outputs, raw.path, bolting(build.tree));
    }
  });
  raw.clear();
  build.close();
  return counts;
}
