// Stores what a run of a workload printed and wrote, for comparison. What comes from compiling, as in `make check`, is
// left out, because it differs between the builds by design.
import fs from 'node:fs';
import path from 'node:path';
import picomatch from 'picomatch';
import { groupBy, remember, unique } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { workloadName, type Workload } from '../config/schema.js';
import { isBuildTool } from '../base/vocabulary.js';
import type { FileWrite } from '../guard/trace.js';
import type { Entry } from '../intercept/ledger.js';
import { binaryKind } from '../binary/binaries.js';
import { codeId } from '../binary/code-id.js';
import { isFile, isInside, isSymlink, realPath, remove, statOf } from '../system/files.js';
import { Pace } from '../system/pace.js';
import { withSlashes } from '../system/platform.js';
import { linesOf } from '../workload/compare/lines.js';
import type { Output } from '../workload/compare/observation.js';
import type { OutputStore } from '../workload/compare/store.js';
import { workloadFolder } from '../workload/commands.js';
import { matchFiles } from '../build/artifacts.js';
import type { Build } from '../build/builder.js';

interface FinishedRun {
  /** The files that hold its streams, by name. */
  streams: Record<string, string>;
  /** The files in the copy that changed. */
  written: readonly string[];
  /** Who wrote which file, also outside the copy. Absent where the guard cannot tell. */
  writes: readonly FileWrite[] | undefined;
  /** The compiles and links that the workload made itself. */
  steps: readonly Entry[];
}

export function requireListedOutputs(workload: Workload, root: string): void {
  const folder = workloadFolder(workload, root);
  const missing = workload.outputs?.find(
    (glob) => !glob.startsWith('!') && matchFiles([glob], folder).length === 0,
  );
  if (missing === undefined) return;
  const message = `The workload \`${workloadName(workload)}\` wrote nothing that matches ${missing}.`;
  throw new Failure('workload-failed', message, 'Correct its `outputs`.');
}

export async function storeResults(
  workload: Workload,
  { streams, written, writes = [], steps }: FinishedRun,
  build: Build,
  store: OutputStore,
): Promise<Output[]> {
  const { root, tree, env, inventory } = build;
  const ownFolders = [root, path.dirname(root), env.PGOKIT_BROKER ?? []].flat();
  const pace = new Pace(build.signal);
  const outputs: Output[] = [];
  for (const [name, file] of Object.entries(streams)) {
    const filtered = `${streams.stderr}-filtered`;
    const source = steps.length > 0 ? await withoutWarnings(file, filtered, steps, pace) : file;
    outputs.push({ kind: 'stream', name, digest: await store.add(source, ownFolders, pace) });
    remove(filtered);
  }
  const folder = workloadFolder(workload, root);
  const globs = workload.outputs ?? [];
  const unwanted = globs.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1));
  const wanted = globs.filter((glob) => !glob.startsWith('!'));
  const isUnwanted = picomatch(
    unwanted.flatMap((glob) => [glob, `${glob.replace(/\/$/, '')}/**`]),
    { dot: true },
  );
  const listed = statOf(folder) ? matchFiles(wanted, folder).map((name) => path.resolve(folder, name)) : [];
  const writers = groupBy(writes, (write) => write.path);
  const fresh = new Set([...writers.keys(), ...written]);
  const own = new Map<string, boolean>();
  const isOwn = ({ program }: FileWrite) =>
    remember(
      own,
      program,
      () =>
        (tree.holds(program) && !TOOL.test(path.basename(program))) ||
        (isFile(program) && inventory.identify(program) !== undefined),
    );
  const isBookkeeping = bookkeepingIn(build);
  const { isBuilt, isInstalled } = buildProducts(steps, build);
  const results = [...fresh].filter((file) => {
    if (/^\/(proc|sys)\//.test(file) || !isFile(file) || isSymlink(file)) return false;
    const its = writers.get(file) ?? [];
    return (its.some(isOwn) || !(isBookkeeping(file, its) || isBuilt(file))) && !isInstalled(file);
  });
  for (const file of unique([...results, ...listed])) {
    if (isUnwanted(withSlashes(path.relative(folder, file))) || isUnwanted(withSlashes(file))) continue;
    const [isInCopy, its] = [tree.holds(realPath(file)), writers.get(file) ?? []];
    // Files outside the copy are not restored between runs, so only what this run has appended is its result.
    const start = isInCopy
      ? 0
      : its.reduce((least, write) => Math.min(least, write.start), its.at(0)?.start ?? 0);
    outputs.push({
      // A file left in the project by an earlier run must not pass for one that this build failed to write.
      kind: fresh.has(realPath(file)) || !isInCopy ? 'file' : 'untouched',
      name: isInCopy ? tree.name(file) : file,
      digest: await store.add(file, ownFolders, pace, start),
      isNamedByOthers: !isInCopy && !its.some(isOwn),
    });
  }
  return outputs;
}

