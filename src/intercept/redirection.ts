// A build may use paths into the user's tree, which lead to the private copy only inside the build's mount namespace.
// The broker and cache daemons such as sccache run outside it, so compiles are given the copy's real paths.
import type { Tree } from '../workspace/tree.js';
import type { Caller } from './caller.js';

/** A path alone, or after `@`, `-I`, `--out-dir=` or `native=`. A macro's value is never rewritten. */
const PATH_WORD = /^(?!-D)(@|-[A-Za-z]+|(?:[\w-]+=){1,2}|)(\/.*)$/s;

export const redirectWords = (words: readonly string[], tree: Tree): string[] =>
  words.map((word, index) =>
    // -MT and -MQ name a make target, and make compares targets as text.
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
    run: (argv, ...rest) => caller.run([...enter, ...argv], ...rest),
  };
}
