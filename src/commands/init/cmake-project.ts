// Lists the programs and tests of a CMake project without configuring it, which may need packages or the network.
// It follows subdirectories, includes, loops and functions, and enters every branch of an `if`. A name that is computed in
// any other way keeps its `${...}`.
import path from 'node:path';
import type { Folder } from './suggestion.js';

export interface CMakeProgram {
  /** Relative to the build folder. */
  file: string;
  target: string;
  libraries: string[];
  /** The options that are off by default, and that the enclosing `if` commands ask for. */
  options: string[];
  isExcludedFromAll: boolean;
}

interface CMakeCommand {
  name: string;
  args: string[];
  /** The commands inside a loop, a function or a macro. */
  body: CMakeCommand[];
}

interface CMakeScope extends Pick<CMakeProgram, 'options' | 'isExcludedFromAll'> {
  directory: string;
  variables: Map<string, string>;
  depth: number;
}

const TOKEN = /#\[(=*)\[[^]*?\]\1\]|#.*|\[(=*)\[[^]*?\]\2\]|"(?:[^"\\]|\\[^])*"|[()]|[^\s()"#]+/g;
const BUNDLED = /(^|\/)(third[-_]?party|3rd[-_]?party|vendor|extern(als?)?|deps)(\/|$)/i;
/** Stand for the tops of the two trees in variables. */
const [SOURCE, BUILD] = ['/source', '/build'];
/** Every branch is entered, so a recursive function would never end. */
const [MAX_DEPTH, MAX_COMMANDS] = [12, 50_000];

function parseCommands(text: string): CMakeCommand[] {
  const top: CMakeCommand[] = [];
  const blocks = [top];
  let [name, args, brackets] = ['', [] as string[], 0];
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '(') brackets++;
    else if (token === ')' && --brackets === 0) {
      const command = { name, args, body: [] };
      blocks.at(-1)?.push(command);
      if (/^(foreach|function|macro)$/.test(name)) blocks.push(command.body);
      if (/^end(foreach|function|macro)$/.test(name)) blocks.pop();
    } else if (token === ')' || token.startsWith('#')) continue;
    else if (brackets > 0) args.push(token);
    else [name, args] = [token.toLowerCase(), []];
  }
  return top;
}

function expand(argument: string, { variables, directory }: CMakeScope): string[] {
  const [source, build] = [path.posix.join(SOURCE, directory), path.posix.join(BUILD, directory)];
  const builtIn = new Map([
    ['CMAKE_SOURCE_DIR', SOURCE],
    ['PROJECT_SOURCE_DIR', SOURCE],
    ['CMAKE_BINARY_DIR', BUILD],
    ['PROJECT_BINARY_DIR', BUILD],
    ['CMAKE_CURRENT_SOURCE_DIR', source],
    ['CMAKE_CURRENT_LIST_DIR', source],
    ['CMAKE_CURRENT_BINARY_DIR', build],
  ]);
  const text = argument.replace(
    /\$\{([\w.+-]+)\}/g,
    (whole, name: string) => variables.get(name) ?? builtIn.get(name) ?? whole,
  );
  return text.startsWith('"') ? [text.slice(1, -1)] : text.split(';').filter(Boolean);
}

