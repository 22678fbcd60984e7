// The shell, folders and environment variables of the operating system that pgokit itself runs on.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { quote } from 'shlex';
import { succeeds } from '../base/attempts.js';
import { Failure } from '../base/diagnostic.js';
import { isFile, isProgram, makeFolder, readText, realPath, statOf, writeWhole, remove } from './files.js';
import { isLinux, isWindows } from './platform.js';
import { unsafeText, type ShellLine } from './shell-line.js';
import { cmdCommand } from './windows/commands.js';

export type Environment = Record<string, string | undefined>;

/** Characters that no build system, linker or profile runtime gives a meaning to. */
const PLAIN_PATH = /^[\w./+-]+$/;

export const shellCommand = (line: ShellLine | string): string[] =>
  isWindows ? cmdCommand(unsafeText(line)) : ['/bin/sh', '-c', unsafeText(line)];

/** Runs an argument list through the shell's `exec`, so that a missing program gets the shell's error message. */
export const wordsCommand = (words: readonly string[]): string[] =>
  isWindows ? [...words] : [...shellCommand('exec "$@"'), 'sh', ...words];

/** macOS removes `DYLD_*` from the environment of /bin/sh, so the shell command exports them again. */
export function keepingLoaderVariables(argv: readonly string[], env: Environment = {}): readonly string[] {
  const exports = Object.entries(env).flatMap(([name, value]) =>
    /^DYLD_\w+$/.test(name) && value !== undefined ? `export ${name}=${quote(value)}; ` : [],
  );
  const line = argv.findIndex((_, at) => argv[at - 2] === '/bin/sh' && argv[at - 1] === '-c');
  return argv.map((word, at) => (at === line ? exports.join('') + word : word));
}

/** Leaves a margin below a batch file's limit of 8,191 characters. */
export const fitsCommandLine = (words: readonly string[]): boolean =>
  !isWindows || words.join('" "').length < 8000;

/** Upper-cases names such as `Path`. Windows ignores their case, but a plain copy of the environment does not. */
export function hostEnvironment(env: Environment): Environment {
  if (!isWindows) return env;
  const usual = (name: string) => (/^(path|lib|include|cc|cxx)$/i.test(name) ? name.toUpperCase() : name);
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [usual(name), value]));
}

/** Variables that differ from one shell, CI job or build to the next, and on which no output should depend. */
const VOLATILE =
  /^(_|_LINK_|SHLVL|OLDPWD|PWD|TERM\w*|COLUMNS|LINES|WINDOWID|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|(CARGO_)?MAKEFLAGS|MFLAGS|SOURCE_DATE_EPOCH|(SSH|TMUX|GITHUB|ACTIONS|RUNNER|CI|XDG_SESSION|PGOKIT)(_\w+)?)$/;

export const lastingVariables = (env: Environment): [name: string, value: string][] =>
  Object.entries(env)
    .filter((entry): entry is [string, string] => entry[1] !== undefined && !VOLATILE.test(entry[0]))
    .sort();

/** LLVM's runtime reads a path in the system's code page, and expands each `%` in it. */
function windowsFolder(): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const folder = realPath(path.resolve(XDG_CACHE_HOME || LOCALAPPDATA || os.homedir(), 'pgokit'));
  if (/^[ -$&-:<-~]+$/.test(folder)) return makeFolder(folder);
  throw new Failure(
    'unsafe-folder',
    `Instrumented programs cannot write to ${folder}, whose path has %, ; or characters beyond ASCII.`,
    String.raw`Set XDG_CACHE_HOME to a folder of your own with a plain name, such as C:\cache.`,
  );
}

