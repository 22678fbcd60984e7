import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { combineProfiles } from '../profile/combine.js';
import type { Profile } from '../profile/profile.js';
import { checkProfileDestination, saveProfile } from '../profile/saved.js';
import { buildDifference } from '../profile/units.js';
import type { Result } from './result.js';
import { operate, type Options } from './session.js';
import { openProfile } from './supplied-profile.js';

export interface MergeOptions extends Options {
  profiles: string[];
  out: string;
}

export const merge = ({ profiles, out, ...options }: MergeOptions): Promise<Result> =>
  operate('merge', options, async (session) => {
    const destination = path.resolve(session.cwd, out);
    checkProfileDestination(destination);
    let merged: Profile | undefined;
    for (const named of profiles) {
      const profile = await openProfile(session, named);
      const difference = merged && buildDifference(merged, profile);
      if (difference !== undefined) {
        const message = `${named} is not from the same build as ${profiles[0] ?? ''}: ${difference}.`;
        throw new Failure(
          'different-builds',
          message,
          'Train every shard on the same commit, compiler and flags.',
        );
      }
      merged = merged ? combineProfiles(merged, profile) : profile;
    }
    if (!merged) return;
    saveProfile(merged, destination);
    session.result.workloads = merged.workloads;
  });
