// The builds of one run, each in its private copy, and each skipped by `--resume` if it may be.
import path from 'node:path';
import type { Phase } from '../intercept/interception.js';
import { Ledger } from '../intercept/ledger.js';
import type { Pass } from '../phases/instrument.js';
import type { Profile } from '../profile/profile.js';
import { loadProfile, saveProfile } from '../profile/saved.js';
import { isInside, remove } from '../system/files.js';
import { RawFolder } from '../training/raw-folder.js';
import type { Delivery } from '../workspace/delivery.js';
import { cameWithSnapshot } from '../workspace/snapshot.js';
import type { StageInputs } from '../workspace/stages.js';
import type { Tree } from '../workspace/tree.js';
import { reportSkipped } from './accounting.js';
import { builtBinaries, findArtifacts } from './artifacts.js';
import { lastingCompiles, requireCompiles, type Build } from './build.js';
import { Copies, type CopyPlan } from './copies.js';
import { Training, trainingItems } from './counting.js';
import { markHostTools } from './cross-builds.js';
import { inRichestMode } from './fitting.js';
import {
  baselinePhase,
  freshUseFolder,
  instrumenting,
  optimizing,
  sparingAsLearned,
  type ProfileUse,
} from './layers.js';
import { planPasses } from './passes.js';
import { describeUnseen, ROUTING_ADVICE, unseenInputs, unseenPrograms } from './provenance.js';
import { asTheRecipeCompiles, refine } from './refining.js';
import { compilerStamps, Resumption } from './resume.js';
import type { Session } from './session.js';
import { observeBaseline, type Observation } from './verify.js';

/** One each for the baseline, the profiled builds and the last delivery, and one for a challenger in `tune`. */
const SLOTS = ['a', 'b', 'c', 'd'];

export class RunBuilds {
  private readonly resumption: Resumption;
  private readonly inputs: StageInputs;

  private constructor(
    private readonly session: Session,
    readonly copies: Copies,
    /** The baseline has a folder to itself, and all profiled builds share another. */
    readonly slots: { baseline: string; profiled: string; spare: string },
    resume: boolean,
    private expected?: number,
  ) {
    this.resumption = new Resumption(session, resume);
    this.inputs = this.resumption.buildInputs(copies.snapshot.digest);
  }

  static async start(session: Session, delivery: Delivery, resume: boolean): Promise<RunBuilds> {
    const copies = await Copies.take(session);
    // The last delivery may load libraries from its tree, which has to survive a run that fails.
    const inUse = String(delivery.treeInUse());
    const [baseline = '', profiled = '', spare = ''] = SLOTS.filter(
      (slot) => !isInside(copies.folder(slot), inUse),
    );
    const expected = Ledger.read(copies.ledgerFile('baseline')).compiles().length || undefined;
    if (!resume)
      for (const name of [['logs'], ['damaged'], ['ledgers', 'copies']])
        remove(session.state.subfolder(...name));
    return new RunBuilds(session, copies, { baseline, profiled, spare }, resume, expected);
  }

  /** For a session with another recipe. */
  trial(session: Session, slot: string): RunBuilds {
    return new RunBuilds(
      session,
      this.copies.forSession(session, 'trial'),
      { ...this.slots, profiled: slot },
      false,
      this.expected,
    );
  }

  async buildBaseline(): Promise<Build> {
    const { session, copies } = this;
    const earlier = () => Ledger.read(copies.ledgerFile('baseline')).compiles();
    const plan = {
      name: 'baseline',
      slot: this.slots.baseline,
      phase: () => baselinePhase(session),
      expected: this.expected,
    };
    const baseline = await this.resumableBuild(plan, () => ({
      ...this.inputs,
      'a compiler': compilerStamps(earlier()),
    }));
    copies.refuseStrays(baseline);
    markHostTools(baseline, session.config);
    this.expected = baseline.ledger.compiles().length;
    this.inputs['a compiler'] = compilerStamps(baseline.ledger.compiles());
    return baseline;
  }

  async observeBaseline(baseline: Build): Promise<Observation[]> {
    const { session, copies } = this;
    const { config, report } = session;
    const observations = await this.resumption.stage<Observation[]>({
      name: 'baseline workloads',
      place: 'observations',
      inputs: () => ({ ...this.inputs, 'the workloads': [config.train, config.bench] }),
      make: () => observeBaseline(session, baseline),
      save: (product) => product,
      restore: (saved) => Promise.resolve(saved as Observation[]),
    });
    copies.refuseStrays(baseline);
    describeUnseen(
      unseenInputs(baseline, (file) =>
        cameWithSnapshot(copies.snapshot, baseline.root, baseline.tree.name(file)),
      ),
    ).forEach(report);
    requireCompiles(baseline, `${ROUTING_ADVICE} If the build found nothing to do, set \`clean\`.`);
    reportSkipped(session, lastingCompiles(baseline));
    // A misspelled artifact should not cost two more builds. One that `test` makes is not there yet.
    if (config.test === undefined) findArtifacts(baseline, copies.snapshot, config.artifacts);
    return observations;
  }

