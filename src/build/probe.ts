// The probe proves that a compiler can instrument, train and optimize, before a long build depends on it.
//
// It takes a three-line program through the whole cycle, with the same layers as a real build. That finds the profile
// runtime, a tool that can merge the counts, and a spelling of the flag that really applies a profile.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../base/diagnostic.js';
import { applying } from '../formats/application.js';
import type { CompilerFormat, ProfileGroup, ProbeProgram } from '../formats/format.js';
import { formatOf } from '../formats/formats.js';
import { Instrumentation } from '../formats/instrumentation.js';
import { PROFILE_LOCATIONS } from '../formats/marks.js';
import type { ProbeOutcome, ProbeResult } from '../formats/profilable.js';
import { RawFolder } from '../formats/raw-folder.js';
import { Savers } from '../formats/runtime/savers.js';
import { entryFor } from '../intercept/recording.js';
import { unitsOf } from '../profile/units.js';
import { Store } from '../store/store.js';
import { isFile, makeFolder, walk } from '../system/files.js';
import { errorExcerpt } from '../system/logs.js';
import { runAndCapture } from '../system/processes.js';
import {
  isCompile,
  toolchainLabel,
  type Profiling,
  type Step,
  type Toolchain,
} from '../toolchains/family.js';
import { newJob, runSteps, stackLayers, withFlags, type Layer, type Outcome } from '../toolchains/job.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { canTrainElsewhere, emulatorCommandFor } from '../toolchains/emulators.js';
import { targetName } from '../toolchains/target.js';
import { Tree } from '../workspace/tree.js';

const GROUP: ProfileGroup = { suffix: '', settings: { valueProfiling: true, atomic: false }, rawFormats: {} };

export class Probe {
  private readonly tree: Tree;
  private readonly program: string;
  private readonly label: string;
  private linkArgs: string[] = [];

  constructor(
    private readonly toolchain: Toolchain,
    private readonly profiling: Profiling,
    private readonly step: Pick<Step, 'target' | 'targetArgs'>,
    folder: string,
    private readonly toolchains: ToolchainRegistry,
    private readonly signal: AbortSignal,
  ) {
    this.tree = new Tree(folder, toolchain.env);
    this.program = path.join(folder, step.target.os === 'windows' ? 'sample.exe' : 'sample');
    this.label = `${toolchainLabel(toolchain)} (${toolchain.path})`;
    fs.writeFileSync(path.join(folder, profiling.probeProgram.file), profiling.probeProgram.text);
  }

  /** For a cross compiler, `probeNatively` probes the same compiler for this machine. */
  async run(probeNatively: () => Promise<ProbeResult | undefined>): Promise<ProbeOutcome> {
    const { toolchain, profiling, step, label } = this;
    const format = formatOf(profiling.format);
    const unusable = format.rulesOut?.(toolchain);
    if (unusable !== undefined) return { unusable };
    const unlinked = await this.findWayToLink();
    const obstacle = (unlinked ?? (await this.runProgram()))?.split('\n').at(-1);
    const probeUnrun =
      unlinked === undefined && canTrainElsewhere(step.target) && format.probeUnrun?.bind(format);
    if (obstacle !== undefined && !probeUnrun)
      return {
        unusable: `${toolchainLabel(toolchain)} makes no ${targetName(step.target)} program that runs here: ${obstacle}`,
      };

    const runtime = await profiling.runtime(toolchain, step.targetArgs, this.tree.root);
    if (!runtime || !path.isAbsolute(runtime) || !isFile(runtime)) {
      const message = `${label} has no profile runtime${runtime ? ` at ${runtime}` : ''}.`;
      throw new Failure('runtime-missing', message, profiling.runtimeAdvice(toolchain, step.target));
    }
    const probeProgram = await this.train(format, runtime, obstacle === undefined);
    if (obstacle !== undefined && probeUnrun) {
      return {
        ...(await probeUnrun(
          { ...probeProgram, filesWith: (flags) => this.filesWith(flags) },
          step.targetArgs.length > 0 ? await probeNatively() : undefined,
        )),
        unrun: obstacle,
      };
    }
    const probed = await format.probe(probeProgram);
    if (probed === 'no-counts') throw this.failure('made an instrumented program that wrote no counts');
    if (probed !== 'ignored') return probed;
    const message = `${label} accepts the flag that applies a profile, but its code shows no sign of one.`;
    throw new Failure(
      'profile-ignored',
      message,
      'If a wrapper script stands in for the compiler, make it pass every flag on.',
    );
  }

  /** Finds only what applying a profile needs, with no runtime and no link. Undefined if the format has no way to. */
  async forApplying(): Promise<ProbeResult | undefined> {
    const { toolchain } = this;
    const format = formatOf(this.profiling.format);
    if (format.rulesOut?.(toolchain) !== undefined) return undefined;
    return format.probeUnrun?.(
      { toolchain, runtime: '', filesWith: (flags) => this.filesWith(flags) },
      undefined,
    );
  }

