// Builds runtime/save-counts-windows, with one of the compilers that instrument code for the same target.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { remember } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import type { Job } from '../intercept/job.js';
import { archiveOf } from '../system/coff.js';
import { fileSha256, isFile, makeFolder, remove, writeWhole } from '../system/files.js';
import { tellingLines } from '../system/logs.js';
import { isWindows, withSlashes } from '../system/platform.js';
import { ask } from '../system/processes.js';
import { targetName } from '../toolchains/target.js';

export const SAVER_SYMBOL = 'pgokit_saver';

const source = (extension: string) =>
  fileURLToPath(new URL(`../runtime/save-counts-windows.${extension}`, import.meta.url));

let sourcesDigest: string | undefined;

/** Asked at every instrumented compile, so the files are read once. */
export const windowsSaverDigest = (): string =>
  (sourcesDigest ??= shortDigest(['c', 'rs'].map((each) => fileSha256(source(each)))));

/** Gives the path of an archive. `job` is an instrumented compile, and `kinds` are those of the runtimes. */
export type WindowsSaverSource = (
  job: Job,
  kinds: string[],
  rawFolder: string,
) => Promise<string | undefined>;

export function windowsSaverCompiler(folder: string): WindowsSaverSource {
  const archives = new Map<string, Promise<string>>();
  return (job, kinds, rawFolder) => {
    const { family } = job.toolchain;
    const switches = [
      ...kinds.map((kind) => `WITH_${kind.toUpperCase()}`),
      ...(isWindows ? [] : ['UNDER_WINE']),
    ];
    const key = shortDigest(targetName(job.step.target), switches.sort(), rawFolder, windowsSaverDigest());
    const archive = path.join(makeFolder(folder), `${key}.lib`);
    if (isFile(archive)) return Promise.resolve(archive);
    // The Rust version knows only LLVM's runtime.
    const canCompile = 'compileC' in family || (family.name === 'rustc' && !kinds.includes('gcov'));
    if (!canCompile) return Promise.resolve(undefined);
    return remember(archives, key, () => compile(job, switches, withSlashes(rawFolder), archive));
  };
}

async function compile({ toolchain, step }: Job, switches: string[], rawFolder: string, archive: string) {
  const object = `${archive}.obj`;
  const args = toolchain.family
    .compileC?.(source('c'), object, [`RAW_FOLDER="${rawFolder}"`, ...switches])
    .filter((flag) => flag !== '-fPIC') ?? [
    ...['--edition=2021', '--crate-type=lib', '--crate-name=pgokit_saver', '--emit=obj', '--cap-lints=allow'],
    ...['-O', '-Cpanic=abort', '-Ccodegen-units=1', source('rs'), '-o', object],
    ...switches.map((name) => `--cfg=${name}`),
  ];
  const cwd = path.dirname(archive);
  const { status, stderr } = toolchain.family.compileC
    ? await toolchain.ask([...step.targetArgs, ...args], cwd)
    : await ask([toolchain.path, ...step.targetArgs, ...args], {
        cwd,
        env: { ...toolchain.env, RAW_FOLDER: rawFolder },
      });
  if (status !== 0) {
    throw new Failure(
      'probe-failed',
      `${toolchain.path} cannot compile the code that saves counts.`,
      'Please report this, with the output of `pgokit doctor`.',
      tellingLines(stderr),
    );
  }
  writeWhole(archive, archiveOf(fs.readFileSync(object), SAVER_SYMBOL));
  remove(object);
  return archive;
}