  /** Every training that the recipe calls for, less those whose counts `known` has. */
  train(baseline: Build, known?: Profile): Promise<Profile> {
    const { session, resumption } = this;
    const kept = session.state.privateFolder('trained');
    const buildAnother = (name: string, phase: (tree: Tree) => Phase) =>
      this.buildProfiled(baseline, name, phase);
    return resumption.product<Profile>({
      name: 'training',
      place: 'trained',
      inputs: () => ({ ...this.inputs, 'the training workloads': trainingItems(session) }),
      restore: () => Promise.resolve(loadProfile(kept)),
      save: (product) => saveProfile(product, kept),
      make: async (reason) =>
        refine(session, known ?? (await this.trainFirst(baseline, reason)), buildAnother),
    });
  }

  private async trainFirst(baseline: Build, reason: string | undefined): Promise<Profile> {
    const { session } = this;
    const compiles = await asTheRecipeCompiles(session, lastingCompiles(baseline));
    return inRichestMode(session, baseline, this.copies.snapshot, async (mode, fit) => {
      const passes = planPasses(session, baseline, mode, compiles);
      const training = new Training(session, trainingItems(session));
      for (const [index, planned] of passes.entries()) {
        const suffix = passes.length > 1 ? `-${index + 1}` : '';
        const name = `instrumented${suffix}`;
        const { build, pass } = await fit(name, () => this.buildInstrumented(baseline, planned, name));
        await session.stage(
          `training${suffix}`,
          () => training.runPass(build, pass, index === passes.length - 1),
          reason,
        );
        build.close();
      }
      return training.result();
    });
  }

  private async buildInstrumented(
    baseline: Build,
    pass: Pass,
    name: string,
  ): Promise<{ build: Build; pass: Pass }> {
    const { session, copies } = this;
    const phase = (tree: Tree) => sparingAsLearned(baseline, tree, instrumenting(session, tree, pass));
    const plan = { name, slot: this.slots.profiled, phase, expected: this.expected };
    new RawFolder(pass.rawFolder).clear();
    // A build that is itself the training has to run for its counts.
    const inputs = {
      ...this.inputs,
      'the instrumentation': structuredClone(pass),
      ...(session.config.train_on_build && { 'the time': Date.now() }),
    };
    const build = await this.resumableBuild(plan, () => inputs, pass);
    unseenPrograms(build, builtBinaries(build, copies.snapshot), path.basename(pass.rawFolder)).forEach(
      session.report,
    );
    reportSkipped(session, lastingCompiles(build));
    return { build, pass };
  }

  async buildOptimized(baseline: Build, profile: Profile): Promise<{ optimized: Build; use: ProfileUse }> {
    const { session, copies, slots } = this;
    const use = optimizing(
      session,
      copies.tree(slots.profiled),
      profile,
      freshUseFolder(session, slots.profiled),
    );
    return { optimized: await this.buildProfiled(baseline, 'optimized', () => use.phase), use };
  }

  private buildProfiled(baseline: Build, name: string, inner: (tree: Tree) => Phase): Promise<Build> {
    const slot = this.slots.profiled;
    const phase = (tree: Tree) => sparingAsLearned(baseline, tree, inner(tree));
    return this.resumption.redo(`${name} build`, slot, () =>
      this.copies.build({ name, slot, phase, expected: this.expected }),
    );
  }

  /** `learned` is filled in by the build, or from the record of it. */
  private resumableBuild(plan: CopyPlan, inputs: () => StageInputs, learned: object = {}): Promise<Build> {
    return this.resumption.stage({
      name: `${plan.name} build`,
      place: plan.slot,
      inputs,
      make: () => this.copies.build(plan),
      save: () => learned,
      restore: (saved) => {
        Object.assign(learned, saved);
        return this.copies.reopen(plan);
      },
    });
  }

  /** The baseline stays too, for `--resume`. */
  discardAllBut(winner: Build): void {
    remove(this.copies.snapshot.folder);
    for (const slot of SLOTS) {
      if (slot === this.slots.baseline || isInside(this.copies.folder(slot), winner.root)) continue;
      this.resumption.forget(slot);
      remove(this.copies.folder(slot));
    }
  }
}
