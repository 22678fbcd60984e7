// Makes sure that a speed-up is that of the delivered code.
//
// A harness is a binary of the build that a workload runs, and that is not delivered. It gets optimized too, and its own
// gain must not count. So every build is measured with the baseline's harness. One that holds delivered code, as from a
// static library, is linked again with each build's version of that code. Where that fails, or where a workload runs no
// delivered code, it gives no figure.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, note, NOTHING_TO_DO, warning } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { thinMembers } from '../binary/binaries.js';
import { codeId } from '../binary/code-id.js';
import type { Build } from '../build/builder.js';
import { isLoadable, labelOf } from '../build/inventory.js';
import { workloadName, workloadSchema, type Workload } from '../config/schema.js';
import { scratchFor, type Context } from '../context/context.js';
import type { LoadedFile } from '../guard/trace.js';
import { unitKey, type Entry } from '../intercept/ledger.js';
import { isFile, isSymlink, remove } from '../system/files.js';
import { Unmeasurable } from '../workload/measure/advice.js';
import type { Harness } from '../workload/measure/paired-runs.js';
import type { Replacement } from '../workload/replacement.js';
import type { RunEffects, Runner } from '../workload/runner.js';
import type { WorkloadRecord } from './build-under-test.js';

/** A workload, with the record of its first run in the baseline. */
interface BaselineRun {
  context: Context;
  runner: Runner;
  baseline: Build;
  workload: Workload;
  record: WorkloadRecord;
}

interface HarnessBinary {
  /** Its files in the tree. */
  names: string[];
  link: Entry | undefined;
  /** The link's objects and archives that hold delivered code. */
  deliveredInputs: string[];
}

/** Calls `work` with the harness for `builds`, or with none if the workload needs none. Throws `Unmeasurable`. */
export async function withBaselineHarness<T>(
  run: BaselineRun,
  builds: readonly Build[],
  work: (harness?: Harness) => Promise<T>,
): Promise<T> {
  const { context, baseline, workload, record } = run;
  const [{ inventory }, { loaded, compiles }] = [baseline, record];
  requireOwnCode(run, builds);
  // A `package` command, or a package that cannot be opened, may deliver any program of the build.
  if (!loaded || context.config.package !== undefined || inventory.unopened.length > 0) return work();
  const ran = loaded.code.filter((each) => !inventory.delivered.some(({ codeId: id }) => id === each.codeId));
  if (ran.length === 0) return work();
  const loadsDelivered = inventory.delivered.some(
    (each) => isLoadable(each) && loaded.delivered.includes(labelOf(each)),
  );
  // Beside a delivered server the harness is a client, which workload/measure/baseline-client.ts checks and reports.
  const isClient = workload.serve !== undefined && loadsDelivered;
  if (isClient && compiles) return work();
  const binaries = ran.map((each) => describeBinary(baseline, each, !isClient));
  const isLinkedAgain = binaries.some(({ deliveredInputs }) => deliveredInputs.length > 0);
  const runs = `\`${workloadName(workload)}\` runs ${listSome(ran.map(({ name }) => name))}, which is not delivered`;
  const refusal = (reason: string, fix: string) =>
    new Unmeasurable(
      warning(
        'undelivered-harness',
        `${runs}. ${reason}, so it gives no speed-up.`,
        `${fix} Or list it in \`artifacts\`.`,
      ),
    );

  if ((compiles || !loadsDelivered) && binaries.some((binary) => isProjectsOwnBench(binary, run))) {
    const message = `${runs} but is compiled from the project's own code, so the gain of the benchmark's loop is part of the speed-up.`;
    return work({
      files: new Map(),
      note: note('undelivered-harness', message, 'Keep the work that the benchmark does itself small.'),
    });
  }
  if (!loadsDelivered && !isLinkedAgain)
    throw refusal(
      'It neither loads delivered code nor is linked against any',
      'Link it against the delivered library or its objects.',
    );

  const folder = scratchFor(context);
  try {
    const files = await makeFiles(run, binaries, builds, folder).catch((cause: unknown) => {
      if (!(cause instanceof Failure) || baseline.signal.aborted) throw cause;
      const fix = `See ${context.logFile('harness')}.log. The link needs the objects and archives that the build made.`;
      throw refusal("The baseline's could not be linked against each build's code", fix);
    });
    if (isClient) return await work({ files });
    const which = isLinkedAgain
      ? "the baseline's objects of it, linked against each build's code"
      : "the baseline's copy of it";
    return await work({
      files,
      note: note(
        'undelivered-harness',
        `${runs}, so both builds were measured with ${which}.`,
        NOTHING_TO_DO,
      ),
      check(build, seen) {
        if (loadsOwnHarness(build, seen, files.get(build) ?? []))
          throw refusal(
            "It cannot be exchanged for the baseline's",
            'Make it in `build`, and run it where it was made.',
          );
      },
    });
  } finally {
    remove(folder);
  }
}

function requireOwnCode({ workload, record }: BaselineRun, builds: readonly Build[]): void {
  const name = workloadName(workload);
  // Counts that came from elsewhere show a way to another machine that needs no socket, such as a serial line.
  const trained = builds.flatMap(({ profile }) => profile?.workloads ?? []);
  const ranElsewhere = trained.some((each) => each.name === name && each.ranElsewhere?.length);
  if (record.loaded?.ranOwnCode !== false || !record.staysHere || ranElsewhere) return;
  const message = `\`${name}\` starts none of the build's code and reaches no other machine, so it gives no speed-up.`;
  throw new Unmeasurable(
    warning('bench-ran-nothing', message, 'Have it run the program by a path relative to the root.'),
  );
}

