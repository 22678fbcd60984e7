// Finds out which of a build's binaries the project would install, from the files that its build system generated.
// No install command is run, because one may write anywhere.
import path from 'node:path';
import { z } from 'zod';
import { remember } from '../base/collections.js';
import { isFile, isInside, listFolder, readText, realPath, tryReadJson } from '../system/files.js';
import type { Ledger } from '../intercept/ledger.js';
import type { Tree } from '../workspace/tree.js';

/** What one build folder installs. */
interface Rules {
  /** Takes a real path. */
  installs(file: string): boolean;
  /** Whether installing this file shows that the rules are the project's full list. A bundled dependency's file does not. */
  isConclusive(file: string): boolean;
  /** The rules in its subfolders are part of the same list. */
  isRecursive?: boolean;
}

interface Site {
  tree: Tree;
  ledger: Ledger;
}

type Reader = (folder: string, site: Site) => Rules | undefined;

const textOf = (file: string) => (isFile(file) ? readText(file) : '');
const captures = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].map((match) => match[1] ?? '');

/** These install themselves by default when a project bundles them, but only its tests use them. */
const TEST_FRAMEWORK = /^(googletest-distribution|gtest|gmock|benchmark|Catch2|doctest)$/;

/** The top script includes that of each subdirectory, except those added with EXCLUDE_FROM_ALL. */
const cmake: Reader = (folder, { tree }) => {
  const cache = textOf(path.join(folder, 'CMakeCache.txt'));
  if (cache === '') return undefined;
  const locate = (file: string) => realPath(tree.locate(folder, file));
  const subprojects = [...cache.matchAll(/^(.+)_BINARY_DIR:STATIC=(.+?)\r?$/gm)]
    .map(([, name = '', each = '']) => ({ name, folder: locate(each) }))
    .filter((each) => !isInside(each.folder, folder));
  const scripts = new Set([path.join(folder, 'cmake_install.cmake')]);
  const sources: { path: string; isOwn: boolean }[] = [];
  for (const script of scripts) {
    // A subproject may put its files anywhere, so the script with the rule tells whose they are.
    const owners = subprojects.filter((each) => isInside(each.folder, script));
    if (owners.some(({ name }) => TEST_FRAMEWORK.test(name))) continue;
    const text = textOf(script);
    for (const other of captures(text, /^\s*include\("(.*\/cmake_install\.cmake)"\)/gm))
      scripts.add(locate(other));
    for (const list of captures(text, /^\s*file\(INSTALL .*? FILES((?:\s+"[^"]*")+)/gm))
      for (const file of captures(list, /"([^"]*)"/g))
        sources.push({ path: locate(file), isOwn: owners.length === 0 });
  }
  return {
    installs: (file) => sources.some((source) => isInside(source.path, file)),
    isConclusive: (file) => sources.some((source) => source.isOwn && isInside(source.path, file)),
  };
};

const MESON_TARGETS = z.array(
  z.object({ filename: z.array(z.string()), installed: z.boolean(), subproject: z.string().nullish() }),
);

const meson: Reader = (folder, { tree }) => {
  const targets = MESON_TARGETS.safeParse(
    tryReadJson(path.join(folder, 'meson-info/intro-targets.json')),
  ).data;
  if (!targets) return undefined;
  const subprojectOf = new Map(
    targets.flatMap(({ filename, installed, subproject }) =>
      installed ? filename.map((file) => [realPath(tree.locate(folder, file)), subproject] as const) : [],
    ),
  );
  return { installs: (file) => subprojectOf.has(file), isConclusive: (file) => !subprojectOf.get(file) };
};

/** Cargo puts what was asked for beside its lock file. A `staticlib` there is a product, unless the build itself links it. */
const cargo: Reader = (folder, { ledger }) => {
  if (!isCargoOutput(folder)) return undefined;
  const used = new Set(ledger.links().flatMap(({ inputs }) => inputs.map((name) => path.basename(name))));
  return {
    installs: (file) =>
      path.dirname(file) === folder && /\.a$|(?<!\.dll)\.lib$/.test(file) && !used.has(path.basename(file)),
    isConclusive: () => false,
  };
};

export const isCargoOutput = (folder: string): boolean =>
  listFolder(folder).some((name) => /^\.(fingerprint|cargo-(\w+-)?lock)$/.test(name));

/** Reads plain assignments and references. make's functions and conditionals are not evaluated. */
function readMakefile(folder: string) {
  const file = ['GNUmakefile', 'makefile', 'Makefile'].map((name) => path.join(folder, name)).find(isFile);
  const text = file === undefined ? '' : readText(file).replace(/\\\r?\n/g, ' ');
  const variables = new Map<string, string>();
  for (const [, name = '', operator, value = ''] of text.matchAll(/^(\w+)[ \t]*([:?+]?)=([^#\n]*)/gm))
    variables.set(name, operator === '+' ? `${variables.get(name) ?? ''} ${value}` : value);
  const expand = (words: string, within: readonly string[] = []): string =>
    words.replace(/\$[({](\w+)[)}]/g, (_, name: string) =>
      within.includes(name) ? '' : expand(variables.get(name) ?? '', [...within, name]).trim(),
    );
  return { text, variables, wordsOf: (words: string) => expand(words).match(/[^\s;"']+/g) ?? [] };
}

/** configure has already resolved Automake's conditionals. libtool keeps the real files in `.libs`, and names them in the `.la` file. */
const automake: Reader = (folder) => {
  const { text, variables, wordsOf } = readMakefile(folder);
  if (!/^# Makefile\.in generated by automake/.test(text)) return undefined;
  const files = new Set<string>();
  for (const [name, value] of variables) {
    if (!/^(?!noinst_|check_|EXTRA_|am_)\w+_(PROGRAMS|(LT)?LIBRARIES)$/.test(name)) continue;
    for (const target of wordsOf(value).map((word) => path.resolve(folder, word))) {
      const names = target.endsWith('.la')
        ? captures(textOf(target), /^(?:library_names|old_library)='(.+)'/gm).flatMap((each) =>
            each.split(' '),
          )
        : [path.basename(target)];
      files.add(target);
      for (const each of names) files.add(realPath(path.join(path.dirname(target), '.libs', each)));
    }
  }
  return { installs: (file) => files.has(file), isConclusive: () => true, isRecursive: true };
};

/** A hand-written rule is understood only in part, so it can add a file to the delivery but never take one out. */
const handWritten: Reader = (folder) => {
  const { text, wordsOf } = readMakefile(folder);
  const recipes = captures(
    text,
    /^install[\w-]*[ \t]*:.*\n((?:(?:\t.*|#.*|if.*|else.*|endif.*|)\n)*(?:\t.*)?)/gm,
  );
  const names = new Set(recipes.flatMap(wordsOf).map((word) => path.basename(word)));
  return { installs: (file) => names.has(path.basename(file)), isConclusive: () => false };
};

/**
 * Sorts out `binaries`, which are names in the tree. `uninstalled` are those that their build system is known to leave
 * behind. A binary is in neither list if its build system cannot say, or if the project installs nothing of its own.
 */
export function applyInstallRules(
  site: Site,
  binaries: readonly string[],
): { installed: string[]; uninstalled: string[] } {
  const { tree } = site;
  const known = new Map<string, Rules[]>();
  const rulesAt = (folder: string): Rules[] =>
    remember(known, folder, () => {
      if (!isInside(tree.root, folder)) return [];
      const generated =
        cmake(folder, site) ?? meson(folder, site) ?? cargo(folder, site) ?? automake(folder, site);
      return [generated ?? handWritten(folder, site) ?? [], rulesAt(path.dirname(folder))].flat();
    });
  const all = binaries.map((name) => {
    const file = realPath(tree.path(name));
    const rules = rulesAt(path.dirname(file));
    return { name, file, rules, installers: rules.filter((each) => each.installs(file)) };
  });
  const conclusive = new Set(
    all.flatMap(({ file, rules, installers }) =>
      installers
        .filter((each) => each.isConclusive(file))
        .flatMap((each) => (each.isRecursive ? rules.filter((other) => other.isRecursive) : each)),
    ),
  );
  const isUninstalled = ({ rules, installers }: (typeof all)[number]) =>
    installers.length === 0 && rules.some((each) => conclusive.has(each));
  return {
    installed: all.flatMap(({ name, installers }) => (installers.length > 0 ? name : [])),
    uninstalled: all.filter(isUninstalled).map(({ name }) => name),
  };
}
