// Checks that a build does what the baseline does.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, note } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { listSome } from '../base/wording.js';
import { workloadName, type Workload } from '../config/schema.js';
import { looksInstrumented } from '../formats/marks.js';
import { binaryKind } from '../system/binaries.js';
import { chunks, fileHolds, isFile, readRange, statOf } from '../system/files.js';
import { runWorkload, workloadFolder } from '../workloads/run.js';
import { matchFiles } from './artifacts.js';
import type { Build } from './builder.js';
import type { Context } from './context.js';

/** What a workload did: its status, and a digest of its output and of each of its `outputs` files. */
interface Observation {
  status: number;
  digests: Record<string, string>;
  stdoutFile: string;
}

export interface Expectation {
  workload: Workload;
  label: string;
  wanted: Observation;
}

const STDOUT = 'its output';
/** How often the baseline must repeat itself before a difference is held against another build. */
const BASELINE_REPEATS = 2;

function labelledWorkloads({ config }: Context): { workload: Workload; label: string }[] {
  return (['train', 'bench'] as const).flatMap((kind) =>
    config[kind].map((workload, index) => ({ workload, label: `${kind}-${index + 1}` })),
  );
}

export async function observeBaseline(context: Context, baseline: Build): Promise<Expectation[]> {
  const observations: Expectation[] = [];
  for (const { workload, label } of labelledWorkloads(context)) {
    const observation = await observe(context, baseline, workload, label);
    const missing = workload.outputs.find(
      (glob) => matchFiles([glob], workloadFolder(workload, baseline.root)).length === 0,
    );
    if (missing !== undefined) {
      throw new Failure(
        'workload-failed',
        `The workload \`${workloadName(workload)}\` wrote nothing that matches ${missing}.`,
        'Correct its `outputs`.',
      );
    }
    observations.push({ workload, label, wanted: observation });
  }
  return observations;
}

async function observe(
  context: Context,
  build: Build,
  workload: Workload,
  label: string,
  anyStatus = false,
): Promise<Observation> {
  const folder = workloadFolder(workload, build.root);
  const outputs = () => (statOf(folder) ? matchFiles(workload.outputs, folder) : []);
  const modified = (name: string) => statOf(path.resolve(folder, name))?.mtimeMs;
  const before = new Map(outputs().map((name) => [name, modified(name)]));
  const log = context.logFile(`${build.name}-${label}`);
  const { status, stdoutFile } = await runWorkload(workload, build, { log, anyStatus });
  if (workload.verify === 'status') return { status, digests: {}, stdoutFile };
  // A copy from an earlier run of the user's must not stand in for a file that this build failed to write.
  const digest = (name: string) =>
    `${before.get(name) === modified(name) ? 'untouched ' : ''}${digestIn(build, path.resolve(folder, name))}`;
  const digests = {
    [STDOUT]: digestIn(build, stdoutFile),
    ...Object.fromEntries(outputs().map((name) => [name, digest(name)])),
  };
  return { status, digests, stdoutFile };
}

/** Each build runs in a folder of its own, whose path a program may print. All those paths have the same length. */
function digestIn({ root }: Build, file: string): string {
  const hash = createHash('sha256');
  const folder = Buffer.from(root);
  let held: Buffer = Buffer.alloc(0);
  for (const chunk of chunks(file)) {
    const bytes = Buffer.concat([held, chunk]);
    for (let at = bytes.indexOf(folder); at >= 0; at = bytes.indexOf(folder, at))
      bytes.fill('/', at, at + folder.length);
    held = bytes.subarray(Math.max(0, bytes.length - folder.length));
    hash.update(bytes.subarray(0, bytes.length - held.length));
  }
  return hash.update(held).digest('hex');
}

const differences = (a: Observation, b: Observation): string[] =>
  unique([...Object.keys(a.digests), ...Object.keys(b.digests)]).filter(
    (name) => a.digests[name] !== b.digests[name],
  );

export async function verifyBehaviour(
  context: Context,
  baseline: Build,
  expected: readonly Expectation[],
  build: Build,
): Promise<void> {
  for (const { workload, label, wanted } of expected) {
    const name = workloadName(workload);
    const actual = await observe(context, build, workload, label, true);
    const fix =
      'Look for undefined behaviour with -fsanitize=undefined,address. If it prints times, set `verify = "status"`.';
    if (actual.status !== wanted.status) {
      const message = `\`${name}\` ended with status ${actual.status} in ${build.title}, and with ${wanted.status} in the baseline.`;
      throw new Failure(
        'output-differs',
        `${message} Its log is ${actual.stdoutFile.replace(/out$/, 'log')}.`,
        fix,
      );
    }
    let differing = differences(wanted, actual);
    const varying: string[] = [];
    for (let repeat = 0; repeat < BASELINE_REPEATS && differing.length > 0; repeat++) {
      const unsteady = differences(wanted, await observe(context, baseline, workload, `${label}-again`));
      varying.push(...differing.filter((item) => unsteady.includes(item)));
      differing = differing.filter((item) => !unsteady.includes(item));
    }
    if (differing.length > 0) {
      const detail = differing.includes(STDOUT)
        ? firstDifference(wanted.stdoutFile, actual.stdoutFile, baseline, build)
        : undefined;
      throw new Failure(
        'output-differs',
        `\`${name}\` does not give the baseline's result in ${build.title}: ${listSome(differing)} differs.`,
        fix,
        detail,
      );
    }
    if (varying.length > 0) {
      const message = `For \`${name}\`, ${listSome(varying)} varies between runs of the baseline itself, so the exit status alone vouches for it.`;
      context.report(
        note('output-varies', message, 'Make it repeatable, or list a file that is in `outputs`.'),
      );
    }
  }
}

function firstDifference(wantedFile: string, actualFile: string, baseline: Build, build: Build): string {
  const lines = (file: string, { root }: Build) =>
    readRange(file, 0, 1 << 24)
      .toString()
      .replaceAll(root, '.')
      .split('\n');
  const [wanted, actual] = [lines(wantedFile, baseline), lines(actualFile, build)];
  const differs = (_: string, index: number) => wanted[index] !== actual[index];
  const at = (wanted.length > actual.length ? wanted : actual).findIndex(differs);
  const show = (line: string | undefined) =>
    line === undefined ? '(no such line)' : redact(line).slice(0, 200);
  const excerpt =
    at < 0
      ? []
      : [
          `line ${at + 1}, baseline:  ${show(wanted[at])}`,
          `line ${at + 1}, ${build.name}: ${show(actual[at])}`,
        ];
  return [...excerpt, `Compare ${wantedFile} and ${actualFile}.`].join('\n');
}

/** All that pgokit instruments holds the path of its raw folder. `plainTwin` is the same file in a plain build. */
export function refuseInstrumented(
  context: Context,
  files: readonly string[],
  plainTwin?: (file: string) => string,
): void {
  const mark = context.state.countsMark();
  const isNew = (file: string) =>
    plainTwin !== undefined &&
    looksInstrumented(file) &&
    !(isFile(plainTwin(file)) && looksInstrumented(plainTwin(file)));
  const guilty = files.filter(
    (file) => fs.existsSync(file) && binaryKind(file) && (fileHolds(file, [mark]) || isNew(file)),
  );
  if (guilty.length === 0) return;
  throw new Failure(
    'still-instrumented',
    `Instrumented code is left in ${listSome(guilty.map((file) => path.basename(file)))}.`,
    'A cache or an incremental build brought it back. Clean the build, or turn that cache off.',
  );
}
