// The debug info that a build keeps outside a program, and where a debugger looks for it once the program is delivered.
import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { note, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, objectsIn } from '../binary/binaries.js';
import { elfSection } from '../binary/elf.js';
import { readExtent, textAt, wholeFile } from '../binary/extents.js';
import { fileSha256, isFile, statOf, walk } from '../system/files.js';
import { readImage } from '../binary/images.js';
import { ask } from '../system/processes.js';
import type { Parcel } from '../workspace/delivery.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';

/** `isNew` tells the build's own files from those that an earlier build left in the user's tree. */
export async function debugFilesOf(
  context: Context,
  build: Build,
  binary: Parcel,
  { isNew, debugFiles }: { isNew: (file: string) => boolean; debugFiles: readonly string[] },
): Promise<Parcel[]> {
  if (!binaryKind(binary.file)) return [];
  const folder = path.dirname(binary.file);
  const link = elfSection(wholeFile(binary.file), '.gnu_debuglink');
  const linked = link && path.basename(textAt(readExtent(link), 0));
  const id = buildId(binary.file);
  const inReach = linked ? [path.join(folder, linked), path.join(folder, '.debug', linked)] : [];
  const stripped =
    inReach.find((file) => isFile(file) && isNew(file)) ??
    debugFiles.find((file) => (id === undefined ? path.basename(file) === linked : buildId(file) === id));
  const [packed, bundle] = [`${binary.file}.dwp`, `${binary.file}.dSYM`];
  const pdb = readImage(binary.file)?.pdb;
  const beside = (file: string, name = path.relative(folder, file)) => ({
    file,
    name: path.join(path.dirname(binary.name), name),
  });
  // GDB looks for the linked name beside the program and in `.debug`. With no link, the user has to name the file anyway.
  const placeStripped = (file: string) => {
    if (!linked) return { file, name: build.tree.name(file) };
    return inReach.includes(file) ? beside(file) : beside(file, linked);
  };
  const whole = [
    ...(stripped ? [placeStripped(stripped)] : []),
    ...(isFile(packed) ? [beside(packed)] : []),
    ...(statOf(bundle)?.isDirectory() ? [...walk(bundle)].map((file) => beside(file)) : []),
    ...(pdb ? [beside(pdb, path.basename(pdb))] : []),
  ].filter(({ file }) => isNew(file));
  if (whole.some(({ file }) => file === packed)) return whole;
  return [...whole, ...(await splitUnits(context, build, binary, stripped ?? binary.file))];
}

function buildId(file: string): string | undefined {
  const section = elfSection(wholeFile(file), '.note.gnu.build-id');
  return section && readExtent(section).toString('hex');
}

/**
 * The `.dwo` files of `-gsplit-dwarf`. They stay separate, because GNU's dwp does not know DWARF 5 and LLVM's may hang on GCC's.
 * GDB looks for a unit's name in the folder that it was compiled in, and then in the program's.
 */
async function splitUnits(
  context: Context,
  { tree }: Build,
  binary: Parcel,
  holder: string,
): Promise<Parcel[]> {
  const { root, report } = context;
  const units = await skeletonsIn(holder, context);
  const byName = groupBy(units, ({ name }) => name);
  const [lost, shadows]: [string[], string[]] = [[], []];
  const parcels = units.flatMap(({ folder, name }) => {
    const recorded = path.resolve(tree.root, folder, name);
    // Debug info names the user's own tree in the place of the copy.
    const file = tree.holds(recorded) ? recorded : path.join(tree.root, path.relative(root, recorded));
    // Any other is of a library that was built elsewhere.
    if (!tree.holds(file)) return [];
    if (file !== recorded && [file, recorded].every(isFile) && fileSha256(recorded) !== fileSha256(file))
      shadows.push(tree.name(file));
    const beside = path.join(path.dirname(binary.name), name);
    const isAmbiguous = byName.get(name)?.some((other) => other.folder !== folder);
    if (isFile(file) && !isAmbiguous && !path.isAbsolute(name) && !beside.startsWith('..'))
      return { file, name: beside };
    lost.push(tree.name(file));
    return isFile(file) ? { file, name: tree.name(file) } : [];
  });
  if (lost.length > 0) {
    const message = `A debugger will not find ${listSome(lost)} for the delivered ${binary.name}.`;
    const fix = `Have the build pack them into ${binary.name}.dwp, or keep them and give each object a relative path of its own.`;
    report(warning('debug-info-missing', message, fix));
  }
  if (shadows.length > 0) {
    const message = `For ${binary.name}, a debugger will find ${listSome(shadows)} in your tree, from another build, before the delivered debug info.`;
    report(note('debug-info-hidden', message, 'Clean your tree before you debug the delivered program.'));
  }
  return parcels;
}

async function skeletonsIn(
  file: string,
  { env, signal }: Context,
): Promise<{ folder: string; name: string }[]> {
  if (!objectsIn(file).some((object) => elfSection(object, '.debug_addr'))) return [];
  const { stdout } = await ask(['readelf', '--debug-dump=info,no-follow-links', '--dwarf-depth=1', file], {
    env: { ...env, LC_ALL: 'C' },
    signal,
  });
  return stdout.split('Compilation Unit @').flatMap((unit) => {
    const [folder = '', name] = ['comp_dir', '(?:GNU_)?dwo_name'].map(
      (attribute) => new RegExp(String.raw`DW_AT_${attribute} *: (?:\(in[^)]*\): )?(.*)`).exec(unit)?.[1],
    );
    return name === undefined ? [] : { folder, name };
  });
}
