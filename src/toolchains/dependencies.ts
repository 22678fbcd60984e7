// Reads the make-style dependency files in which compilers list what they read.
import { unique } from '../base/collections.js';
import type { Reads } from './caching.js';

/** Where a compile writes its dependency file, and the flags to add if the command does not ask for one. */
export interface DependencyFile {
  file: string;
  flags?: string[];
}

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
