// The command line of `go build`, `go install`, `go run` and `go test`.
import { parseWords, printArguments, type Argument } from '../arguments/arguments.js';

const VERBS = ['build', 'install', 'run', 'test'] as const;

const namesIn = (text: string) => new Set(text.split(/\s+/).map((name) => `-${name}`));

/** From `go help build` and `go help testflag`. */
const TAKES_VALUE = namesIn(`C o p asmflags buildmode compiler covermode coverpkg debug-actiongraph
  debug-runtime-trace debug-trace exec gccgoflags gcflags installsuffix ldflags mod modfile overlay pgo pkgdir tags
  toolexec vet bench benchtime blockprofile blockprofilerate count coverprofile cpu cpuprofile fuzz fuzzminimizetime
  fuzztime list memprofile memprofilerate mutexprofile mutexprofilefraction outputdir parallel run shuffle skip
  timeout trace`);
const SWITCHES = namesIn(`a n v x asan buildvcs cover json linkshared modcacherw msan race trimpath work
  c artifacts benchmem failfast fullpath short`);

export interface GoCommand {
  verb: (typeof VERBS)[number];
  /** The whole command. Only the go command's own flags have a `flag`, which is normalized to one dash. */
  parsed: Argument[];
  /** Patterns or `.go` files. */
  packages: Argument[];
  /** The index in `parsed` at which more flags can be inserted. */
  leading: number;
}

function flagAt(words: readonly string[], index: number): Argument | undefined {
  const [word, next] = words.slice(index, index + 2);
  const [, name, value] = /^--?(?:test\.)?([^-=][^=]*)(?:=(.*))?$/s.exec(word ?? '') ?? [];
  if (word === undefined || name === undefined) return undefined;
  const flag = `-${name}`;
  return value === undefined && next !== undefined && TAKES_VALUE.has(flag)
    ? { words: [word, next], flag, value: next }
    : { words: [word], flag, value };
}

/** Undefined for a command that builds nothing. */
export function parseGoCommand(words: readonly string[]): GoCommand | undefined {
  const first = flagAt(words, 0);
  const parsed = first?.flag === '-C' ? [first] : [];
  let index = printArguments(parsed).length;
  const verb = VERBS.find((each) => each === words[index]);
  if (!verb) return undefined;
  parsed.push({ words: [verb] });
  const packages: Argument[] = [];
  let leading = parsed.length;
  let [takesFlags, takesPackages] = [true, true];
  for (index++; index < words.length;) {
    const word = words[index] ?? '';
    const flag = takesFlags ? flagAt(words, index) : undefined;
    const isKnown = flag?.flag !== undefined && (TAKES_VALUE.has(flag.flag) || SWITCHES.has(flag.flag));
    // `go test` passes an unknown flag to the test binary, and accepts no package after it.
    const argument = flag && (isKnown || verb !== 'test') ? flag : { words: [word], value: word };
    if (argument.flag !== undefined && leading === parsed.length) leading++;
    if (word === '--' || (verb === 'test' && flag?.flag === '-args')) {
      takesFlags = false;
      takesPackages &&= verb !== 'test';
    } else if (flag) takesPackages &&= verb !== 'test' || (isKnown && packages.length === 0);
    else if (takesPackages) {
      // `go run` takes one package or some files, and passes the remaining arguments to the program.
      const isFile = word.endsWith('.go');
      if (verb !== 'run' || isFile || packages.length === 0) packages.push(argument);
      takesPackages = verb !== 'run' || isFile;
      takesFlags &&= verb === 'test';
    }
    parsed.push(argument);
    index += argument.words.length;
  }
  return { verb, parsed, packages, leading };
}

/** Parses flags without a command, as in GOFLAGS or an override. */
export const parseGoFlags = (words: readonly string[]): Argument[] => parseWords(words, flagAt);

export function addGoFlags(args: readonly string[], flags: readonly string[]): string[] {
  const { parsed, leading } = parseGoCommand(args) ?? { parsed: parseGoFlags(args), leading: args.length };
  return [...printArguments(parsed.slice(0, leading)), ...flags, ...printArguments(parsed.slice(leading))];
}

/** Go's rule for GOFLAGS: a whole word may be quoted, and there are no escapes. */
export const splitGoFlags = (text: string): string[] =>
  (text.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/s, '$2'));
