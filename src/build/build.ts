// Opens a build, for both builders: puts shims in front of the compilers, with the layers of the build's plan behind them.
// Also runs the project's own commands in an open build.
import fs from 'node:fs';
import { groupBy, sum } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { duration } from '../base/wording.js';
import type { Emit } from '../base/events.js';
import { catchingGuard } from '../guard/catching.js';
import { needsPrivileges } from '../guard/containment.js';
import type { Guard, Trace } from '../guard/trace.js';
import { PROFILE_LOCATIONS } from '../formats/marks.js';
import { intercept } from '../intercept/interception.js';
import type { CompileEntry, Entry, Ledger } from '../intercept/ledger.js';
import { unmatchedOverrides } from '../overrides/audit.js';
import { createFile } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { logExcerpt } from '../system/logs.js';
import { runToEnd } from '../system/processes.js';
import { shareCommand } from '../system/sharing.js';
import { type ShellLine } from '../system/shell-line.js';
import type { Layer } from '../toolchains/job.js';
import type { Build } from './builder.js';
import type { Context } from '../context/context.js';
import { layersFor, withProjectOverrides, type BuildSite } from './layers.js';
import type { BuildPlan } from './spec.js';
import { recipeEnvironment } from '../recipe/recipe.js';
import { routingAdvice } from './routing-advice.js';
import { Inventory } from './inventory.js';
import type { Snapshot } from '../workspace/snapshot.js';

export interface BuildSetup extends BuildSite {
  /** For the files that build tools keep outside the tree, such as Bazel's output base. */
  toolFolder: string;
  env: Environment;
  ledger: Ledger;
  /** What a private copy was made from. */
  snapshot?: Snapshot;
  /** The builder's own layers, outside those of the spec. */
  outer: readonly Layer[];
  /** For the progress display: the compiles of an earlier build, or their number. */
  earlier: readonly CompileEntry[] | number | undefined;
  guard?: Guard;
  onClose(): void;
}

export async function openBuild(context: Context, plan: BuildPlan, setup: BuildSetup): Promise<Build> {
  const { tree, ledger } = setup;
  const { spec, profile } = plan;
  const { name, recipe } = spec;
  const { stack, instrumentation, tookFlags } = layersFor(context, plan, setup);
  const interception = await intercept({
    tree,
    original: context.root,
    toolFolder: setup.toolFolder,
    env: {
      ...setup.env,
      ...(await recipeEnvironment({ ...context, env: setup.env }, recipe)),
      ...PROFILE_LOCATIONS,
      ...instrumentation?.env,
    },
    toolchains: context.toolchains,
    stack: withProjectOverrides(
      context,
      { ...stack, layers: [...setup.outer, ...stack.layers] },
      recipe,
      tree,
    ),
    ledger: ledger.writeTo(context.ledgerFile(`${name}.jsonl`)),
    onEntry: progressOf(name, setup.earlier, context.emit),
  });
  const inventory = new Inventory(context, { name, tree, ledger, snapshot: setup.snapshot });
  let isOpen = true;
  const close = () => {
    ledger.close();
    if (!isOpen) return;
    isOpen = false;
    interception.close();
    inventory.close();
    setup.onClose();
  };
  context.defer(close);
  const signal = AbortSignal.any([context.signal, interception.failed]);
  return {
    spec,
    profile,
    name,
    title: `the ${name} build`,
    root: tree.root,
    tree,
    ledger,
    snapshot: setup.snapshot,
    inventory,
    seconds: 0,
    instrumentation,
    tookFlags,
    input: context.input,
    guard: await catchingGuard(setup.guard, interception.catching, context),
    env: interception.env,
    signal,
    close,
  };
}

