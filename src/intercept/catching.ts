// The broker's side of runtime/guard/compilers.c, which sends a compiler that got past the shims through one.
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../base/collections.js';
import type { Catching } from '../containment/trace.js';
import { wholeFile } from '../system/extents.js';
import { realPath } from '../system/files.js';
import { FAMILIES } from '../toolchains/families.js';
import { CACHE_NAMES } from '../toolchains/installed.js';
import { BAZEL_NAMES } from '../workspace/bazel.js';
import type { Tree } from '../workspace/tree.js';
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

/** The guard goes by names, and so catches programs that are no compilers to this build. A pass is a file that frees one. */
export class Passes {
  private readonly products = new Map<string, boolean>();

  constructor(
    private readonly broker: string,
    private readonly build: { ledger: Ledger; tree: Tree },
  ) {}

  /** The pass that a caught call has in front of its command. */
  offeredBy([word]: readonly string[]): string | undefined {
    return word?.startsWith(path.join(this.broker, 'pass-')) ? word : undefined;
  }

  grant(pass: string): void {
    fs.writeFileSync(pass, '');
  }

  /** A compiler that the build has made is what is being tested and measured, and must get the words that it was given. */
  isForProduct(pass: string, program: string): boolean {
    return remember(this.products, pass, () => {
      const { ledger, tree } = this.build;
      const [name, digest] = [tree.name(realPath(program)), objectDigest(wholeFile(program))];
      return ledger.links().some(({ output, outputDigest }) => output === name || outputDigest === digest);
    });
  }
}
