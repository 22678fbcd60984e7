// Saves and loads a profile: a readable manifest (profile.json), and one gzipped data file that the manifest names by
// hash. The format is released, so profiles saved by earlier versions must keep loading.
import fs from 'node:fs';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod';
import { unique } from '../base/collections.js';
import { Failure, type Report } from '../base/diagnostic.js';
import { sha256 } from '../base/digest.js';
import { claimName } from '../base/wording.js';
import { curedRecipeSchema } from '../config/recipe.js';
import { settingsSchema } from '../formats/format.js';
import { COMPILER_FORMATS, FORMATS } from '../formats/formats.js';
import { unitSchema } from '../formats/unit.js';
import { isFile, isSymlink, listFolder, readText, remove, writeJson, writeWhole } from '../system/files.js';
import { shareCommand } from '../system/sharing.js';
import { isPlainRecipe } from '../ingredients/recipe.js';
import { claimDestination } from '../workspace/destination.js';
import { generatedSchema, narrowedTo, trainedWorkloadSchema, type Profile } from './profile.js';

const PROFILE_FORMAT = 1;
const MANIFEST = 'profile.json';
const DATA_FILE = /^counts-[0-9a-f]{16}\.json\.gz$/;
/** Just under the longest string that Node can hold. */
const LARGEST_DATA_BYTES = 500 << 20;

const manifestSchema = z.object({
  /** Absent for plain profile-guided optimization. */
  recipe: curedRecipeSchema.default({}),
  commit: z
    .string()
    .regex(/^[0-9a-f]{40,64}$/)
    .optional(),
  settings: settingsSchema,
  workloads: z.array(trainedWorkloadSchema),
  /** Absent in old profiles, whose workloads are named by their whole command line. */
  namesAreShared: z.boolean().default(false),
  format: z.literal(PROFILE_FORMAT),
  toolchains: z.array(z.string()),
  data: z.object({ file: z.string(), sha256: z.string() }),
});

const dataSchema = z.object({
  ...Object.fromEntries(FORMATS.map(({ name, schema }) => [name, schema.optional()])),
  units: z.array(unitSchema),
  generated: generatedSchema.optional(),
});

export const holdsProfile = (folder: string): boolean => isFile(path.join(folder, MANIFEST));

/** Checks that saving to a folder which the user named overwrites nothing but a pgokit profile. */
export function profileDestination(named: string): string {
  claimDestination(path.join(named, MANIFEST), {
    what: 'a profile',
    isOwn: (text) => /"file": *"counts-[0-9a-f]{16}\.json\.gz"/.test(text) && /"format": *\d/.test(text),
  });
  return named;
}

/** The manifest is replaced last, so a kill leaves the old profile or the new one. */
export function saveProfile(profile: Profile, folder: string): void {
  const { settings, workloads, recipe, units, counts, commit, generated } = profile;
  const data = gzipSync(
    JSON.stringify({ units, generated, ...narrowedTo(profile, COMPILER_FORMATS).counts, ...counts }),
  );
  const digest = sha256(data);
  const file = `counts-${digest.slice(0, 16)}.json.gz`;
  writeWhole(path.join(folder, file), data);
  const toolchains = unique(units.map(({ toolchain }) => toolchain)).sort();
  writeJson(path.join(folder, MANIFEST), {
    format: PROFILE_FORMAT,
    commit,
    toolchains,
    settings,
    recipe: !isPlainRecipe(recipe) || recipe.cures ? recipe : undefined,
    workloads,
    namesAreShared: true,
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
      throw refuse(`is truncated or damaged: ${name}: ${(cause as Error).message}`);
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
  const { settings, workloads, namesAreShared, recipe, commit, data } = check(
    MANIFEST,
    manifestSchema,
    stated,
  );
  const file = path.join(folder, data.file);
  if (!DATA_FILE.test(data.file) || isSymlink(file))
    throw refuse(`names a path outside itself: ${data.file}`);
  if (!isFile(file)) throw refuse(`lacks its file ${data.file}`);
  const bytes = fs.readFileSync(file);
  if (sha256(bytes) !== data.sha256)
    throw refuse(`is truncated or damaged: ${data.file} does not have the digest that ${MANIFEST} states`);
  const content = parse(data.file, () =>
    gunzipSync(bytes, { maxOutputLength: LARGEST_DATA_BYTES }).toString(),
  );
  const { units, generated, ...counts } = check(data.file, dataSchema, content);
  const taken = new Set<string>();
  const shared = (name: string) =>
    namesAreShared ? name : claimName(shareCommand(name.replace(/ \(\d+\)$/, '')), taken);
  return {
    settings,
    workloads: workloads.map((workload) => ({ ...workload, name: shared(workload.name) })),
    recipe,
    commit,
    generated,
    units,
    counts,
  };
}

/** Loads the state folder's own profile. If a crash damaged it, this warns instead of stopping the command. */
export function intactProfile(folder: string, report: Report): Profile | undefined {
  try {
    return holdsProfile(folder) ? loadProfile(folder) : undefined;
  } catch (cause) {
    if (!(cause instanceof Failure)) throw cause;
    report({
      ...cause.diagnostic,
      severity: 'warning',
      fix: 'It is ignored. Train again on the workloads that it covered.',
    });
    return undefined;
  }
}
