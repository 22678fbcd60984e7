// Maps a path that a compiler recorded back to the file in the project, undoing prefix maps.
import path from 'node:path';
import { remember } from '../base/collections.js';
import { isFile, realPath } from '../system/files.js';
import type { Tree } from '../workspace/tree.js';
import type { Ledger } from '../intercept/ledger.js';

const PREFIX_MAP =
  /^(?:[-/]clang:)?(?:-f(?:file|debug|coverage|profile)-prefix-map|--remap-path-prefix)=(.+)=(.*)$/;

/** The returned function gives a name as `Tree.name` does, or undefined if there is no such file. */
export function sourceNamer({
  tree,
  ledger,
}: {
  tree: Tree;
  ledger: Ledger;
}): (recorded: string, cwd?: string) => string | undefined {
  const mappings = new Map<string, { from: string; to: string }>();
  for (const { ran } of ledger.succeeded()) {
    for (const [index, word] of ran.entries()) {
      const [flag, from, to = ''] =
        PREFIX_MAP.exec(word) ?? PREFIX_MAP.exec(`${ran[index - 1] ?? ''}=${word}`) ?? [];
      if (flag && from) mappings.set(flag, { from, to });
    }
  }

  function* candidates(recorded: string, cwd: string): Generator<string> {
    for (const { from, to } of mappings.values())
      if (`${recorded}/`.startsWith(`${to}/`)) yield from + recorded.slice(to.length);
    // Clang records a path relative to its common ancestor with the working directory.
    for (let folder = cwd; ; folder = path.dirname(folder)) {
      yield path.resolve(folder, recorded);
      if (folder === path.dirname(folder)) return;
    }
  }

  const names = new Map<string, string | undefined>();
  return (recorded, cwd = tree.root) =>
    remember(names, `${cwd}\0${recorded}`, () => {
      const found = [...candidates(recorded, cwd)].find(isFile);
      return found && tree.name(realPath(found));
    });
}
