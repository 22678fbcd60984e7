// Reports overrides that matched nothing in a finished build.
import path from 'node:path';
import { closest } from 'fastest-levenshtein';
import { globSync } from 'tinyglobby';
import { unique } from '../base/collections.js';
import { note, warning, type Diagnostic } from '../base/diagnostic.js';
import type { Override } from '../config/override.js';
import type { Entry } from '../intercept/ledger.js';
import { isFile } from '../system/files.js';
import { parseTriple } from '../toolchains/target.js';
import type { Tree } from '../workspace/tree.js';
import { holds, isExclusion, patternTest, plainGlob, rulesOf, type CompiledSource } from './matching.js';

export const compilesOf = ({ sources, toolchain, target }: Entry): CompiledSource[] =>
  sources.map(({ path, crate, language }) => ({
    file: path,
    crate,
    language,
    compiler: toolchain.family,
    version: toolchain.version,
    target: parseTriple(target),
  }));

/** `isWhole` means that the build began in a clean tree, so it compiled every file that it can. */
export function unmatchedOverrides(
  overrides: readonly Override[],
  entries: readonly Entry[],
  tree: Tree,
  isWhole: boolean,
): Diagnostic[] {
  if (overrides.length === 0) return [];
  const compiles = entries.flatMap(compilesOf);
  return rulesOf(overrides).flatMap(({ label, files, when }) => {
    const isMeantForHere = compiles.some((compile) => holds(when, compile));
    const idle = files.filter((pattern) => !isExclusion(pattern) && !compiles.some(patternTest(pattern)));
    return idle.flatMap((pattern) => {
      // The pattern may name a crate that an incremental build, or a build for another system, did not compile.
      const mayBeCrate = /^[\w*?-]+$/.test(pattern) && !(isWhole && isMeantForHere);
      const exists = existsIn(tree, plainGlob(pattern));
      if (exists && !isMeantForHere && compiles.length > 0) return [];
      if (mayBeCrate && isWhole) return [];
      if ((exists || mayBeCrate) && !isWhole) {
        return note(
          'override-idle',
          `This build did not compile ${pattern}, so ${label} did nothing to it.`,
          'If an earlier build without pgokit compiled it, clean and build again.',
        );
      }
      return warning(
        'override-unmatched',
        `In ${label}, ${pattern} matches no file that the build compiles.`,
        exists
          ? 'Name the file that the compiler is given: the one that includes this one, or for Rust the crate.'
          : `${suggestion(pattern, compiles)}Globs are relative to the root, and only ** matches across folders.`,
      );
    });
  });
}

const existsIn = (tree: Tree, glob: string): boolean =>
  isFile(tree.path(glob)) ||
  globSync(glob, { cwd: tree.root, dot: true, followSymbolicLinks: false, expandDirectories: false }).length >
    0;

function suggestion(pattern: string, compiles: readonly CompiledSource[]): string {
  const names = unique(compiles.flatMap(({ file, crate }) => crate ?? file));
  const deeper = names.find((name) => path.basename(name) === pattern);
  return names.length === 0 ? '' : `Did you mean ${deeper ?? closest(pattern, names)}? `;
}

export const changesHashes = (message: string): Diagnostic =>
  note(
    'override-changes-hashes',
    message,
    'Train again with the override in place, and save the new profile.',
  );
