// Finds the debug info that a build keeps outside a binary, and gives it the place in the delivery where a debugger looks.
import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { note, warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind } from '../binary/binaries.js';
import { splitUnitsIn } from '../binary/dwarf.js';
import { buildIdOf, elfSection } from '../binary/elf.js';
import { readExtent, textAt, wholeFile } from '../binary/extents.js';
import { readImage } from '../binary/images.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import { fileSha256, isFile, statOf, walk } from '../system/files.js';
import type { DeliveredFile } from '../workspace/delivery.js';

export function debugFilesOf(context: Context, build: Build, binary: DeliveredFile): DeliveredFile[] {
  if (!binaryKind(binary.file)) return [];
  const { tree, inventory } = build;
  // An earlier build may have left debug files in the user's tree.
  const isNew = (file: string) => !inventory.isOld(tree.name(file));
  const debugFiles = inventory.found.debugFiles.map((name) => tree.path(name));
  const folder = path.dirname(binary.file);
  const link = elfSection(wholeFile(binary.file), '.gnu_debuglink');
  const linked = link && path.basename(textAt(readExtent(link), 0));
  const id = buildIdOf(binary.file);
  const inReach = linked ? [path.join(folder, linked), path.join(folder, '.debug', linked)] : [];
  const stripped =
    inReach.find((file) => isFile(file) && isNew(file)) ??
    debugFiles.find((file) => (id === undefined ? path.basename(file) === linked : buildIdOf(file) === id));
  const [packed, bundle] = [`${binary.file}.dwp`, `${binary.file}.dSYM`];
  const pdb = readImage(binary.file)?.pdb;
  const beside = (file: string, name = path.relative(folder, file)) => ({
    file,
    name: path.join(path.dirname(binary.name), name),
  });
  // GDB looks for the name in .gnu_debuglink beside the program and in `.debug`. Without that section, the user has to name the file anyway.
  const placeStripped = (file: string) => {
    if (!linked) return { file, name: tree.name(file) };
    return inReach.includes(file) ? beside(file) : beside(file, linked);
  };
  const whole = [
    ...(stripped ? [placeStripped(stripped)] : []),
    ...(isFile(packed) ? [beside(packed)] : []),
    ...(statOf(bundle)?.isDirectory() ? [...walk(bundle)].map((file) => beside(file)) : []),
    ...(pdb ? [beside(pdb, path.basename(pdb))] : []),
  ].filter(({ file }) => isNew(file));
  if (whole.some(({ file }) => file === packed)) return whole;
  return [...whole, ...dwoFilesOf(context, build, binary, stripped ?? binary.file)];
}

/** For `profiling_debug_info`: warns of the ELF files whose line tables the build has stripped, and kept nowhere. */
export function reportUnsampleable(report: Report, delivered: readonly DeliveredFile[]): void {
  const identified = delivered.flatMap(({ file, name }) => {
    const id = buildIdOf(file);
    return id === undefined
      ? []
      : { id, name, hasLines: elfSection(wholeFile(file), '.debug_line') !== undefined };
  });
  const stripped = [...groupBy(identified, ({ id }) => id).values()].flatMap((copies) =>
    copies.some(({ hasLines }) => hasLines) ? [] : copies[0].name,
  );
  if (stripped.length === 0) return;
  const message = `The build strips ${listSome(stripped)}, so a recording of that cannot be mapped to lines.`;
  const fix = 'Strip after the delivery, or first save the debug info with `objcopy --only-keep-debug`.';
  report(warning('debug-info-missing', message, fix));
}

/**
 * The `.dwo` files of `-gsplit-dwarf`, as the skeleton units in `holder` name them. They are not packed, because GNU's dwp
 * does not know DWARF 5 and LLVM's may hang on GCC's output. GDB looks for each in the folder of its compile, and then in
 * the program's.
 */
function dwoFilesOf(
  { root, report }: Context,
  { tree }: Build,
  binary: DeliveredFile,
  holder: string,
): DeliveredFile[] {
  const units = splitUnitsIn(holder);
  if (!units) {
    const message = `pgokit cannot read the debug info of ${binary.name}, so any .dwo files that it refers to are not delivered.`;
    const fix = `If it was built with -gsplit-dwarf, have the build pack them into ${binary.name}.dwp, or list them in \`artifacts\`.`;
    report(warning('debug-info-missing', message, fix));
    return [];
  }
  const byName = groupBy(units, ({ name }) => name);
  const [lost, hiding]: [string[], string[]] = [[], []];
  const files = units.flatMap(({ folder, name }) => {
    const recorded = path.resolve(tree.root, folder, name);
    // The paths in debug info are those of the user's tree, not of the copy.
    const file = tree.holds(recorded) ? recorded : path.join(tree.root, path.relative(root, recorded));
    // A file outside the tree belongs to a library that was built elsewhere.
    if (!tree.holds(file)) return [];
    if (file !== recorded && [file, recorded].every(isFile) && fileSha256(recorded) !== fileSha256(file))
      hiding.push(tree.name(file));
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
  if (hiding.length > 0) {
    const message = `For ${binary.name}, a debugger will find ${listSome(hiding)} in your tree, from another build, before the delivered debug info.`;
    report(note('debug-info-hidden', message, 'Clean your tree before you debug the delivered program.'));
  }
  return files;
}
