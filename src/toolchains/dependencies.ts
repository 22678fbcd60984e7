// Reads the make-style dependency files in which compilers list what they read.
import { unique } from '../base/collections.js';
import { namedFiles, Uncacheable, type CachePlan, type CacheSite, type Reads } from './caching.js';
import type { Job } from './family.js';

/** rustc also lists, in comments, the variables that `env!` and `option_env!` asked for. */
export function readsIn(rules: string): Reads {
  const lines = rules.replace(/\\\r?\n/g, ' ').split(/\r?\n/);
  // The colon of a Windows drive has no space after it.
  const lists = lines.flatMap((line) => /^[^#].*?:\s(.*)/.exec(line)?.[1] ?? []);
  const words = lists.flatMap((list) => list.match(/(?:\\ |\S)+/g) ?? []);
  return {
    files: unique(words.map((word) => word.replace(/\\([ #])|\$(\$)/g, '$1$2'))),
    variables: [...rules.matchAll(/^# env-dep:([^=\r\n]+)/gm)].map(([, name = '']) => name),
  };
}

/** For a family of which pgokit knows only how to get a dependency file. `flags` ask for it, if the command does not. */
export function planIncompletely(
  { args, step, toolchain }: Job,
  site: CacheSite,
  listing: { file: string; flags?: string[] } | undefined,
): Promise<CachePlan> {
  const incomplete = `the cache does not know ${toolchain.family.name}`;
  if (!listing || step.link) throw new Uncacheable(incomplete);
  const isMacro = (word: string, index: number) => /^[-/]D/.test(word) || args[index - 1] === '-D';
  const flags = args.map((word, index) => (isMacro(word, index) ? word : site.portable(word)));
  return Promise.resolve({
    inputs: { 'the flags': flags, 'the compiler': toolchain.id, ...namedFiles(args, site) },
    args: toolchain.family.addFlags(args, listing.flags ?? []),
    ...(listing.flags ? { ownDependencyFile: listing.file } : { dependencyFile: listing.file }),
    incomplete,
    sideOutputs: [],
    mayHidePath: true,
  });
}
