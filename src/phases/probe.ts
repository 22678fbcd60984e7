// Takes a three-line program through the whole cycle, by the same layers as a real build.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { newJob, runSteps, stackLayers, type Layer, type Outcome, type RunJob } from '../intercept/job.js';
import type { Entry } from '../intercept/ledger.js';
import { entryFor } from '../intercept/recording.js';
import { rawFormatOf } from '../profile/profdata.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { withUnits } from '../profile/units.js';
import { isFile, listFolder, makeFolder } from '../system/files.js';
import { tellingLines } from '../system/logs.js';
import { ask } from '../system/processes.js';
import {
  toolchainLabel,
  type GcovProfiling,
  type LlvmProfiling,
  type Step,
  type Toolchain,
} from '../toolchains/family.js';
import { OLDEST_GCC } from '../toolchains/gcc/profile-flags.js';
import { mergerAdvice, mergerCandidates } from '../toolchains/llvm/mergers.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { runnerFor } from '../toolchains/runners.js';
import { targetName } from '../toolchains/target.js';
import { collectCounts } from '../training/collect.js';
import { RawFolder } from '../training/raw-folder.js';
import { Tree } from '../workspace/tree.js';
import { instrumentPhase, type Pass } from './instrument.js';
import { gcovFormat } from './optimize-gcc.js';
import { optimizePhase } from './optimize.js';
import type { Proof, Verdict } from './proof.js';
import { saverCompiler } from './runtimes.js';

export class Probe {
  private readonly tree: Tree;
  private readonly raw: RawFolder;
  private readonly program: string;
  private readonly label: string;
  private linkArgs: string[] = [];

  constructor(
    private readonly toolchain: Toolchain,
    private readonly profiling: LlvmProfiling | GcovProfiling,
    private readonly step: Pick<Step, 'target' | 'targetArgs'>,
    folder: string,
    private readonly toolchains: ToolchainRegistry,
    private readonly signal: AbortSignal,
  ) {
    this.tree = new Tree(folder, toolchain.env);
    this.raw = new RawFolder(makeFolder(path.join(folder, 'raw')));
    this.program = path.join(folder, step.target.os === 'windows' ? 'sample.exe' : 'sample');
    this.label = `${toolchainLabel(toolchain)} (${toolchain.path})`;
    fs.writeFileSync(path.join(folder, profiling.sample.file), profiling.sample.text);
  }

  async run(): Promise<Verdict> {
    const { toolchain, profiling, step, label } = this;
    if (profiling.kind === 'gcov' && parseInt(toolchain.version) < OLDEST_GCC) {
      return { unusable: `${toolchainLabel(toolchain)} is older than GCC ${OLDEST_GCC}` };
    }
    const obstacle = (await this.findWayToLink()) ?? (await this.runProgram());
    if (obstacle !== undefined) {
      return {
        unusable: `${toolchainLabel(toolchain)} makes no ${targetName(step.target)} program that runs here: ${obstacle.split('\n').at(-1) ?? ''}`,
      };
    }

    const runtime = await profiling.runtime(toolchain, step.targetArgs, this.tree.root);
    if (!runtime || !path.isAbsolute(runtime) || !isFile(runtime)) {
      throw new Failure(
        'runtime-missing',
        `${label} has no profile runtime${runtime ? ` at ${runtime}` : ''}.`,
        profiling.runtimeAdvice(toolchain, step.target),
      );
    }
    const guess: Proof = { kind: profiling.kind, format: 'unknown', runtime };
    const entries = await this.train(guess);
    return profiling.kind === 'gcov'
      ? this.proveGcc(guess, entries)
      : this.proveLlvm(guess, entries, profiling);
  }

  /** What went wrong with the first way, if none works. */
  private async findWayToLink(): Promise<string | undefined> {
    let obstacle: string | undefined;
    for (this.linkArgs of this.profiling.waysToLink?.(this.step) ?? [[]]) {
      const { failure } = await this.build([]);
      if (failure === undefined) return undefined;
      obstacle ??= failure;
    }
    return obstacle;
  }

  private async train(guess: Proof): Promise<Entry[]> {
    const { tree, raw } = this;
    const pass: Pass = { rawFolder: raw.path, settings: SETTINGS, formats: {}, runtimes: {} };
    const saver = saverCompiler(path.join(tree.root, 'saver'), this.toolchains);
    const built = await this.build(
      instrumentPhase({ pass, tree, prove: () => Promise.resolve(guess), saver }).layers,
    );
    const obstacle = built.failure ?? (await this.runProgram());
    if (obstacle !== undefined) throw this.failure('cannot build and run an instrumented program', obstacle);
    return built.entries;
  }

  private async proveGcc(guess: Proof, entries: Entry[]): Promise<Proof> {
    const profile = await this.collect(entries, undefined);
    const [unit] = profile.gcov;
    if (!unit) throw this.failure('made an instrumented program that wrote no counts');
    const proof = { ...guess, format: gcovFormat(unit.version) };
    // GCC reports nothing of the functions that it found counts for, but puts the hot ones in a section of their own.
    const hasHotSection = ({ job }: Outcome) =>
      /text[._$]hot/.test(fs.readFileSync(this.tree.locate(job.cwd, job.step.output), 'latin1'));
    if (await this.consumes(profile, proof, hasHotSection)) return proof;
    throw this.ignored();
  }

