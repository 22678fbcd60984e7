// A build may name the user's tree, which leads to the copy only inside its mount namespace. The broker and a cache
// daemon such as sccache's are outside that, so a compile is given the copy's own paths.
import type { Tree } from '../workspace/tree.js';
import type { Caller } from './caller.js';

/** A path by itself, or after `@`, `-I`, `--out-dir=` or `native=`. A macro's value stays as the user gave it. */
const PATH_WORD = /^(?!-D)(@|-[A-Za-z]+|(?:[\w-]+=){1,2}|)(\/.*)$/s;

export const redirectWords = (words: readonly string[], tree: Tree): string[] =>
  words.map((word, index) =>
    // These name a target of make's, which knows it by its spelling.
    /^-M[TQ]$/.test(words[index - 1] ?? '')
      ? word
      : word.replace(PATH_WORD, (_, option: string, file: string) => option + tree.redirect(file)),
  );

export function redirectCaller(caller: Caller, tree: Tree): Caller {
  const cwd = tree.redirect(caller.cwd);
  const enter = cwd === caller.cwd ? [] : ['/bin/sh', '-c', 'cd "$0" && exec "$@"', cwd];
  return {
    ...caller,
    cwd,
    pwd: enter.length > 0 ? undefined : caller.pwd,
    argv: redirectWords(caller.argv, tree),
    run: (argv, captureStderr) => caller.run([...enter, ...argv], captureStderr),
  };
}
