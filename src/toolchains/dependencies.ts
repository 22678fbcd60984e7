// The files that a compile has read, from the rules for make in which compilers list them.
import { unique } from '../base/collections.js';

/** Where a compile writes those rules, and the flags that it needs for that if its command has none. */
export interface DependencyFile {
  file: string;
  flags?: string[];
}

export function prerequisitesIn(rules: string): string[] {
  const lines = rules.replace(/\\\r?\n/g, ' ').split(/\r?\n/);
  // The colon of a Windows drive has no space after it.
  const lists = lines.flatMap((line) => /^[^#].*?:\s(.*)/.exec(line)?.[1] ?? []);
  const words = lists.flatMap((list) => list.match(/(?:\\ |\S)+/g) ?? []);
  return unique(words.map((word) => word.replace(/\\([ #])|\$(\$)/g, '$1$2')));
}
