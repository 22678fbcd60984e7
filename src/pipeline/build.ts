// A tree with shims in front of its compilers, and the commands that run in it.
import fs from 'node:fs';
import { groupBy, sum } from '../base/collections.js';
import { Failure } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { intercept, type Phase } from '../intercept/interception.js';
import type { Entry, Ledger } from '../intercept/ledger.js';
import { unmatchedOverrides } from '../overrides/audit.js';
import { withOverrides } from '../overrides/phase.js';
import { createFile } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { logExcerpt } from '../system/logs.js';
import { runToEnd } from '../system/processes.js';
import type { Venue } from '../workloads/run.js';
import type { Tree } from '../workspace/tree.js';
import type { Session } from './session.js';

/** Its shims stay active until it is closed, since workloads such as `cargo bench` and `make check` compile. */
export interface Build extends Venue {
  /** Names its log and its ledger. */
  name: string;
  tree: Tree;
  ledger: Ledger;
  close(): void;
}

export interface BuildPlan {
  name: string;
  tree: Tree;
  phase: Phase;
  ledger: Ledger;
  env: Environment;
  /** How many files the build is likely to compile. */
  expected?: number;
  /** Each source's part of an earlier build's time. */
  shares?: ReadonlyMap<string, number>;
}

/** These would send counts somewhere else. */
const PROFILE_LOCATIONS = {
  LLVM_PROFILE_FILE: undefined,
  GCOV_PREFIX: undefined,
  GCOV_PREFIX_STRIP: undefined,
};

export async function openBuild(session: Session, plan: BuildPlan): Promise<Build> {
  const { name, tree, phase, ledger, expected } = plan;
  let [done, share] = [0, 0];
  const onEntry = ({ sources, output }: Entry) => {
    session.emit({ type: 'detail', text: `${name}: ${sources[0]?.path ?? 'link'} -> ${output}` });
    if (!sources[0]) return;
    share += plan.shares?.get(sources[0].path) ?? 0;
    session.emit({ type: 'progress', done: ++done, expected, unit: 'file', share: share || undefined });
  };
  const env = { ...plan.env, ...phase.environment?.(plan.env), ...PROFILE_LOCATIONS };
  const interception = await intercept({
    tree,
    original: session.root,
    env,
    toolchains: session.toolchains,
    phase: withOverrides(phase, session.config.override, tree, session.report),
    ledger,
    onEntry,
  });
  let isOpen = true;
  const close = () => {
    if (isOpen) interception.close();
    ledger.close();
    isOpen = false;
  };
  session.defer(close);
  const signal = AbortSignal.any([session.signal, interception.failed]);
  return {
    name,
    title: `the ${name} build`,
    root: tree.root,
    tree,
    ledger,
    env: interception.env,
    signal,
    close,
  };
}

export interface ProjectCommand {
  argv: readonly string[];
  /** As the user wrote it. */
  text: string;
  /** The config key that it comes from. */
  role: 'build' | 'clean' | 'test' | 'package';
  cwd?: string;
  env?: Environment;
  /** Shows its output as well as logging it, and lets it read standard input. */
  attached?: boolean;
  fix?: string;
}

const FAILURES = {
  build: (message: string, fix: string, detail: string) => new Failure('build-failed', message, fix, detail),
  clean: (message: string, fix: string, detail: string) => new Failure('build-failed', message, fix, detail),
  test: (message: string, fix: string, detail: string) => new Failure('test-failed', message, fix, detail),
  package: (message: string, fix: string, detail: string) =>
    new Failure('package-failed', message, fix, detail),
};

export async function runCommand(session: Session, build: Build, command: ProjectCommand): Promise<void> {
  const { role, attached } = command;
  const log = session.state.path(
    'logs',
    role === 'build' ? `${build.name}.log` : `${build.name}-${role}.log`,
  );
  const file = createFile(log);
  const sink = (stream: 'stdout' | 'stderr') =>
    attached
      ? (data: Buffer) => {
          fs.appendFileSync(file, data);
          session.emit({ type: 'output', stream, data });
        }
      : file;
  try {
    const { status } = await runToEnd(command.argv, {
      cwd: command.cwd ?? build.root,
      env: { ...build.env, ...command.env },
      signal: build.signal,
      stdin: attached ? 'inherit' : 'ignore',
      stdout: sink('stdout'),
      stderr: sink('stderr'),
    });
    if (status === 0 && role === 'build') {
      const isCopy = build.root !== session.root;
      unmatchedOverrides(session.config.override, build.ledger.all(), build.tree, isCopy).forEach(
        session.report,
      );
    }
    if (status === 0) return;
    const message = `\`${redact(command.text.trim())}\` ended with status ${status} in ${build.title}. Its log is ${log}.`;
    const fix =
      status === 127
        ? 'Install the command that was not found, or correct its name.'
        : (command.fix ?? `Make the ${role} command succeed.`);
    throw FAILURES[role](message, fix, logExcerpt(log).replaceAll(`${build.root}/`, ''));
  } finally {
    fs.closeSync(file);
  }
}

/** Hand-written configure scripts leave compiles whose source and product are both gone again. */
export function lastingCompiles({ ledger, tree }: Pick<Build, 'ledger' | 'tree'>): Entry[] {
  const exists = (name: string) => fs.existsSync(tree.path(name));
  return ledger
    .compiles()
    .filter(
      ({ sources, output, partOf, usage }) =>
        usage?.used.length || exists(sources[0]?.path ?? '') || exists(partOf ?? output),
    );
}

export function requireCompiles(build: Build, fix: string): void {
  if (build.ledger.compiles().length > 0) return;
  throw new Failure('no-compiler-seen', `No compile passed through pgokit in ${build.title}.`, fix);
}

/** One file can take a third of a build, so a count of files says little of the time that is left. */
export function timeShares(compiles: readonly Entry[]): Map<string, number> {
  const total = sum(compiles, ({ seconds }) => seconds);
  const bySource = groupBy(compiles, ({ sources }) => sources[0]?.path ?? '');
  return new Map(
    [...bySource].map(([source, alike]) => [
      source,
      sum(alike, ({ seconds }) => seconds) / alike.length / total,
    ]),
  );
}
