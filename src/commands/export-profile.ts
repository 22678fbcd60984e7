// `pgokit export profile`: writes a profile in a compiler's own format, for builds that do not use pgokit.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { badUsage, Failure, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { forApplying } from '../build/probe-cache.js';
import type { Context } from '../context/context.js';
import { openProfile } from '../train/supplied-profile.js';
import type { Export } from '../formats/format.js';
import { formatApplied } from '../formats/formats.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { isInside, makeFolder, realPath, remove, writeWhole } from '../system/files.js';
import { temporaryFolder } from '../system/host.js';
import { seedIn } from '../toolchains/families.js';
import { toolchainLabel, type Toolchain } from '../toolchains/family.js';
import { isPlainRecipe, recipeName } from '../ingredients/recipe.js';
import { unknownCompiler } from '../toolchains/registry.js';
import { claimDestination } from '../workspace/destination.js';
import { OutFolder } from '../workspace/out-folder.js';
import { Tree } from '../workspace/tree.js';
import { operate, type Options } from './operate.js';
import type { Result } from './result.js';

export interface ExportProfileOptions extends Options {
  /** A folder. Default: for Go, that of the project's one main package. */
  out?: string;
  /** Default: .pgokit/profile. */
  profile?: string;
  /** Default: the compiler used in training if there was only one, or else $CC, or cc. */
  compiler?: string;
}

export interface ExportedProfile {
  files: string[];
  /** For each compile and link. */
  flags: string[];
}

export const exportProfile = (
  options: ExportProfileOptions,
): Promise<Result & { exported?: ExportedProfile }> =>
  operate<{ exported: ExportedProfile }>('export', options, async (given, result) => {
    const context = forApplying(given);
    const profile = await openProfile(context, options.profile);
    const toolchain = await compilerFor(context, profile, options.compiler);
    const scratch = temporaryFolder('export');
    context.defer(() => remove(scratch));
    const exported = await exportFor(context, profile, toolchain, scratch);
    const folder = realPath(path.resolve(context.cwd, options.out ?? (await usualFolder(exported, context))));
    const files = writeExport(exported, folder, makeFolder(path.join(scratch, 'staged')));
    result.exported = { files, flags: exported.flags(folder) };
  });

async function usualFolder({ usualFolders }: Export, { cwd }: Context): Promise<string> {
  const folders = (await usualFolders?.()) ?? [];
  if (folders.length === 1) return folders[0] as string;
  const names = listSome(folders.map((folder) => path.relative(cwd, folder) || '.'));
  const reason = folders.length > 1 ? `, as the project has several main packages: ${names}` : '';
  throw badUsage(`\`export profile\` needs a folder to write to${reason}.`, 'Name it with --out.');
}

async function compilerFor({ toolchains, cwd, env }: Context, { units }: Profile, given: string | undefined) {
  const [only, ...others] = unique(units.map(({ toolchain }) => toolchain.replace(/ .*/, '')));
  const usual = only !== undefined && others.length === 0 ? await toolchains.find(only, cwd) : undefined;
  const name = given ?? usual?.path ?? env.CC ?? 'cc';
  const toolchain = await toolchains.find(name, cwd);
  if (!toolchain) throw unknownCompiler(name);
  return toolchain;
}

async function exportFor(
  context: Context,
  profile: Profile,
  toolchain: Toolchain,
  folder: string,
): Promise<Export> {
  const { probeCompiler, root, env, report } = context;
  const label = toolchainLabel(toolchain);
  const probed = await probeCompiler(toolchain);
  if ('unusable' in probed)
    throw new Failure('nothing-to-profile', `${probed.unusable}.`, 'Name another --compiler.');
  const format = formatApplied(profile, probed.rawFormat);
  const refusal = format.refuses?.(toolchain.family, toolchain.version);
  if (refusal) throw new Failure('profile-unused', `${refusal}.`, 'Name another --compiler.');
  const trainedWith = unique(profile.units.map((unit) => unit.toolchain));
  const readable = totalCounts(profile, [format]);
  if (readable === 0) {
    const origin = trainedWith.length > 0 ? ` It was trained with ${listSome(trainedWith)}.` : '';
    const message = `The profile has no counts that ${label} can read.${origin}`;
    throw new Failure('profile-unused', message, 'Name the compiler that it is for with --compiler.');
  }
  const warn = (message: string, fix: string) => report(warning('export-partial', message, fix));
  if (readable < totalCounts(profile))
    warn(
      `The profile also has counts that ${label} cannot read.`,
      'Export it once for each compiler, each to its own folder.',
    );
  if (!isPlainRecipe(profile.recipe)) {
    const fix =
      'Give the build the flags that `pgokit explain FILE` shows for the recipe, or train without one.';
    warn(`The profile was made for ${recipeName(profile.recipe)}, which these flags do not reproduce.`, fix);
  }
  if (toolchain.family.symbolSeed && profile.units.some(({ flags }) => seedIn(flags)))
    report(
      warning(
        'export-fragile',
        "Cargo's symbol names depend on --target, the Cargo profile, the features, and the versions of rustc and of each package. If any of these differs from the training, the export silently gives that code no profile.",
        '`pgokit env` applies the profile in spite of that, and `pgokit check` tells whether it did.',
      ),
    );
  return format.export(
    { profile, tree: new Tree(root, env), place: context, probeCompiler, folder },
    toolchain,
    probed,
  );
}

function writeExport({ files, isSigned }: Export, folder: string, staged: string): string[] {
  // The names come from a saved profile, which is not trusted.
  const wanted = [...files].filter(([name]) => isInside(staged, path.join(staged, name)));
  if (isSigned) {
    const kind = { what: 'an export', isOwn: (_text: string, file: string) => isSigned(file) };
    for (const [name, bytes] of wanted) writeWhole(claimDestination(path.join(folder, name), kind), bytes);
  } else {
    // The format cannot record who wrote a file, so a list beside the files does.
    for (const [name, bytes] of wanted) writeWhole(path.join(staged, name), bytes);
    new OutFolder(folder, 'pgokit-export.json', 'exported').receive(staged);
  }
  return wanted.map(([name]) => path.join(folder, name));
}
