import { remember } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { findProgram, realPath, searchFolders, statOf } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { hasFolder } from '../system/platform.js';
import { runAndCapture, type Answer } from '../system/processes.js';
import { FAMILIES } from './families.js';
import type { Toolchain } from './family.js';

export interface ToolLocation {
  path: string;
  /** Arguments that pick the compiler, such as `+nightly`. */
  selector?: string[];
  cwd?: string;
  /** The build's changes to the environment. */
  env?: Environment;
}

/** Identifies each compiler once. */
export class ToolchainRegistry {
  private readonly known = new Map<string, Promise<Toolchain | undefined>>();

  constructor(
    private readonly env: Environment,
    private readonly signal: AbortSignal,
  ) {}

  /** Looks up a name on PATH, or a path relative to `cwd`. */
  async find(name: string, cwd: string, { PATH } = this.env): Promise<Toolchain | undefined> {
    const path = findProgram(name, hasFolder(name) ? [cwd] : searchFolders(PATH));
    return path === undefined ? undefined : this.identify({ path, cwd });
  }

  identify(location: ToolLocation): Promise<Toolchain | undefined> {
    // The key includes size and mtime, because a self-hosting build puts a new compiler at an old path.
    const stats = statOf(location.path);
    const file = [location.path, realPath(location.path), stats?.size, stats?.mtimeMs];
    const key = JSON.stringify([file, location.selector, location.env?.RUSTUP_TOOLCHAIN]);
    return remember(this.known, key, () => this.query(location, file));
  }

  private async query(location: ToolLocation, file: unknown): Promise<Toolchain | undefined> {
    const { path, selector = [] } = location;
    const { signal } = this;
    const env = { ...this.env, ...location.env, LC_ALL: 'C', PGOKIT_INSIDE: '1' };
    const answers = new Map<string, Promise<Answer>>();
    const askOnce = (args: readonly string[]) =>
      remember(answers, args.join('\0'), () =>
        runAndCapture([path, ...selector, ...args], { cwd: location.cwd, env, signal }),
      );
    for (const family of FAMILIES) {
      const identity = await family.identify(askOnce, path);
      if (!identity) continue;
      const pinned = { ...env, ...identity.env };
      return {
        ...identity,
        id: shortDigest(file, family.name, identity),
        family,
        path,
        env: pinned,
        ask: (args, cwd, given = pinned) =>
          runAndCapture([path, ...selector, ...args], { cwd, env: { ...given, PWD: cwd }, signal }),
      };
    }
    return undefined;
  }
}

export const unknownCompiler = (name: string): Failure =>
  new Failure('no-compiler-seen', `${name} is not a compiler that pgokit knows.`, 'Check its name.');
