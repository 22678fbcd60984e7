// A profile on disk: a manifest that people can read, and one compressed file that it names.
import fs from 'node:fs';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { sha256 } from '../base/digest.js';
import {
  isFile,
  isSymlink,
  listFolder,
  readText,
  remove,
  statOf,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { profileDataSchema, profileSummarySchema, type Profile } from './profile.js';

const PROFILE_FORMAT = 1;
const MANIFEST = 'profile.json';
const DATA_FILE = /^counts-[0-9a-f]{16}\.json\.gz$/;
/** Just under the longest string that Node can hold. */
const LARGEST_DATA_BYTES = 500 << 20;

const manifestSchema = profileSummarySchema.extend({
  format: z.literal(PROFILE_FORMAT),
  toolchains: z.array(z.string()),
  data: z.object({ file: z.string(), sha256: z.string() }),
});

export const holdsProfile = (folder: string): boolean => isFile(path.join(folder, MANIFEST));

/** Refuses a place where saving would replace something of the user's. */
export function checkProfileDestination(folder: string): void {
  const isForeign = holdsProfile(folder) && !readText(path.join(folder, MANIFEST)).includes('"format"');
  if (statOf(folder)?.isDirectory() === false || isForeign) {
    const obstacle = isForeign ? `holds a ${MANIFEST} that is not pgokit's` : 'is not a folder';
    throw new Failure('bad-destination', `${folder} ${obstacle}.`, 'Save the profile somewhere else.');
  }
}

/** The manifest is replaced last, so a kill leaves the old profile or the new one. */
export function saveProfile(profile: Profile, folder: string): void {
  checkProfileDestination(folder);
  const { settings, workloads, recipe, ...rest } = profile;
  const data = gzipSync(JSON.stringify(rest));
  const digest = sha256(data);
  const file = `counts-${digest.slice(0, 16)}.json.gz`;
  writeWhole(path.join(folder, file), data);
  const toolchains = unique(profile.units.map(({ toolchain }) => toolchain)).sort();
  writeJson(path.join(folder, MANIFEST), {
    format: PROFILE_FORMAT,
    toolchains,
    settings,
    recipe,
    workloads,
    data: { file, sha256: digest },
  });
  for (const old of listFolder(folder))
    if (DATA_FILE.test(old) && old !== file) remove(path.join(folder, old));
}

export function loadProfile(folder: string): Profile {
  const refuse = (problem: string, fix = 'Restore it from where it was saved, or train again.') =>
    new Failure('bad-profile', `The profile in ${folder} ${problem}.`, fix);
  const parse = (name: string, read: () => string): unknown => {
    try {
      return JSON.parse(read());
    } catch (cause) {
      throw refuse(`is cut short or damaged: ${name}: ${(cause as Error).message}`);
    }
  };
  const check = <T>(name: string, schema: z.ZodType<T>, value: unknown): T => {
    const { data, error } = schema.safeParse(value);
    if (error)
      throw refuse(`is damaged: ${name} has a wrong or missing \`${error.issues[0]?.path.join('.') ?? ''}\``);
    return data;
  };

  if (!holdsProfile(folder)) {
    throw new Failure(
      'no-profile',
      `${folder} holds no profile.`,
      'Make one with `pgokit train` or `pgokit run --save-profile`.',
    );
  }
  const stated = parse(MANIFEST, () => readText(path.join(folder, MANIFEST)));
  const { format } = check(MANIFEST, z.object({ format: z.number() }), stated);
  if (format > PROFILE_FORMAT)
    throw refuse(
      `has format ${format}, which is later than this pgokit's ${PROFILE_FORMAT}`,
      'Upgrade pgokit.',
    );
  const { settings, workloads, recipe, data } = check(MANIFEST, manifestSchema, stated);
  const file = path.join(folder, data.file);
  if (!DATA_FILE.test(data.file) || isSymlink(file))
    throw refuse(`names a path outside itself: ${data.file}`);
  if (!isFile(file)) throw refuse(`lacks its file ${data.file}`);
  const bytes = fs.readFileSync(file);
  if (sha256(bytes) !== data.sha256)
    throw refuse(`is cut short or damaged: ${data.file} does not have the digest that ${MANIFEST} states`);
  const content = parse(data.file, () =>
    gunzipSync(bytes, { maxOutputLength: LARGEST_DATA_BYTES }).toString(),
  );
  return { settings, workloads, recipe, ...check(data.file, profileDataSchema, content) };
}
