// `pgokit env`: the variables under which a build that pgokit does not start gets a profile.
import { fileURLToPath } from 'node:url';
import { badUsage } from '../../base/diagnostic.js';
import { routedEnvironment, withBroker } from '../../intercept/environment.js';
import { OnDemandBroker } from '../../intercept/on-demand.js';
import { Shims } from '../../intercept/shims.js';
import { carriedNote } from '../../recipe/cures.js';
import { recipeEnvironment } from '../../recipe/recipe.js';
import { remove } from '../../system/files.js';
import { hostEnvironment } from '../../system/host.js';
import { openProfile } from '../../train/supplied-profile.js';
import { removeAbandonedFiles } from '../../workspace/state.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import { EnvSetup, latestFile, outdateEarlierBuilds } from './setup.js';

export interface EnvOptions extends Options {
  /** Default: `.pgokit/profile`. */
  profile?: string;
  /** The one variable to give, for a tool that takes each variable's value from a command. */
  name?: string;
}

/** Null means that the variable has to be unset. */
export type BuildVariables = Record<string, string | null>;

const SERVER = fileURLToPath(new URL('./env-server.js', import.meta.url));

/** These decide where the shims and tools are, and a build may clear or change them. */
const FOR_SERVER = ['HOME', 'XDG_CACHE_HOME', 'LOCALAPPDATA', 'LLVM_PROFDATA'];

export const env = (options: EnvOptions = {}): Promise<Result & { variables?: BuildVariables }> =>
  operate<{ variables: BuildVariables }>('env', options, async (context, result) => {
    const { state, cwd } = context;
    const { name, config } = options;
    // Only these two variables lead to the server, so asking for any other must not replace it.
    const isNewSetup = name === undefined || name === 'PATH' || name === 'PGOKIT_BROKER';
    // If this command fails, `check` must not judge the builds of an earlier one.
    if (isNewSetup) remove(latestFile(state));
    const profile = await openProfile(context, options.profile);
    if (profile.recipe.cures) context.report(carriedNote(profile.recipe));
    const forRecipe = { ...context.env, ...(await recipeEnvironment(context, profile.recipe)) };
    let routed = routedEnvironment(forRecipe, context.root, new Shims());
    if (isNewSetup) {
      await removeAbandonedFiles(context.signal);
      const broker = OnDemandBroker.create(SERVER);
      routed = withBroker(routed, broker.folder);
      broker.recordVariables(context.env, routed);
      const variables = FOR_SERVER.map((each): [string, string | null] => [each, process.env[each] ?? null]);
      new EnvSetup(broker).save({ cwd, config, variables }, profile, state);
      outdateEarlierBuilds(state);
    }

    // The caller may have the variables of an earlier `env`, which the context lacks.
    const current = hostEnvironment(options.env ?? process.env);
    const names = Object.keys(routed).filter(
      (each) => routed[each] !== context.env[each] || routed[each] !== current[each],
    );
    if (name !== undefined && !names.includes(name))
      throw badUsage(`\`pgokit env\` does not set ${name}.`, 'Leave the name out, to see what it sets.');
    result.variables = Object.fromEntries(
      (name === undefined ? names.sort() : [name]).map((each) => [each, routed[each] ?? null]),
    );
  });