function describeBinary(
  { inventory, ledger, tree }: Build,
  ran: { codeId: string; name: string },
  wantsLink: boolean,
): HarnessBinary {
  const built = inventory.built.filter((each) => each.codeId === ran.codeId && !isSymlink(each.file));
  // The inventory lacks a harness that the workload itself builds.
  const names = built.length > 0 ? built.map((each) => each.path) : [ran.name];
  const link = wantsLink ? ledger.links().findLast(({ output }) => names.includes(output)) : undefined;
  const units = new Set(link ? inventory.delivered.flatMap((each) => each.units) : []);
  const objects = new Set(
    ledger.compiles().flatMap((entry) => (!entry.partOf && units.has(unitKey(entry)) ? entry.output : [])),
  );
  const isDelivered = (name: string) => {
    const binary = isFile(tree.path(name)) ? inventory.identify(tree.path(name)) : undefined;
    if (!binary) return objects.has(name);
    if (isLoadable(binary)) return false;
    // An archive that is not delivered itself may be linked into a delivered program.
    return (
      binary.role === 'delivered' ||
      (binary.units.length > 0 && binary.units.every((unit) => units.has(unit)))
    );
  };
  const deliveredInputs = (link?.inputs ?? [])
    .filter(isDelivered)
    .flatMap((name) => [
      name,
      ...(isFile(tree.path(name)) ? thinMembers(tree.path(name)) : []).map((file) => tree.name(file)),
    ]);
  return { names, link, deliveredInputs };
}

/** `cargo bench` and `go test -bench` compile the project's code into their program, and inline it there. No link can separate the two. */
function isProjectsOwnBench({ link, deliveredInputs }: HarnessBinary, { record }: BaselineRun): boolean {
  const language = link?.sources[0]?.language;
  if (language === 'go') return true;
  if (!link || language !== 'rust' || !deliveredInputs.every((name) => name.endsWith('.rlib'))) return false;
  return record.compiles || / (--test|--cfg test) /.test(` ${link.given.join(' ')} `);
}

/** Makes each build's harness in `folder`. The baseline's files and ledger end as they began. */
async function makeFiles(
  run: BaselineRun,
  binaries: readonly HarnessBinary[],
  builds: readonly Build[],
  folder: string,
): Promise<Harness['files']> {
  const { context, runner, baseline, workload, record } = run;
  const { ledger, tree, root } = baseline;
  const [log, entries] = [context.logFile('harness'), ledger.all()];
  const files = new Map(builds.map((build) => [build, [] as Replacement[]]));
  const inPlace: RunEffects[] = [];
  const undoTo = (count: number) =>
    inPlace
      .splice(count)
      .reverse()
      .forEach((each) => runner.undo(each));
  let copies = 0;
  try {
    if (record.compiles) inPlace.push(await runner.run(baseline, workload, { log, undo: 'later' }));
    const kept = inPlace.length;
    for (const [build, replacements] of files)
      for (const { names, link, deliveredInputs } of binaries) {
        const isLinked = link && deliveredInputs.length > 0;
        const replace = deliveredInputs.map((name) => ({ name, source: existing(build.tree.path(name)) }));
        // The objects of a command that both compiles and links are gone, so they are compiled again.
        const steps = isLinked ? [...entries.filter(({ partOf }) => partOf === link.output), link] : [];
        for (const step of steps) {
          const command = { ...workloadSchema.parse({ run: 'link' }), cwd: tree.path(step.cwd) };
          const wrap = () => [tree.path(step.toolchain.path), ...step.given];
          inPlace.push(
            await runner.run(baseline, command, {
              log,
              undo: 'later',
              wrap,
              replace: step === link ? replace : [],
            }),
          );
        }
        const source = path.join(folder, String(copies++));
        fs.copyFileSync(existing(tree.path(isLinked ? link.output : (names[0] as string))), source);
        replacements.push(...names.map((name) => ({ name, source, sourceRoot: root })));
        undoTo(kept);
      }
    return files;
  } finally {
    undoTo(0);
    ledger.restore(entries, { keepsNew: false });
  }

  function existing(file: string): string {
    if (isFile(file)) return file;
    fs.appendFileSync(`${log}.log`, `${file} has been removed.\n`);
    throw new Failure('workload-failed', `${file} has been removed.`, 'Have the build keep it.');
  }
}

/** As when the workload compiles its harness on every run, or runs an installed copy. */
function loadsOwnHarness(
  build: Build,
  loaded: readonly LoadedFile[],
  replacements: readonly Replacement[],
): boolean {
  const idOf = (file: string) => codeId(file, { scope: 'instructions' });
  const given = unique(replacements.flatMap(({ source }) => source ?? [])).map(idOf);
  const isHarness = ({ path: file, content }: LoadedFile) =>
    build.inventory.identify(content)?.role === 'helper' ||
    replacements.some(({ name }) => build.tree.path(name) === file);
  return loaded.some((file) => isHarness(file) && !given.includes(idOf(file.content)));
}