  private async proveLlvm(guess: Proof, entries: Entry[], profiling: LlvmProfiling): Promise<Proof> {
    const rawFile = listFolder(this.raw.path).find((name) => name.endsWith('.profraw'));
    const format = rawFile && rawFormatOf(path.join(this.raw.path, rawFile));
    if (!format) throw this.failure('made an instrumented program that wrote no counts');
    const major = parseInt(this.toolchain.llvmVersion ?? '');
    let ownMergerFailed = false;
    for (const merger of await mergerCandidates(this.toolchain, profiling)) {
      const profile = await this.collect(entries, merger).catch(() => undefined);
      this.signal.throwIfAborted();
      if (!profile || totalCounts(profile) === 0) continue;
      for (const spelling of profiling.useSpellings.keys()) {
        const proof = { ...guess, format, merger, spelling };
        if (await this.consumes(profile, proof, () => true)) return proof;
      }
      // A newer merger may read the raw file and then write a profile that this compiler cannot read.
      ownMergerFailed ||= !(
        Number(/LLVM version (\d+)/.exec((await ask([merger, 'merge', '--version'])).stdout)?.[1]) > major
      );
    }
    if (ownMergerFailed) throw this.ignored();
    throw new Failure(
      'merger-missing',
      `No llvm-profdata here fits ${this.label}, whose raw format is ${format}.`,
      mergerAdvice(this.toolchain),
    );
  }

  private async collect(entries: Entry[], merger: string | undefined): Promise<Profile> {
    const { raw, tree, signal } = this;
    const { profile } = await collectCounts(
      { raw, tree, settings: SETTINGS, merger, entries },
      { env: this.toolchain.env, signal },
    );
    return withUnits(profile, entries);
  }

  private async consumes(
    profile: Profile,
    proof: Proof,
    showsProfile: (outcome: Outcome) => boolean,
  ): Promise<boolean> {
    const { tree, signal } = this;
    const place = { env: this.toolchain.env, signal };
    const { layers } = optimizePhase({
      profile,
      tree,
      prove: () => Promise.resolve(proof),
      folder: path.join(tree.root, 'use'),
      place,
    });
    const { outcomes, failure } = await this.build(layers);
    return (
      failure === undefined &&
      outcomes.some((outcome) => Boolean(outcome.facts.usage?.used.length) && showsProfile(outcome))
    );
  }

  private async build(
    layers: readonly Layer[],
  ): Promise<{ entries: Entry[]; outcomes: Outcome[]; failure?: string }> {
    const { toolchain, tree } = this;
    const execute: RunJob = async (job) => {
      const { status, stdout, stderr } = await toolchain.ask(job.args, job.cwd);
      return {
        job,
        status,
        stderr: Buffer.from(stderr + (status === 0 ? '' : stdout)).toString('latin1'),
        seconds: 0,
        cpuSeconds: 0,
        facts: {},
      };
    };
    const args = [
      ...this.step.targetArgs,
      ...this.profiling.sample.args(path.basename(this.program)),
      ...this.linkArgs,
    ];
    const jobs = toolchain.family
      .plan({ args, cwd: tree.root, env: {}, toolchain })
      .map((step) => newJob(toolchain, step, tree.root));
    const outcomes: Outcome[] = [];
    const run = stackLayers(layers, execute);
    const { status, stderr } = await runSteps(jobs, async (job) => {
      const outcome = await run(job);
      outcomes.push(outcome);
      return outcome;
    });
    const failure =
      status === 0 ? outcomes.find(({ job }) => job.skip !== undefined)?.job.skip : tellingLines(stderr);
    return { entries: outcomes.map((outcome) => entryFor(outcome, tree)), outcomes, failure };
  }

  /** What went wrong, if anything did. */
  private async runProgram(): Promise<string | undefined> {
    const { toolchain, signal } = this;
    const env = { ...toolchain.env, LLVM_PROFILE_FILE: undefined, GCOV_PREFIX: undefined };
    const runner = await runnerFor(this.program, toolchain, this.step);
    if ('lacking' in runner) return runner.lacking;
    const { status, stderr } = await ask([...runner.words, this.program], {
      cwd: this.tree.root,
      env: { ...env, ...runner.env },
      signal,
    });
    return status === 0
      ? undefined
      : tellingLines(stderr).replaceAll(this.tree.root, '.') || `status ${status}`;
  }

  private failure(problem: string, detail?: string): Failure {
    return new Failure(
      'probe-failed',
      `${this.label} ${problem}.`,
      this.profiling.runtimeAdvice(this.toolchain, this.step.target),
      detail,
    );
  }

  private ignored(): Failure {
    const message = `${this.label} accepts the flag that applies a profile, but its code shows no sign of one.`;
    return new Failure(
      'profile-ignored',
      message,
      'If a wrapper script stands in for the compiler, make it pass every flag on.',
    );
  }
}

const SETTINGS = { valueProfiling: true, atomic: false };
