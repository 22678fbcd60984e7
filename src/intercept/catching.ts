// The broker's side of runtime/guard/compilers.c, which sends a compiler that got past the shims through one.
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../base/collections.js';
import type { Catching } from '../guard/trace.js';
import { wholeFile } from '../binary/extents.js';
import { isFile, realPath, searchFolders } from '../system/files.js';
import { FAMILIES } from '../toolchains/families.js';
import { CACHE_NAMES } from '../toolchains/installed.js';
import { BAZEL_NAMES, isolateBazel } from '../workspace/bazel.js';
import type { Tree } from '../workspace/tree.js';
import type { Caller, ShimReply } from './caller.js';
import type { Ledger } from './ledger.js';
import { objectDigest } from './recording.js';
import type { Shims } from './shims.js';

/** In the syntax of POSIX, which has no `\w` or `\d`. Names have the first only in brackets. */
export const posixPattern = ({ source }: RegExp): string =>
  source.replaceAll(String.raw`\w`, '[:alnum:]_').replaceAll(String.raw`\d`, '[0-9]');

export const catchingFor = (broker: string, shims: Shims): Catching => ({
  broker,
  tools: [...FAMILIES.map(({ commands }) => commands), CACHE_NAMES, BAZEL_NAMES].map(posixPattern).join('|'),
  shims: shims.folder,
  catcher: shims.catcher(),
});

/** The guard goes by names, and so also catches programs that are no compilers. A pass is a file that frees one. */
export function granting(pass: string, { argv }: Caller): ShimReply {
  fs.writeFileSync(pass, '');
  return { become: argv.slice(1) };
}

/** The calls that the guard sends to one broker. Each has the path of its pass in front of its command. */
export class Catches {
  private readonly products = new Map<string, boolean>();

  constructor(
    private readonly broker: string,
    private readonly shims: Shims,
    private readonly buildId: string,
    private readonly build: { ledger: Ledger; tree: Tree; toolFolder: string },
  ) {}

  passIn([word]: readonly string[]): string | undefined {
    return word?.startsWith(path.join(this.broker, 'pass-')) ? word : undefined;
  }

  /** Undefined for a call that goes on as any other. */
  conclude(pass: string, caller: Caller): ShimReply | undefined {
    const { cwd, env } = caller;
    const [, program = '', ...args] = caller.argv;
    const file = path.resolve(cwd, program);
    if (remember(this.products, pass, () => this.isProduct(file))) return granting(pass, caller);
    if (![file, realPath(file)].some((each) => BAZEL_NAMES.test(path.basename(each)))) return undefined;
    // Bazel builds everything again when PATH changes, and the broker's folder is new in each command.
    const folders = searchFolders(env.PATH).filter((each) => !this.shims.holds(each) && each !== this.broker);
    caller.setEnv({ PATH: folders.join(path.delimiter), PGOKIT_DRIVER: posixPattern(BAZEL_NAMES) });
    const { tree, toolFolder: folder } = this.build;
    return {
      become: [program, ...isolateBazel(args, cwd, { root: tree.root, folder, buildId: this.buildId })],
    };
  }

  /** A compiler that the build has made is what is being tested and measured, and must get the words that it was given. */
  private isProduct(file: string): boolean {
    const { ledger, tree } = this.build;
    const [name, digest] = [tree.name(realPath(file)), isFile(file) && objectDigest(wholeFile(file))];
    return ledger.links().some(({ output, outputDigest }) => output === name || outputDigest === digest);
  }
}
