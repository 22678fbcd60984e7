// Shims know nothing, and outlive the run: build folders remember their paths.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../base/digest.js';
import {
  isFile,
  isInside,
  isSymlink,
  listFolder,
  makeFolder,
  readNote,
  remove,
  writeJson,
  writeWhole,
} from '../system/files.js';
import { cacheFolder, scratchFolder } from '../system/host.js';
import { shellWord } from './shell.js';

const ORIGIN = '.origin.json';

/** dash drops variables whose names are not identifiers, such as cargo's `CARGO_BIN_EXE_my-app`. */
const shellFor = (keepsOddVariables: boolean) =>
  keepsOddVariables && isFile('/bin/bash') ? '/bin/bash -p' : '/bin/sh';

export class Shims {
  private readonly folder = cacheFolder('shims');
  private readonly scratch = scratchFolder();

  /** Takes the real command as its arguments. */
  launcher(name: 'launcher' | 'rustc-launcher'): string {
    return this.write(path.join(this.folder, 'bin', `pgokit-${name}`), name === 'rustc-launcher', '');
  }

  /** The folder that stands in for a folder of real tools. */
  mirror(realFolder: string): string {
    const mirror = path.join(this.folder, shortDigest(realFolder));
    if (!isFile(path.join(mirror, ORIGIN))) writeJson(path.join(mirror, ORIGIN), realFolder);
    return mirror;
  }

  /** A shim of the same name as `program`. */
  inFrontOf(program: string, wrapsRustc = false): string {
    const name = path.basename(program);
    const shim = path.join(this.mirror(path.dirname(program)), name);
    return this.write(
      shim,
      wrapsRustc || /^(rustc|sccache)$/.test(name),
      `set -- ${shellWord(program)} "$@"\n`,
    );
  }

  /** Puts a plain link to `program` beside the shims of `realFolder`. */
  linkBeside(realFolder: string, program: string): void {
    const link = path.join(makeFolder(this.mirror(realFolder)), path.basename(program));
    if (isSymlink(link) && fs.readlinkSync(link) === program) return;
    const temporary = `${link}.${process.pid}`;
    fs.symlinkSync(program, temporary);
    fs.renameSync(temporary, link);
  }

  /** A shim for a tool that was uninstalled would make a build believe that the tool is still there. */
  prune(realFolder: string, realNames: ReadonlySet<string>): void {
    const mirror = this.mirror(realFolder);
    for (const name of listFolder(mirror)) {
      // A number at the end marks a file that another run is still writing.
      if (!/^\.|\.\d+$/.test(name) && !realNames.has(name) && !isSymlink(path.join(mirror, name)))
        remove(path.join(mirror, name));
    }
  }

  holds(file: string): boolean {
    return isInside(this.folder, file);
  }

  /** The program that a shim stands for: none for a launcher, and any other word as it is. */
  unwrap(word: string): string[] {
    if (!this.holds(word)) return [word];
    const origin = readNote(path.join(path.dirname(word), ORIGIN));
    return typeof origin === 'string' ? [path.join(origin, path.basename(word))] : [];
  }

  private write(file: string, keepsOddVariables: boolean, prelude: string): string {
    const own = path.dirname(file);
    const script = `#!${shellFor(keepsOddVariables)}
# Hands this command to a running pgokit. With none, runs it unchanged.
${prelude}pgokit_at=$PGOKIT_BROKER
# Some build systems keep nothing of the environment but PATH.
[ -n "$pgokit_at" ] || case :$PATH in *:${this.scratch}/broker-*)
  pgokit_at=\${PATH##*${this.scratch}/broker-} pgokit_at=${this.scratch}/broker-\${pgokit_at%%:*} ;;
esac
[ -z "$PGOKIT_INSIDE" ] && [ -p "$pgokit_at/calls" ] && . "$pgokit_at/client.sh"
# ccache's look-alike compilers search PATH, and would come back here for ever.
case $PATH in *${own}:*) PATH=\${PATH%%${own}:*}\${PATH#*${own}:} ;; esac
exec "$@"
`;
    if (!isFile(file) || isSymlink(file) || fs.readFileSync(file, 'utf8') !== script)
      writeWhole(file, script, 0o755);
    return file;
  }
}
