// Opens what `--profile` names: a saved profile, or a plain .profdata file.
import path from 'node:path';
import { Failure, warning } from '../base/diagnostic.js';
import { recipeName } from '../config/recipe.js';
import { isIrProfile } from '../profile/llvm-text.js';
import { readLlvmProfiles } from '../profile/profdata.js';
import { emptyProfile, totalCounts, type Profile, type Settings } from '../profile/profile.js';
import { loadProfile } from '../profile/saved.js';
import { isFile } from '../system/files.js';
import { installedMergers } from '../toolchains/llvm/mergers.js';
import { Tree } from '../workspace/tree.js';
import type { Session } from './session.js';

export async function openProfile(session: Session, named: string | undefined): Promise<Profile> {
  const location =
    named === undefined ? session.state.subfolder('profile') : path.resolve(session.cwd, named);
  const profile = isFile(location) ? await readProfdata(session, location) : loadProfile(location);
  if (totalCounts(profile) === 0)
    throw new Failure('no-counts', `The profile ${location} has no counts.`, 'Train again.');
  reportRecipeGaps(session, profile);
  return profile;
}

function reportRecipeGaps(
  { config, report }: Session,
  { recipe = config.recipe ?? {}, contextSensitive, bolt }: Profile,
): void {
  const fix = 'Train with `pgokit run --save-profile`, which follows the whole recipe.';
  if (config.recipe && recipeName(config.recipe) !== recipeName(recipe)) {
    report(
      warning(
        'recipe-differs',
        `The profile was made for ${recipeName(recipe)}, which is followed in place of the config's recipe.`,
        fix,
      ),
    );
  }
  const lacking = [
    recipe.context_sensitive && !contextSensitive ? 'context-sensitive' : [],
    recipe.bolt && !bolt ? 'BOLT' : [],
  ].flat();
  if (lacking.length > 0)
    report(
      warning(
        'recipe-differs',
        `The profile has no ${lacking.join(' or ')} counts, so that part of the recipe is left out.`,
        fix,
      ),
    );
}

async function readProfdata({ env, signal, root, config }: Session, file: string): Promise<Profile> {
  const tree = new Tree(root, env);
  let problem = 'no llvm-profdata is installed';
  for (const merger of await installedMergers(env)) {
    const { llvm, damaged } = await readLlvmProfiles(merger, [file], (name) => tree.portable(name), {
      env,
      signal,
    });
    problem = damaged.get(file) ?? '';
    if (problem) continue;
    // The file says how it was made, whatever the config does. Only the path filters are the config's.
    const { include, exclude } = config.instrument;
    const settings: Settings = {
      valueProfiling: llvm.functions.some(({ sites }) => sites),
      atomic: false,
      ...(!isIrProfile(llvm) && { kind: 'front-end' }),
      ...(include && { include }),
      ...(exclude && { exclude }),
    };
    return { ...emptyProfile(settings), llvm };
  }
  throw new Failure(
    'bad-profile',
    `${file} cannot be read as an LLVM profile: ${problem}.`,
    'Name the folder of a saved profile, or a whole .profdata file.',
  );
}
