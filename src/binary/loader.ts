// Finds the shared libraries of an ELF file in the order that ld.so(8) documents. Unlike `ldd`, this runs nothing, and so
// also works for another architecture or C library.
import path from 'node:path';
import { globSync } from 'tinyglobby';
import { isFile, readText, realPath } from '../system/files.js';
import { elfHeader } from './elf.js';
import { wholeFile } from './extents.js';
import { dependenciesOf } from './linkage.js';

const DEFAULT_FOLDERS = ['/lib64', '/usr/lib64', '/lib', '/usr/local/lib', '/usr/lib'];

/** The folders from which ldconfig fills the loader's cache. */
function configuredFolders(file: string, parents: readonly string[] = []): string[] {
  if (!isFile(file) || parents.includes(file)) return [];
  return readText(file)
    .split('\n')
    .flatMap((line) => {
      const [first = '', ...globs] = line.replace(/#.*/, '').trim().split(/\s+/);
      if (first !== 'include') return path.isAbsolute(first) ? first : [];
      const included = globSync(globs, { cwd: path.dirname(file), absolute: true }).sort();
      return included.flatMap((each) => configuredFolders(each, [...parents, file]));
    });
}

let systemFolders: string[] | undefined;

function architectureOf(file: string): string | undefined {
  const header = isFile(file) ? elfHeader(wholeFile(file)) : undefined;
  return header && [header.machine, header.wordSize, header.isBigEndian].join();
}

/** Each library that would be loaded, directly or not, and its path. The path is undefined if it would not be found. */
export function librariesOf(
  file: string,
  { cwd, libraryPath }: { cwd: string; libraryPath: string | undefined },
): Map<string, string | undefined> {
  systemFolders ??= [...configuredFolders('/etc/ld.so.conf'), ...DEFAULT_FOLDERS];
  const [program, architecture] = [realPath(file), architectureOf(file)];
  const { interpreter } = dependenciesOf(program);
  // Where there is no ld.so.conf, as with Nix, the C library lies beside the loader.
  const last = [...systemFolders, ...(interpreter ? [path.dirname(realPath(interpreter))] : [])];
  const expand = (folder: string, object: string) =>
    folder.replace(/\$(ORIGIN\b|\{ORIGIN\})/g, () => path.dirname(object));
  const fromEnvironment = libraryPath ? libraryPath.split(/[:;]/).map((each) => expand(each, program)) : [];
  const found = new Map<string, string | undefined>();
  // Breadth first. A DT_RPATH also applies to the dependencies of the libraries that it leads to.
  const queue = [{ object: program, inherited: [] as string[] }];
  for (const { object, inherited } of queue) {
    const { libraries, runPaths, hasRunpath } = dependenciesOf(object);
    const own = runPaths.map((folder) => expand(folder, object));
    const rpath = hasRunpath ? inherited : [...own, ...inherited];
    const folders = [
      ...(hasRunpath ? [...fromEnvironment, ...own] : [...rpath, ...fromEnvironment]),
      ...last,
    ];
    for (const name of libraries.filter((each) => !found.has(each))) {
      const library = (
        name.includes('/') ? [expand(name, object)] : folders.map((each) => `${each || '.'}/${name}`)
      )
        .map((each) => (path.isAbsolute(each) ? each : `${cwd}/${each}`))
        .find((each) => architectureOf(each) === architecture);
      found.set(name, library);
      if (library) queue.push({ object: library, inherited: rpath });
    }
  }
  return found;
}
