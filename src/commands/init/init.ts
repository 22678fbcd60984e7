// `pgokit init`: a short commented config to start from.
import fs from 'node:fs';
import path from 'node:path';
import { stringify } from 'smol-toml';
import { Failure, note, UsageFailure } from '../../base/diagnostic.js';
import { configFileOf } from '../../config/project.js';
import type { Result } from '../result.js';
import { operate, type Options } from '../operate.js';
import { isFile, isSymlink, statOf } from '../../system/files.js';
import { suggestFor } from './build-systems.js';

export interface InitOptions extends Options {
  /** Asks for what the options leave open. An empty answer takes the suggestion. */
  ask?: (question: string, suggestion: string | undefined) => Promise<string>;
}

interface Choices {
  build: string;
  test: string | undefined;
  train: string[];
  bench: string[];
  artifacts: string[] | undefined;
  concurrent: boolean | undefined;
}

export function init(options: InitOptions = {}): Promise<Result & { written?: string }> {
  const file = configFileOf(options);
  const refuse = () =>
    new Failure(
      'config-exists',
      `${path.basename(file)} is there already, and stays as it is.`,
      'Edit it, or remove it first.',
    );
  // Whatever is at that path, sound or not, is none of this command's business.
  const withoutConfig = { ...options, readsConfig: false };
  return operate<{ written: string }>('init', withoutConfig, async ({ report }, result) => {
    if (statOf(file) ?? isSymlink(file)) throw refuse();
    const choices = await choose(path.dirname(file), options);
    fs.writeFileSync(file, configText(choices, schemaLocation(path.dirname(file))), { flag: 'wx' });
    if (choices.train.length === 0)
      report(
        note(
          'no-workload-found',
          'No workload was found to train on.',
          `Fill in the [[train]] in ${path.basename(file)}.`,
        ),
      );
    result.written = file;
  });
}

async function choose(root: string, { ask, ...given }: InitOptions): Promise<Choices> {
  const { system, build, test, workloads = [] } = suggestFor(root) ?? {};
  const answer = async (question: string, suggestion?: string) =>
    (await ask?.(question, suggestion))?.trim() || suggestion;
  const asList = (line: string | undefined) => (line === undefined ? [] : [line]);
  const chosenBuild =
    given.build ?? (await answer(`The command for a release build${system ? ` with ${system}` : ''}`, build));
  if (chosenBuild === undefined) {
    throw new UsageFailure(
      'bad-usage',
      'No Cargo, CMake, Meson, autotools, Make, dub or Go project is here.',
      'Pass the build command with --build.',
    );
  }
  return {
    build: chosenBuild,
    train: given.train ?? asList(await answer('A typical run of the program, to train on', workloads[0])),
    bench: given.bench ?? asList(await answer('A run on other input, to measure (optional)')),
    test: given.test ?? test,
    artifacts: given.artifact,
    concurrent: given.concurrent,
  };
}

/** Editors that know the `#:schema` line complete and check the keys. */
function schemaLocation(root: string): string {
  const local = 'node_modules/pgokit/dist/schema.json';
  return isFile(path.join(root, local)) ? `./${local}` : new URL('schema.json', import.meta.url).href;
}

function configText({ build, test, train, bench, artifacts, concurrent }: Choices, schema: string): string {
  const pair = (key: string, value: unknown) => stringify({ [key]: value }).trim();
  const workloads = (kind: string, lines: string[], example: string) =>
    lines.length === 0
      ? [`# [[${kind}]]`, `# run = "${example}"`]
      : lines.flatMap((run) => [
          `[[${kind}]]`,
          pair('run', run),
          ...(concurrent ? [pair('concurrent', true)] : []),
        ]);
  return [
    `#:schema ${schema}`,
    '',
    '# A release build from a clean tree. It runs in a private copy of this folder.',
    pair('build', build),
    ...(test === undefined ? [] : ['# Must pass on the build that is delivered.', pair('test', test)]),
    ...(artifacts ? [pair('artifacts', artifacts)] : []),
    '',
    '# The optimizer favours what runs here, so real work is better than tests.',
    ...workloads('train', train, './program typical-input'),
    '',
    '# Measured, and never trained on. Add `concurrent = true` if two copies can run at once.',
    ...workloads('bench', bench, './program other-input'),
    '# If it runs for a fixed time, name its score. Those of criterion, libtest, Google Benchmark and Go need no name.',
    String.raw`# metric = { pattern = '([\d.]+) MB/s', better = "higher" }`,
    '',
  ].join('\n');
}
