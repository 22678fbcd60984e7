// `pgokit init`: writes a short, commented config to start from.
import fs from 'node:fs';
import path from 'node:path';
import { stringify } from 'smol-toml';
import { badUsage, Failure, note } from '../../base/diagnostic.js';
import { configFileOf } from '../../config/project.js';
import type { Result } from '../result.js';
import { operate, type Options } from '../operate.js';
import { isFile, isSymlink, statOf } from '../../system/files.js';
import { isWindows } from '../../system/platform.js';
import { BUILD_SYSTEMS } from './build-systems.js';
import { PACKAGINGS } from './packagings.js';
import { Folder, type Suggestion } from './suggestion.js';

export interface InitOptions extends Options {
  /** Prompts for whatever the options leave open. An empty answer accepts the suggestion. */
  ask?: (question: string, suggestion: string | undefined) => Promise<string>;
}

interface Choices {
  build: string;
  test: string | undefined;
  train: string[];
  bench: string[];
  /** Suggested workloads that were not chosen. */
  others: string[];
  program: string | undefined;
  artifacts: string[] | undefined;
  concurrent: boolean | undefined;
  install: Suggestion['install'];
  /** The project's own build system, where the build makes a package. */
  alternative: Suggestion | undefined;
  trainsOnTests: boolean;
}

export function init(options: InitOptions = {}): Promise<Result & { written?: string }> {
  const file = configFileOf(options);
  const refuse = () =>
    new Failure(
      'config-exists',
      `${path.basename(file)} already exists, and was not changed.`,
      'Edit it, or remove it first.',
    );
  // An existing config is refused below, so do not fail on parsing it.
  const withoutConfig = { ...options, readsConfig: false };
  return operate<{ written: string }>('init', withoutConfig, async ({ report, env }, result) => {
    if (statOf(file) ?? isSymlink(file)) throw refuse();
    const choices = await choose(new Folder(path.dirname(file), env), options);
    fs.writeFileSync(file, configText(choices, path.dirname(file)), { flag: 'wx' });
    if (choices.train.length === 0)
      report(
        note(
          'no-workload-found',
          'No workload was found to train on.',
          `Fill in the [[train]] in ${path.basename(file)}.`,
        ),
      );
    if (choices.trainsOnTests)
      report(
        note(
          'trains-on-tests',
          'The only workload found is a test suite. Tests mostly run code that users do not, such as error paths, so they make a poor profile.',
          `Put a typical run of the program in the [[train]] of ${path.basename(file)}.`,
        ),
      );
    result.written = file;
  });
}

async function choose(folder: Folder, { ask, ...given }: InitOptions): Promise<Choices> {
  const [packaging] = PACKAGINGS.flatMap((recognize) => recognize(folder) ?? []);
  const systemsFor = (build?: string) => BUILD_SYSTEMS.flatMap((recognize) => recognize(folder, build) ?? []);
  const [plain] = systemsFor();
  const { system, build } = packaging ?? plain ?? {};
  const answer = async (question: string, suggestion?: string) =>
    (await ask?.(question, suggestion))?.trim() || suggestion;
  const asList = (line: string | undefined) => (line === undefined ? [] : [line]);
  const chosenBuild =
    given.build ?? (await answer(`The command for a release build${system ? ` with ${system}` : ''}`, build));
  if (chosenBuild === undefined) throw noBuildSystem(folder);
  // Another command may not make the package, or may put it elsewhere.
  const isPackaged = chosenBuild === packaging?.build;
  // A project can have several build systems, and the tests of one do not run after a build by another.
  const systems = systemsFor(chosenBuild);
  const suggestion = isPackaged ? packaging : (systems.find((each) => uses(chosenBuild, each)) ?? systems[0]);
  const { test, suite = test, workloads = [], program, artifacts, install } = suggestion ?? {};
  const train =
    given.train ?? asList(await answer('A typical run of the program, to train on', workloads[0]));
  const bench = given.bench ?? asList(await answer('A run on other input, to measure (optional)'));
  const chosen = [...train, ...bench];
  const isSuggested = given.build === undefined && chosenBuild === suggestion?.build;
  return {
    build:
      (isSuggested ? suggestion.buildFor?.([...chosen, ...asList(given.test)]) : undefined) ?? chosenBuild,
    train,
    bench,
    others: workloads.filter((line) => line !== suite && !chosen.includes(line)),
    program,
    // Every workload has to pass on the delivered build too, so it need not run again as the test.
    test: given.test ?? (chosen.some((line) => line === test) ? undefined : test),
    artifacts: given.artifact ?? artifacts,
    concurrent: given.concurrent,
    install,
    alternative: isPackaged ? plain : undefined,
    trainsOnTests: given.train === undefined && suite !== undefined && train[0] === suite,
  };
}

/** Whether the command names every program that the suggested build starts. */
function uses(command: string, { build }: Suggestion): boolean {
  const words = command.split(/[\s;&|()]+/);
  return build.split(' && ').every((step) => words.includes(step.replace(/ .*/, '')));
}

const noBuildSystem = (folder: Folder) =>
  isWindows && folder.read('binding.gyp') !== undefined
    ? badUsage(
        'On Windows node-gyp builds with MSBuild, whose compiles pgokit cannot see.',
        'Pass a command that builds the addon with Ninja or make, with --build.',
      )
    : badUsage('No supported build system was found in this folder.', 'Pass the build command with --build.');

/** Editors use a `#:schema` line to complete and check keys. The path is relative, because the config is committed. */
const SCHEMA = './node_modules/pgokit/dist/schema.json';

function configText(choices: Choices, root: string): string {
  const { build, test, train, bench, others, program, artifacts, concurrent, install, alternative } = choices;
  const pair = (key: string, value: unknown) => stringify({ [key]: value }).trim();
  const workload = (kind: string, run: string) => [
    `[[${kind}]]`,
    ...(install ? [pair('name', run), pair('setup', install.setup)] : []),
    pair('run', install ? `${install.enter}; ${run}` : run),
    ...(concurrent ? [pair('concurrent', true)] : []),
  ];
  const workloads = (kind: string, lines: string[], input: string) =>
    lines.length === 0
      ? workload(kind, `${program ?? './program'} ${input}`).map((line) => `# ${line}`)
      : lines.flatMap((run) => workload(kind, run));
  return [
    ...(isFile(path.join(root, SCHEMA)) ? [`#:schema ${SCHEMA}`, ''] : []),
    '# A release build from a clean tree. It runs in a private copy of this folder.',
    pair('build', build),
    ...(alternative ? [`# With ${alternative.system} alone, and no package: ${alternative.build}`] : []),
    ...(test === undefined ? [] : ['# Must pass before a build is delivered.', pair('test', test)]),
    ...(artifacts ? [pair('artifacts', artifacts)] : []),
    '',
    '# The optimizer favours what runs here, so real work is better than tests.',
    ...workloads('train', train, 'typical-input'),
    ...others.map((line) => `# Also found: ${JSON.stringify(line)}`),
    '',
    '# Measured, and never trained on. Add `concurrent = true` if it uses one core and several copies can run at once.',
    ...workloads('bench', bench, 'other-input'),
    '# If it runs for a fixed time, give a pattern for its score. criterion, libtest, Google Benchmark and Go need none.',
    String.raw`# metric = { pattern = '([\d.]+) MB/s', better = "higher" }`,
    '',
  ].join('\n');
}
