import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { APPLIED_FORMATS } from '../formats/formats.js';
import { openProfile } from '../train/supplied-profile.js';
import { combineProfiles } from '../profile/combine.js';
import type { Profile } from '../profile/profile.js';
import { profileDestination, saveProfile } from '../profile/saved.js';
import { buildDifference } from '../profile/units.js';
import { operate, type Options } from './operate.js';
import type { Result } from './result.js';

export interface MergeOptions extends Options {
  profiles: string[];
  out: string;
}

export const merge = ({ profiles, out, ...options }: MergeOptions): Promise<Result> =>
  operate('merge', options, async (context, result) => {
    const folder = path.resolve(context.cwd, out);
    profileDestination(folder);
    let merged: Profile | undefined;
    for (const named of profiles) {
      const profile = await openProfile(context, named);
      const difference = merged && buildDifference(merged, profile);
      if (difference !== undefined) {
        const message = `${named} is not from the same build as ${listSome(profiles.slice(0, profiles.indexOf(named)))}: ${difference}.`;
        throw new Failure(
          'different-builds',
          message,
          'Train every shard on the same commit, compiler and flags.',
        );
      }
      merged = merged ? combineProfiles([merged, profile], APPLIED_FORMATS) : profile;
    }
    if (!merged) return;
    saveProfile(merged, profileDestination(folder));
    result.workloads = merged.workloads;
  });
