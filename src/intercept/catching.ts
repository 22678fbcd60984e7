// The broker's side of runtime/guard/compilers.c. When a build runs a compiler by a path that bypasses the shims, the
// guard redirects the exec to the "catcher" shim, so that the broker still sees the call.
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
import { quickDigest } from '../binary/code-id.js';
import type { Shims } from './shims.js';

/** Converts to a POSIX regex, which has no `\w` or `\d`. Tool name patterns use `\w` only inside brackets. */
export const posixPattern = ({ source }: RegExp): string =>
  source.replaceAll(String.raw`\w`, '[:alnum:]_').replaceAll(String.raw`\d`, '[0-9]');

export interface CatchingState {
  /** The broker's folder. */
  broker: string;
  shims: Shims;
  buildId: string;
  ledger: Ledger;
  tree: Tree;
  toolFolder: string;
  /** Caches `isProduct`, by exemption file. */
  products: Map<string, boolean>;
}

export const catchingFor = ({ broker, shims }: CatchingState): Catching => ({
  broker,
  tools: [...FAMILIES.map(({ commands }) => commands), CACHE_NAMES, BAZEL_NAMES].map(posixPattern).join('|'),
  shims: shims.folder,
  catcher: shims.catcher(),
});

/** The guard matches by file name, so it also catches non-compilers. An exemption file tells it to let one run. */
export function exempt(exemption: string, { argv }: Caller): ShimReply {
  fs.writeFileSync(exemption, '');
  return { become: argv.slice(1) };
}

/** Answers calls of Bazel and of the build's own products. Returns undefined for a call to be handled as usual. */
export function answerCaught(exemption: string, caller: Caller, state: CatchingState): ShimReply | undefined {
  const { broker, shims, buildId, tree, toolFolder: folder } = state;
  const { cwd, env } = caller;
  const [, program = '', ...args] = caller.argv;
  const file = path.resolve(cwd, program);
  if (remember(state.products, exemption, () => isProduct(file, state))) return exempt(exemption, caller);
  if (![file, realPath(file)].some((each) => BAZEL_NAMES.test(path.basename(each)))) return undefined;
  // Bazel rebuilds everything when PATH changes, and the broker's folder differs in each command.
  const folders = searchFolders(env.PATH).filter((each) => !shims.holds(each) && each !== broker);
  caller.setEnv({ PATH: folders.join(path.delimiter), PGOKIT_DRIVER: posixPattern(BAZEL_NAMES) });
  return { become: [program, ...isolateBazel(args, cwd, { root: tree.root, folder, buildId })] };
}

/** A compiler that this build made is the program under test, so its arguments must not be changed. */
function isProduct(file: string, { ledger, tree }: CatchingState): boolean {
  const [name, digest] = [tree.name(realPath(file)), isFile(file) && quickDigest(wholeFile(file))];
  return ledger.links().some(({ output, outputDigest }) => output === name || outputDigest === digest);
}