/** The folders in which tools record a build's own paths, checksums and times. */
const TOOL_FOLDER =
  /(^|\/)(\.git|\.deps|\.libs|\.wine|go-build\d*|go\/telemetry|CMakeFiles|meson-private|__pycache__|[^/]+\.dist-info)\//;
/** What these write in hidden files or outside the copy is their own record. */
const TOOL =
  /^(cargo|rustup|rustdoc|go|compile|vet|ninja|samu|g?make|git|s?ccache|zig|dub|uv|wineserver\d*)$/;

/** Tells whether a file that no program of the build wrote is only a tool's cache or record. */
function bookkeepingIn({ root, env }: Build): (file: string, writes: readonly FileWrite[]) => boolean {
  const named = [env.XDG_CACHE_HOME, path.join(env.HOME ?? '/', '.cache'), env.GOCACHE, env.WINEPREFIX];
  const caches = new Map<string, boolean>();
  // Cargo and pytest mark their cache folders with this file.
  const isCache = (folder: string): boolean =>
    folder !== root &&
    folder !== path.dirname(folder) &&
    remember(
      caches,
      folder,
      () =>
        named.includes(folder) || isFile(path.join(folder, 'CACHEDIR.TAG')) || isCache(path.dirname(folder)),
    );
  const isTool = ({ program }: FileWrite) => isBuildTool(program) || TOOL.test(path.basename(program));
  return (file, writes) => {
    const name = withSlashes(isInside(root, file) ? path.relative(root, file) : file);
    const isAside = !isInside(root, file) || /(^|\/)\./.test(name);
    const isByTools = writes.length > 0 ? isAside && writes.every(isTool) : /(^|\/)\.ninja_\w+$/.test(name);
    // A shell opens the file that a program's output is redirected to.
    const isRedirected = writes.some(({ program }) => /\/(ba|da|z|k)?sh$|\/(busybox|tee)$/.test(program));
    return isByTools || TOOL_FOLDER.test(name) || (!isRedirected && isCache(path.dirname(file)));
  };
}

/** Recognizes what the workload's own compiles made, and copies of the build's binaries. */
function buildProducts(steps: readonly Entry[], { tree, ledger, inventory }: Build) {
  const sources = sourceNames(steps);
  // A link map or a list of dependencies is named in the command that made it.
  const named = new Set(
    steps
      .flatMap(({ given }) => given.flatMap((word) => word.split(/[=,]/)))
      .map((word) => path.basename(word)),
  );
  const isBuilt = (file: string) =>
    steps.length > 0 &&
    (binaryKind(file) !== undefined || (named.has(path.basename(file)) && !sources.has(path.basename(file))));
  const made = ledger.succeeded().map(({ output }) => tree.path(output));
  const madeByName = groupBy(made, (file) => path.basename(file));
  // A test suite may begin by installing the build into a folder of its own.
  const isInstalled = (file: string) =>
    binaryKind(file) !== undefined &&
    (inventory.identify(file) !== undefined ||
      madeByName.get(path.basename(file))?.some((own) => own !== file && codeId(own) === codeId(file)));
  return { isBuilt, isInstalled };
}

const sourceNames = (steps: readonly Entry[]) =>
  new Set(steps.flatMap((step) => step.sources.map((source) => path.basename(source.path))));

const HEADER = /^[^.]*$|\.(h\w*|inc|inl|tcc|[it]pp|def|[ly]y?)$/;
const COMPILER_WARNING =
  /^(\S.*:\d+(:\d+)?: (warning|note): |(\S.*: )?(In (\w+ )*(function|constructor|destructor) |At (top level|global scope):)|In file included from |\d+ warnings? generated)/;
/** A row of a program's own table looks like a quoted source line, so these count only right after a warning. */
const REST_OF_WARNING = /^( +(inlined )?from \S.*:\d+[:,]\s*$| *\d* +\|( |\s*$)| *\+{3} \|\+|\.{4,}\s*$)/;

/** With a profile, a compiler inlines other functions, and so warns of other things. */
async function withoutWarnings(
  file: string,
  copy: string,
  steps: readonly Entry[],
  pace: Pace,
): Promise<string> {
  const compiled = sourceNames(steps);
  // The delivered program may print warnings of its own, about other files.
  const isCompiled = (name: string | undefined) =>
    name === undefined || compiled.has(name) || HEADER.test(name);
  let [pending, isWarning] = ['', false];
  fs.writeFileSync(copy, '');
  for (const { text } of linesOf(file)) {
    if (pace.isDue()) await pace.rest();
    const place = /([^/\\:]+):\d+(:\d+)?: (warning|note): /.exec(text)?.[1];
    isWarning =
      (COMPILER_WARNING.test(text) && isCompiled(place)) || (isWarning && REST_OF_WARNING.test(text));
    if (!isWarning) pending += text;
    if (pending.length < 1 << 16) continue;
    fs.appendFileSync(copy, pending, 'latin1');
    pending = '';
  }
  fs.appendFileSync(copy, pending, 'latin1');
  return copy;
}
