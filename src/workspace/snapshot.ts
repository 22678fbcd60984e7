// Captures the project once, at the start of a run, and makes each build's private copy from that snapshot. All builds
// therefore compile the same sources, even if the user edits the project meanwhile.
// survey.ts chooses the files, pack.ts stores their content, and copying.ts writes a copy.
import { createHash } from 'node:crypto';
import path from 'node:path';
import { escapePath } from 'tinyglobby';
import { orUndefined } from '../base/attempts.js';
import { byCodePoint } from '../base/collections.js';
import type { Diagnostic } from '../base/diagnostic.js';
import type { Project } from '../config/project.js';
import { removeTree } from '../system/bulk-files.js';
import { linkStatOf } from '../system/file-names.js';
import { fileVersionAt } from '../system/file-version.js';
import { fileSha256 } from '../system/files.js';
import { cacheFolder, requireRunnable, type Environment } from '../system/host.js';
import { Pace } from '../system/pace.js';
import { withSlashes } from '../system/platform.js';
import { unsafeText } from '../system/shell-line.js';
import { LONG_AGO } from './build-output.js';
import { recordFileOf } from './copy-record.js';
import { Copying, timeInCopy, type Contents } from './copying.js';
import { requireRoom } from './disk-space.js';
import { enclosingWorkspace, type EnclosingWorkspace } from './enclosing.js';
import { findRepository, lastCommitTime } from './git.js';
import { forEachItem, itemAt, type FileItem, type FolderItem } from './manifest.js';
import { describeOmissions } from './omissions.js';
import { commandsOf } from './outside-links.js';
import { choosesDate, mayChooseDate } from './own-date.js';
import { chooseForPack, writePack, type NamedFile } from './pack.js';
import { isBuildFile, Relocation } from './relocation.js';
import type { State } from './state.js';
import { surround } from './surroundings.js';
import { matcher, surveyProject, type Survey } from './survey.js';

export interface Snapshot {
  /** The root's path within a copy. The folders above it keep their names, which some builds read. */
  rootName: string;
  original: string;
  /** It is copied too, around the root. */
  workspace?: EnclosingWorkspace;
  /** Changes whenever a file does. */
  digest: string;
  /** When the sources last changed, in seconds. Undefined if the build has a date of its own. */
  epoch: number | undefined;
  /** The user's build folders, which are not copied. */
  leftOut: string[];
  /** Whether data was left out too, which a command may then read from the user's tree. */
  lacksData: boolean;
  /** The user's git object folders, which the copy's repositories use as alternates. */
  borrowed: string[];
  /** Tells the user what else was left out. */
  diagnostics: Diagnostic[];
  root: FolderItem;
  contents: Contents;
}

const SNAPSHOT = 'snapshot';

/** The time allowed for cleaning up after an interruption. The rest is removed when the folder is next used. */
const TIDYING_MS = 200;

export async function takeSnapshot(
  project: Project,
  state: State,
  env: Environment,
  signal?: AbortSignal,
): Promise<Snapshot> {
  const { root, config } = project;
  const [pace, takenMs] = [new Pace(signal), Date.now()];
  requireRunnable(cacheFolder());
  const folder = state.privateFolder(SNAPSHOT);
  await removeTree(folder, pace);
  const survey = await surveyProject({ root, config, env, ownFolder: cacheFolder() }, pace);
  const workspace = enclosingWorkspace(project, env);
  const around = workspace && {
    ...workspace,
    survey: await surveyAround(project, workspace.folder, env, pace),
  };
  const repository = await findRepository(root, env);
  const commitTime = repository && (await lastCommitTime(root, env));
  const { digest, epoch } = versionOf(
    [survey.root, ...(around ? [around.survey.root] : [])],
    project.configFile,
    commitTime,
  );
  const staging = path.join(folder, 'more');
  const { top, rootName, repositories } = await surround(
    { root, survey, around, repository, env },
    staging,
    pace,
  );

  const files: NamedFile[] = [];
  forEachItem(top, (file, base) => file.type === 'file' && files.push({ file, base }));
  backdate(files);
  const packed = chooseForPack(files, ({ file, base }) => file.outdated || isBuildFile(base));
  await pace.rest();
  await requireRoom(state.privateFolder(), (around?.survey ?? survey).root, packed, pace);
  const packFile = path.join(folder, 'pack');
  const relocation = new Relocation(root, commandsOf(config), env, matcher(config.exclude));
  let hasOwnDate = choosesDate(unsafeText(config.build ?? ''));
  const inspect = ({ file, base }: NamedFile, content: Buffer) => {
    relocation.inspect(file, base, content);
    hasOwnDate ||= !file.installed && mayChooseDate(base) && choosesDate(content.toString('latin1'));
  };
  await writePack(packFile, packed, inspect, pace);
  relocation.decide();
  return {
    rootName,
    original: root,
    workspace,
    digest,
    epoch: hasOwnDate ? undefined : epoch,
    leftOut: survey.omissions.flatMap(({ name, reason }) =>
      reason === 'build-output' && !path.basename(name).startsWith('.') ? name : [],
    ),
    lacksData:
      config.exclude.length > 0 ||
      survey.omissions.some(({ reason }) => reason !== 'build-output' && reason !== 'cache'),
    borrowed: repositories.map(({ commonFolder }) => path.join(commonFolder, 'objects')),
    diagnostics: describeOmissions(survey.omissions),
    root: survey.root,
    contents: { top, packFile, relocation, takenMs },
  };
}