/** One file can take a third of a build, so an earlier build's compile times predict the rest better than a count of files. */
function progressOf(name: string, earlier: BuildSetup['earlier'], emit: Emit): (entry: Entry) => void {
  const [compiles, expected] = typeof earlier === 'object' ? [earlier, earlier.length] : [[], earlier];
  const total = sum(compiles, ({ seconds }) => seconds);
  const bySource = groupBy(compiles, ({ sources }) => sources[0].path);
  let [done, share] = [0, 0];
  return ({ sources: [source], output }) => {
    emit({ type: 'detail', text: `${name}: ${source?.path ?? 'link'} -> ${output}` });
    if (!source) return;
    const alike = bySource.get(source.path);
    if (alike) share += sum(alike, ({ seconds }) => seconds) / alike.length / total;
    emit({ type: 'progress', done: ++done, expected, unit: 'file', share: share || undefined });
  };
}

export interface ProjectCommand {
  argv: readonly string[];
  /** As the user wrote it. */
  text: ShellLine | string;
  /** The config key that it comes from. `configure` is a first part of `build`. */
  role: 'build' | 'configure' | 'clean' | 'test' | 'package';
  /** An earlier part of the same line has begun the log. */
  continues?: boolean;
  cwd?: string;
  env?: Environment;
  /** Shows the command's output as well as logging it, and connects its stdin. */
  attached?: boolean;
  fix?: string;
  /** In seconds. By default there is no limit. */
  timeout?: number;
  /** A trace that the caller opens and closes. By default the command gets its own. */
  trace?: Trace;
}

export async function runCommand(context: Context, build: Build, command: ProjectCommand): Promise<void> {
  const { role, attached } = command;
  const isCopy = build.root !== context.root;
  const log = context.logFile(
    `${build.name}${role === 'build' || role === 'configure' ? '' : `-${role}`}.log`,
  );
  const file = command.continues ? fs.openSync(log, 'a') : createFile(log);
  const sink = (stream: 'stdout' | 'stderr') =>
    attached
      ? (data: Buffer) => {
          fs.appendFileSync(file, data);
          context.emit({ type: 'output', stream, data });
        }
      : file;
  const trace = command.trace ?? build.guard.trace({ delivers: role === 'package', builds: role !== 'test' });
  try {
    const mayInstall = role === 'package' || !isCopy;
    const guard = await trace.prepare();
    const launcher = mayInstall && needsPrivileges(command.text) ? [] : guard;
    const { status, timedOut } = await runToEnd(
      [...launcher, ...command.argv],
      {
        cwd: command.cwd ?? build.root,
        env: { ...build.env, ...command.env },
        signal: build.signal,
        stdin: attached ? 'inherit' : 'ignore',
        stdout: sink('stdout'),
        stderr: sink('stderr'),
      },
      command.timeout,
    ).finally(() => trace.check());
    if (status === 0 && role === 'build')
      unmatchedOverrides(context.config.override, build.ledger.all(), build.tree, isCopy).forEach(
        context.report,
      );
    if (status === 0 && !timedOut) return;
    const ending = timedOut
      ? `was stopped at its time limit of ${duration(command.timeout ?? 0)}`
      : `ended with status ${status}`;
    const message = `\`${shareCommand(command.text)}\` ${ending} in ${build.title}. Its log is ${log}.`;
    const fix =
      status === 127
        ? 'Install the command that was not found, or correct its name.'
        : (command.fix ?? `Make the ${role} command succeed.`);
    const detail = logExcerpt(log, build.root);
    if (role === 'test') throw new Failure('test-failed', message, fix, detail);
    if (role === 'package') throw new Failure('package-failed', message, fix, detail);
    throw new Failure('build-failed', message, fix, detail);
  } finally {
    if (!command.trace) trace.close();
    fs.closeSync(file);
  }
}

export function requireCompiles(
  build: Build,
  fix = `${routingAdvice(build)} If the build found nothing to do, set \`clean\`.`,
): void {
  if (build.ledger.compiles().length > 0) return;
  throw new Failure('no-compiler-seen', `No compile passed through pgokit in ${build.title}.`, fix);
}
