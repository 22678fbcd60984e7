// Writes the shims: small programs, named like the real tools, that hand a call to the running broker. Build folders
// remember compiler paths, so shims are kept in the cache, hold no state of a run, and exec the real tool if no broker
// runs.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../base/digest.js';
import { fileVersionAt } from '../system/file-version.js';
import {
  isFile,
  isInside,
  isProgram,
  isSymlink,
  listFolder,
  move,
  tryReadJson,
  remove,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { cacheFolder, requireRunnable, scratchFolder } from '../system/host.js';
import { comparable, isWindows } from '../system/platform.js';
import { runtimeFile } from '../system/runtime-files.js';
import { commandLine } from '../system/windows/commands.js';
import { shimProgram } from '../system/windows/starters.js';
import { FAMILIES } from '../toolchains/families.js';
import { readsCompileCommands } from '../toolchains/installed.js';
import { shellWord } from './shell.js';

const ORIGIN = '.origin.json';

/** dash drops variables whose names are not identifiers, such as cargo's `CARGO_BIN_EXE_my-app`. */
const shellFor = (keepsOddVariables: boolean) =>
  keepsOddVariables && isFile('/bin/bash') ? '/bin/bash -p' : '/bin/sh';

/** A shim on Windows is an .exe, so it cannot replace a batch file. */
export const canShim = (file: string): boolean => isProgram(file) && (!isWindows || /\.exe$/i.test(file));

/** A folder of real tools. All three lists hold file names. */
export interface ToolFolder {
  names: readonly string[];
  /** These get shims. */
  tools: readonly string[];
  /** These get symlinks. They depend on PATH, so each set of them gets its own mirror. */
  companions: readonly string[];
}

/** The file version of each folder's mirror when it was last filled. */
const filled = new WeakMap<ToolFolder, number | undefined>();

export class Shims {
  readonly folder = cacheFolder('shims');
  private readonly scratch = scratchFolder();
  private readonly companions = new Map<string, readonly string[]>();

  constructor() {
    requireRunnable(cacheFolder());
  }

  /** A shim that takes the real command as its arguments, as CMake's launchers and RUSTC_WRAPPER do. */
  launcher(name: 'launcher' | 'rustc-launcher'): string {
    const file = path.join(this.folder, 'bin', `pgokit-${name}${isWindows ? '.exe' : ''}`);
    return this.write(file, name === 'rustc-launcher');
  }

  /** The shim that the guard execs instead of a compiler. Its first argument is an exemption file in the broker's folder. */
  catcher(): string {
    const script = `#!${shellFor(true)}
pgokit_at=\${1%/*}
[ -p "$pgokit_at/calls" ] && . "$pgokit_at/client.sh"
shift
PGOKIT_INSIDE=1 exec "$@"
`;
    return save(path.join(this.folder, 'bin', 'pgokit-catcher'), script);
  }

  /** The folder of shims for a folder of real tools. */
  mirror(realFolder: string): string {
    const mirror = path.join(
      this.folder,
      shortDigest(comparable(realFolder), this.companions.get(realFolder) ?? []),
    );
    if (!isFile(path.join(mirror, ORIGIN))) writeJson(path.join(mirror, ORIGIN), realFolder);
    return mirror;
  }

  /** Writes a shim with the same name as `program`. */
  inFrontOf(program: string, wrapsRustc = false): string {
    const name = path.basename(program);
    const shim = path.join(this.mirror(path.dirname(program)), name);
    if (readsCompileCommands(name) && !isWindows) return save(shim, unwrappingShim(this.folder, program));
    const readsOdd = FAMILIES.some(
      ({ commands, readsOddVariables }) => readsOddVariables && commands.test(name),
    );
    return this.write(shim, wrapsRustc || readsOdd || name === 'sccache', program);
  }

  /** Brings the mirror of `realFolder` up to date. */
  fill(realFolder: string, found: ToolFolder): void {
    const { names, tools, companions } = found;
    this.companions.set(realFolder, companions);
    const mirror = this.mirror(realFolder);
    if (filled.get(found) === fileVersionAt(mirror)) return;
    // The shim of an uninstalled tool would make a build believe that the tool still exists.
    for (const name of listFolder(mirror)) {
      // A pid suffix marks a file that another run is still writing.
      if (!/^\.|\.\d+$/.test(name) && !names.includes(name) && !isSymlink(path.join(mirror, name)))
        remove(path.join(mirror, name));
    }
    for (const name of companions) {
      // On Windows, most users may not create symlinks.
      if (isWindows) this.inFrontOf(path.join(realFolder, name));
      else ensureSymlink(path.join(realFolder, name), path.join(mirror, name));
    }
    for (const name of tools) this.inFrontOf(path.join(realFolder, name));
    filled.set(found, fileVersionAt(mirror));
  }

  holds(file: string): boolean {
    return isInside(this.folder, file);
  }

  /** Maps a shim to its real program and a launcher to nothing. Any other word is returned unchanged. */
  unwrap(word: string): string[] {
    if (!this.holds(word)) return [word];
    const origin = tryReadJson(path.join(path.dirname(word), ORIGIN));
    return typeof origin === 'string' ? [path.join(origin, path.basename(word))] : [];
  }

  /** `program` is absent for a launcher. */
  private write(file: string, keepsOddVariables: boolean, program?: string): string {
    const own = path.dirname(file);
    const content = isWindows
      ? windowsShim(this.folder, own, program)
      : shellShim(this.scratch, own, program, keepsOddVariables);
    return save(file, content);
  }
}

function save(file: string, content: string | Buffer): string {
  if (!isFile(file) || isSymlink(file) || !fs.readFileSync(file).equals(Buffer.from(content)))
    writeWhole(file, content, 0o755);
  return file;
}

function ensureSymlink(target: string, link: string): void {
  if (isSymlink(link) && fs.readlinkSync(link) === target) return;
  const temporary = `${link}.${process.pid}`;
  fs.symlinkSync(target, temporary);
  move(temporary, link);
}

function shellShim(
  scratch: string,
  own: string,
  program: string | undefined,
  keepsOddVariables: boolean,
): string {
  const prelude = program === undefined ? '' : `set -- ${shellWord(program)} "$@"\n`;
  return `#!${shellFor(keepsOddVariables)}
# Hands this command to a running pgokit. With none, runs it unchanged.
${prelude}pgokit_at=$PGOKIT_BROKER
# Some build systems keep nothing of the environment but PATH.
[ -n "$pgokit_at" ] || case :$PATH in *:${scratch}/broker-*)
  pgokit_at=\${PATH##*${scratch}/broker-} pgokit_at=${scratch}/broker-\${pgokit_at%%:*} ;;
esac
[ -z "$PGOKIT_INSIDE" ] && [ -p "$pgokit_at/calls" ] && . "$pgokit_at/client.sh"
# ccache's compiler symlinks search PATH, and would find this shim again in an endless loop.
case $PATH in *${own}:*) PATH=\${PATH%%${own}:*}\${PATH#*${own}:} ;; esac
exec "$@"
`;
}

const unwrappingShim = (shims: string, program: string) => `#!/bin/sh
# Runs the tool with the real compiler in the place of its shim.
for word; do
  shift
  case $word in ${shellWord(shims)}/*)
    [ -f "\${word%/*}/${ORIGIN}" ] && IFS='"' read -r _ origin _ <"\${word%/*}/${ORIGIN}" && word=$origin/\${word##*/} ;;
  esac
  set -- "$@" "$word"
done
exec ${shellWord(program)} "$@"
`;

/** The client script is copied to the cache, so that build folders keep working after pgokit is upgraded or removed. */
function windowsShim(folder: string, own: string, program: string | undefined): Buffer {
  const script = fs.readFileSync(runtimeFile('shim-client.cjs'), 'utf8');
  const client = path.join(folder, 'bin', `client-${shortDigest(script)}.cjs`);
  if (!isFile(client)) writeWhole(client, script);
  const args = [client, own, ...(program === undefined ? [] : [program])];
  return shimProgram(commandLine([process.execPath, ...args]), commandLine(['node.exe', ...args]));
}