/** `testOptions` are those without which the project has no tests. */
export function readCMakeProject(folder: Folder): { programs: CMakeProgram[]; testOptions: string[] } {
  const programs = new Map<string, CMakeProgram>();
  const functions = new Map<string, CMakeCommand>();
  const offByDefault = new Set<string>();
  let testOptions: string[] | undefined;
  let commandsRun = 0;

  const runFile = (file: string, scope: CMakeScope) => run(parseCommands(folder.read(file) ?? ''), scope);

  function run(commands: readonly CMakeCommand[], outer: CMakeScope): void {
    const conditions: string[][] = [];
    for (const command of commands) {
      if (outer.depth > MAX_DEPTH || ++commandsRun > MAX_COMMANDS) return;
      const args = command.args.flatMap((argument) => expand(argument, outer));
      if (/^(elseif|else|endif)$/.test(command.name)) conditions.pop();
      if (/^(if|elseif|else)$/.test(command.name))
        conditions.push(command.name === 'else' ? [] : optionsFor(args));
      runCommand(command, args, {
        ...outer,
        options: [...outer.options, ...conditions.flat()],
        depth: outer.depth + 1,
      });
    }
  }

  /** Of alternatives, the first is enough. */
  function optionsFor(condition: readonly string[]): string[] {
    const first = condition.slice(0, condition.includes('OR') ? condition.indexOf('OR') : undefined);
    return first.filter((word, at) => offByDefault.has(word) && first[at - 1] !== 'NOT');
  }

  function runCommand(command: CMakeCommand, args: readonly string[], scope: CMakeScope): void {
    const [first = '', ...rest] = args;
    const { directory, variables, options } = scope;
    const below = (top: string, name: string) =>
      path.posix.relative(top, path.posix.resolve(top, directory, name));
    const isExcludedFromAll = scope.isExcludedFromAll || rest.includes('EXCLUDE_FROM_ALL');
    const program = programs.get(first);
    switch (command.name) {
      case 'option':
      case 'cmake_dependent_option':
        if (/^(OFF|FALSE|NO|0|)$/i.test(rest[1] ?? '')) offByDefault.add(first);
        break;
      case 'add_test':
      case 'gtest_discover_tests':
      case 'catch_discover_tests':
        if (!testOptions || options.length < testOptions.length) testOptions = options;
        break;
      case 'project':
        variables.set('PROJECT_NAME', first);
        break;
      case 'set':
        variables.set(
          first,
          rest.slice(0, rest.includes('CACHE') ? rest.indexOf('CACHE') : undefined).join(';'),
        );
        break;
      case 'get_filename_component':
        if (rest[1] === 'NAME_WE')
          variables.set(first, path.posix.basename(rest[0] ?? '').replace(/\..*/, ''));
        break;
      case 'foreach':
        for (const item of loopItems(rest, variables))
          run(command.body, { ...scope, variables: variables.set(first, item) });
        break;
      case 'function':
      case 'macro':
        functions.set(first.toLowerCase(), command);
        break;
      case 'include':
        runFile(below(SOURCE, first), scope);
        break;
      case 'add_subdirectory': {
        const inner = {
          ...scope,
          directory: below(SOURCE, first),
          variables: new Map(variables),
          isExcludedFromAll,
        };
        if (!BUNDLED.test(inner.directory)) runFile(path.join(inner.directory, 'CMakeLists.txt'), inner);
        break;
      }
      case 'add_executable': {
        const place =
          variables.get('CMAKE_RUNTIME_OUTPUT_DIRECTORY') ?? variables.get('EXECUTABLE_OUTPUT_PATH') ?? '.';
        const file = below(BUILD, path.posix.join(place, first));
        if (!/^(IMPORTED|ALIAS)$/.test(rest[0] ?? ''))
          programs.set(first, { file, target: first, libraries: [], options, isExcludedFromAll });
        break;
      }
      case 'target_link_libraries':
        program?.libraries.push(...rest);
        break;
      case 'set_target_properties': {
        if (!program) break;
        const property = (name: string) => (rest.includes(name) ? rest[rest.indexOf(name) + 1] : undefined);
        const { dir, base } = path.posix.parse(path.posix.join(BUILD, program.file));
        program.file = below(
          BUILD,
          path.posix.join(property('RUNTIME_OUTPUT_DIRECTORY') ?? dir, property('OUTPUT_NAME') ?? base),
        );
        break;
      }
      default: {
        const called = functions.get(command.name);
        if (!called) break;
        const parameters = called.args.slice(1);
        const given = parameters.map((name, at) => [name, args[at] ?? ''] as const);
        run(called.body, {
          ...scope,
          variables: new Map([...variables, ...given, ['ARGN', args.slice(parameters.length).join(';')]]),
        });
      }
    }
  }

  runFile('CMakeLists.txt', {
    directory: '.',
    variables: new Map(),
    options: [],
    isExcludedFromAll: false,
    depth: 0,
  });
  return { programs: [...programs.values()], testOptions: testOptions ?? [] };
}

function loopItems(words: readonly string[], variables: ReadonlyMap<string, string>): readonly string[] {
  if (words[0] !== 'IN') return words;
  return words[1] === 'LISTS'
    ? words.slice(2).flatMap((name) => variables.get(name)?.split(';') ?? [])
    : words.slice(2);
}