/** The rest of the workspace. An `exclude` that starts with `../` applies to it. */
function surveyAround(
  { root, config }: Project,
  folder: string,
  env: Environment,
  pace: Pace,
): Promise<Survey> {
  const member = escapePath(withSlashes(path.relative(folder, root)));
  const fromFolder = (globs: readonly string[]) =>
    globs.flatMap((glob) => (glob.startsWith('../') ? path.posix.join(member, glob) : []));
  const globs = { exclude: [member, ...fromFolder(config.exclude)], include: fromFolder(config.include) };
  return surveyProject(
    { root: folder, config: { ...config, ...globs }, env, ownFolder: cacheFolder() },
    pace,
  );
}

/**
 * Sets back the mtime of possible build output. A build may zip such a file, and ZIP has no dates before 1980, so an
 * earlier mtime is used only if some source is that old.
 */
function backdate(files: readonly NamedFile[]): void {
  const earlyMs = Date.UTC(1980, 0, 3);
  const isEarlyEnough = files.every(({ file }) => file.outdated || file.mtimeMs > earlyMs);
  for (const { file } of files)
    if (file.outdated) file.backdatedMs = isEarlyEnough ? earlyMs : LONG_AGO * 1000;
}

function versionOf(roots: FolderItem[], configFile: string | undefined, commitTime: number | undefined) {
  const hash = createHash('sha256').update(String(commitTime));
  let newest = 0;
  for (const root of roots)
    forEachItem(root, (item, base) => {
      if (item.type === 'link') hash.update(`\0${base}\0${item.target}`);
      else if (item.type === 'file' && item.from !== configFile) {
        hash.update(`\0${base}\0${item.from}\0${item.size} ${item.mtimeMs} ${item.mode}`);
        if (!item.outdated) newest = Math.max(newest, item.mtimeMs);
      }
    });
  return { digest: hash.digest('hex').slice(0, 16), epoch: commitTime ?? Math.floor(newest / 1000) };
}

/** Larger files are known by their size and mtime. */
const LARGEST_HASHED = 16 << 20;

/** Unlike `digest`, this is the same for another checkout. A file that `isKnownOtherwise` counts only by its name. */
export function contentDigest({ contents }: Snapshot, isKnownOtherwise: (name: string) => boolean): string {
  const hash = createHash('sha256');
  function contentOf({ from, size, mtimeMs, version }: FileItem): string {
    const digest = size > LARGEST_HASHED ? undefined : orUndefined(() => fileSha256(from));
    // The user may have edited it since the snapshot.
    return digest !== undefined && fileVersionAt(from) === version ? digest : `${size} ${mtimeMs}`;
  }
  function add(folder: FolderItem, prefix: string): void {
    for (const [base, item] of [...folder.entries].sort(([a], [b]) => byCodePoint(a, b))) {
      if (base === '.git') continue;
      const name = prefix + base;
      hash.update(`\0${name}\0`);
      if (item.type === 'folder') add(item, `${name}/`);
      else if (item.type === 'link') hash.update(item.target);
      else if (!isKnownOtherwise(name)) hash.update(contentOf(item));
    }
  }
  add(contents.top, '');
  return hash.digest('hex');
}

/** Makes `folder` the same as a fresh copy of the snapshot, whatever it held, and returns the root in it. */
export async function copySnapshot(
  snapshot: Snapshot,
  folder: string,
  signal?: AbortSignal,
): Promise<string> {
  const root = path.join(folder, snapshot.rootName);
  await new Copying(snapshot.contents, folder, root, new Pace(signal)).run();
  return root;
}

/** Whether a file in a copy is still the one that came with the snapshot. */
export function cameWithSnapshot(snapshot: Snapshot, root: string, name: string): boolean {
  const item = itemAt(snapshot.root, name);
  const stats = item && linkStatOf(path.join(root, name));
  if (item?.type !== 'file' || stats?.size !== item.size) return false;
  // Some file systems keep only whole seconds.
  return Math.abs(stats.mtimeMs - timeInCopy(item)) < (stats.mtimeMs % 1000 === 0 ? 2000 : 1);
}

/** After an interruption, this stops early without an error. */
export async function discardCopies(folders: readonly string[], signal?: AbortSignal): Promise<void> {
  const timeUp = new AbortController();
  const countDown = () => setTimeout(() => timeUp.abort(), TIDYING_MS).unref();
  if (signal?.aborted) countDown();
  else signal?.addEventListener('abort', countDown);
  const pace = new Pace(timeUp.signal);
  try {
    for (const folder of folders)
      for (const part of [recordFileOf(folder), folder]) await removeTree(part, pace);
  } catch (cause) {
    if (cause !== timeUp.signal.reason) throw cause;
  } finally {
    signal?.removeEventListener('abort', countDown);
  }
}

/** Also removes an incomplete snapshot. */
export const discardSnapshot = (state: State, signal?: AbortSignal): Promise<void> =>
  discardCopies([state.privateFolder(SNAPSHOT)], signal);