  private async filesWith(flags: readonly string[]): Promise<string[]> {
    await this.build([(job, next) => next(withFlags(job, flags, 'for the probe'))]);
    return [...walk(this.tree.root)];
  }

  /** Sets `linkArgs` to the first that work. If none do, returns the error of the first attempt. */
  private async findWayToLink(): Promise<string | undefined> {
    let obstacle: string | undefined;
    for (this.linkArgs of this.profiling.waysToLink?.(this.step) ?? [[]]) {
      const { failure } = await this.build([]);
      if (failure === undefined) return undefined;
      obstacle ??= failure;
    }
    return obstacle;
  }

  private async train({ name }: CompilerFormat, runtime: string, canRun: boolean): Promise<ProbeProgram> {
    const { tree, toolchain, signal } = this;
    const inside = (folder: string) => makeFolder(path.join(tree.root, folder));
    const assuming = (probed: ProbeResult) => ({
      tree,
      place: { env: toolchain.env, signal },
      probeCompiler: () => Promise.resolve(probed),
    });
    const raw = new RawFolder(inside('raw'));
    const instrumentation = new Instrumentation(
      { ...assuming({ rawFormat: `${name}-unknown`, runtime }), group: GROUP, raw },
      new Savers(new Store(inside('saver')), raw.path, this.toolchains),
    );
    const built = await this.build(instrumentation.stack.layers);
    const entries = built.outcomes.map((outcome) => entryFor(outcome, tree));
    const obstacle = built.failure ?? (canRun ? await this.runProgram() : undefined);
    if (obstacle !== undefined) throw this.failure('cannot build and run an instrumented program', obstacle);
    return {
      ...{ toolchain, runtime, raw, signal },
      collect: async (probed) => {
        const trained = await instrumentation.collect(entries, () => undefined, { [name]: probed });
        return { ...trained, units: unitsOf(trained, entries.filter(isCompile)) };
      },
      apply: async (profile, probed) => {
        const { outcomes, failure } = await this.build(
          applying({ ...assuming(probed), profile, folder: inside('use') }).layers,
        );
        return failure === undefined ? outcomes.filter(({ facts }) => facts.usage?.used.length) : [];
      },
    };
  }

  private async build(layers: readonly Layer[]): Promise<{ outcomes: Outcome[]; failure?: string }> {
    const { toolchain, tree } = this;
    const run = stackLayers(layers, async (job) => {
      const place = {
        cwd: job.cwd,
        env: { ...toolchain.env, ...job.variables, PWD: job.cwd },
        signal: this.signal,
      };
      const { status, stdout, stderr } = await (job.program === undefined
        ? toolchain.ask(job.args, job.cwd)
        : runAndCapture([...(job.launcher ?? []), job.program, ...job.args], place));
      const output = Buffer.from(stderr + (status === 0 ? '' : stdout)).toString('latin1');
      return { job, status, stderr: output, seconds: 0, cpuSeconds: 0, facts: {} };
    });
    const args = [
      ...this.step.targetArgs,
      ...this.profiling.probeProgram.args(path.basename(this.program)),
      ...this.linkArgs,
    ];
    const call = { args, cwd: tree.root, env: {}, toolchain };
    const build = { buildId: 'probe', environment: () => Promise.resolve(toolchain.env) };
    const steps = (await toolchain.family.driver?.plan(call, build))?.steps ?? toolchain.family.plan(call);
    const jobs = steps.map((step) => newJob(toolchain, step, tree.root));
    const outcomes: Outcome[] = [];
    const { status, stderr } = await runSteps(jobs, async (job) => {
      const outcome = await run(job);
      outcomes.push(outcome);
      return outcome;
    });
    // The probe program has none of the project's macros, so its errors can be shared whole.
    return {
      outcomes,
      failure:
        status === 0 ? outcomes.find(({ job }) => job.skip)?.job.skip?.reason : errorExcerpt(stderr).local,
    };
  }

  /** Returns the error, if the program fails or cannot run here. */
  private async runProgram(): Promise<string | undefined> {
    const { toolchain, signal, tree } = this;
    const emulator = await emulatorCommandFor(this.program, toolchain, this.step);
    if ('lacking' in emulator) return emulator.lacking;
    const env = { ...toolchain.env, ...PROFILE_LOCATIONS, ...emulator.env };
    const { status, stderr } = await runAndCapture([...emulator.words, this.program], {
      cwd: tree.root,
      env,
      signal,
    });
    return status === 0
      ? undefined
      : errorExcerpt(stderr).local.replaceAll(tree.root, '.') || `status ${status}`;
  }

  private failure(problem: string, detail?: string): Failure {
    return new Failure(
      'probe-failed',
      `${this.label} ${problem}.`,
      this.profiling.runtimeAdvice(this.toolchain, this.step.target),
      detail,
    );
  }
}