/** A folder for this user's short-lived files. Other users can open a file in it by name, but cannot list it. */
export function scratchFolder(): string {
  if (isWindows) return makeFolder(path.join(windowsFolder(), 'scratch'));
  const user = process.getuid?.() ?? 0;
  const folder = path.join(realPath('/tmp'), `pgokit-${user}`);
  fs.mkdirSync(folder, { recursive: true, mode: 0o711 });
  const stats = fs.lstatSync(folder);
  if (!stats.isDirectory() || stats.uid !== user) {
    throw new Failure('unsafe-folder', `${folder} is a link or belongs to another user.`, 'Remove it.');
  }
  fs.chmodSync(folder, 0o711);
  return folder;
}

export const temporaryFolder = (purpose: string): string =>
  fs.mkdtempSync(path.join(scratchFolder(), `${purpose}-`));

/** Runs `work` with a temporary folder, and then deletes the folder. */
export async function withTemporaryFolder<T>(
  purpose: string,
  work: (folder: string) => T | Promise<T>,
  makeTemporary = temporaryFolder,
): Promise<T> {
  const folder = makeTemporary(purpose);
  try {
    return await work(folder);
  } finally {
    remove(folder);
  }
}

/** A folder for files that outlive a run. Makefiles see its path, so a path with special characters is avoided. */
export function cacheFolder(...parts: string[]): string {
  if (isWindows) return makeFolder(path.join(windowsFolder(), ...parts));
  const usual = path.resolve(process.env.XDG_CACHE_HOME || path.join(os.homedir(), '.cache'), 'pgokit');
  const folder =
    PLAIN_PATH.test(realPath(usual)) && canCreate(usual) ? usual : path.join(scratchFolder(), 'cache');
  return makeFolder(path.join(realPath(folder), ...parts));
}

/** On a mount with `noexec`, the shims and every built program would fail with "Permission denied". */
export function requireRunnable(folder: string): string {
  if (allowsPrograms(folder)) return folder;
  throw new Failure(
    'noexec-folder',
    `No program can run in ${folder}, because its file system is mounted noexec.`,
    'Set XDG_CACHE_HOME to a folder on another file system.',
  );
}

/** A temporary folder in which programs can run. Hardened systems mount /tmp with `noexec`. */
export const runnableFolder = (purpose: string): string =>
  allowsPrograms(scratchFolder())
    ? temporaryFolder(purpose)
    : fs.mkdtempSync(path.join(requireRunnable(cacheFolder()), `${purpose}-`));

function allowsPrograms(folder: string): boolean {
  if (isWindows) return true;
  const trial = path.join(folder, '.runnable');
  if (!statOf(trial)) writeWhole(trial, '', 0o755);
  // A cache that was restored from an archive may have lost its modes.
  else if (!isProgram(trial)) fs.chmodSync(trial, 0o755);
  return succeeds(() => fs.accessSync(trial, fs.constants.X_OK));
}

const canCreate = (folder: string) => succeeds(() => fs.accessSync(makeFolder(folder), fs.constants.W_OK));

const HUGE_PAGES = '/sys/kernel/mm/transparent_hugepage/enabled';

/** When the kernel gives a program transparent huge pages. */
export function hugePageMode(): 'always' | 'madvise' | 'never' {
  const modes = isFile(HUGE_PAGES) ? readText(HUGE_PAGES) : '';
  return (['always', 'madvise'] as const).find((mode) => modes.includes(`[${mode}]`)) ?? 'never';
}

/** Identifies the host and mount namespace: processes with the same value see the same files at the same paths. */
export const viewOfFiles = (): string => `${os.hostname()} ${statOf('/proc/self/ns/mnt')?.ino ?? ''}`;

/** An address that one process at a time can listen on. Linux and Windows free it when that process dies. */
export function exclusiveAddress(name: string): string {
  if (isWindows) return `\\\\.\\pipe\\pgokit-${name}`;
  return isLinux ? `\0pgokit-${name}` : path.join(scratchFolder(), `${name}.lock`);
}

/** The environment variable with the dynamic loader's library search path. */
export const LIBRARY_PATH = process.platform === 'darwin' ? 'DYLD_LIBRARY_PATH' : 'LD_LIBRARY_PATH';
