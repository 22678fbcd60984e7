// The builds of one run, each in its private copy, and each skipped by `--resume` if it may be.
import path from 'node:path';
import { Ledger } from '../intercept/ledger.js';
import type { Pass } from '../phases/instrument.js';
import type { Profile } from '../profile/profile.js';
import { loadProfile, saveProfile } from '../profile/saved.js';
import { isInside, remove } from '../system/files.js';
import { RawFolder } from '../training/raw-folder.js';
import { Delivery } from '../workspace/delivery.js';
import { cameWithSnapshot } from '../workspace/snapshot.js';
import type { StageInputs } from '../workspace/stages.js';
import type { Tree } from '../workspace/tree.js';
import { reportSkipped } from './accounting.js';
import { builtBinaries, findArtifacts } from './artifacts.js';
import { lastingCompiles, requireCompiles, type Build } from './build.js';
import { Copies, type CopyPlan } from './copies.js';
import { Training, trainingItems } from './counting.js';
import { inRichestMode } from './fitting.js';
import {
  baselinePhase,
  freshUseFolder,
  instrumenting,
  optimizing,
  withOuterLayers,
  type ProfileUse,
} from './layers.js';
import { planPasses, sparingFreestanding } from './passes.js';
import { describeUnseen, ROUTING_ADVICE, unseenInputs, unseenPrograms } from './provenance.js';
import { compilerStamps, Resumption } from './resume.js';
import { type Session } from './session.js';
import { observeBaseline, type Observation } from './verify.js';

const SLOTS = ['a', 'b', 'c'];

export class RunBuilds {
  private readonly resumption: Resumption;
  /** The baseline has a folder to itself, and all profiled builds share another. */
  private readonly slots: { baseline: string; profiled: string };
  private readonly inputs: StageInputs;
  private expected: number | undefined;

  constructor(
    private readonly session: Session,
    readonly copies: Copies,
    delivery: Delivery,
    resume: boolean,
  ) {
    this.resumption = new Resumption(session, resume);
    // The last delivery may load libraries from its tree, which has to survive a run that fails.
    const inUse = String(delivery.treeInUse());
    const [baseline = '', profiled = ''] = SLOTS.filter((slot) => !isInside(copies.folder(slot), inUse));
    this.slots = { baseline, profiled };
    this.inputs = this.resumption.buildInputs(copies.snapshot.digest);
    if (!resume) for (const name of ['logs', 'damaged']) remove(session.state.subfolder(name));
  }

  async buildBaseline(): Promise<Build> {
    const { session, copies } = this;
    const earlier = () => Ledger.read(copies.ledgerFile('baseline')).compiles();
    const plan = {
      name: 'baseline',
      slot: this.slots.baseline,
      phase: () => baselinePhase(session),
      expected: earlier().length || undefined,
    };
    const baseline = await this.resumableBuild(plan, () => ({
      ...this.inputs,
      'a compiler': compilerStamps(earlier()),
    }));
    copies.refuseStrays(baseline);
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

  async train(baseline: Build): Promise<Profile> {
    const { session, resumption } = this;
    const items = trainingItems(session);
    const kept = session.state.privateFolder('trained');
    const inputs = () => ({ ...this.inputs, 'the training workloads': items });
    const profile = await resumption.product<Profile>({
      name: 'training',
      place: 'trained',
      inputs,
      restore: () => Promise.resolve(loadProfile(kept)),
      save: (product) => saveProfile(product, kept),
      make: (reason) =>
        inRichestMode(session, baseline, this.copies.snapshot, async (mode, fit) => {
          const passes = planPasses(session, baseline, mode);
          const training = new Training(session, items);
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
        }),
    });
    saveProfile(profile, session.state.subfolder('profile'));
    return profile;
  }

  private async buildInstrumented(
    baseline: Build,
    pass: Pass,
    name: string,
  ): Promise<{ build: Build; pass: Pass }> {
    const { session, copies } = this;
    const phase = (tree: Tree) =>
      withOuterLayers([sparingFreestanding(baseline, tree)], instrumenting(session, tree, pass));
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
    const { session, copies } = this;
    const slot = this.slots.profiled;
    const tree = copies.tree(slot);
    const use = optimizing(session, tree, profile, freshUseFolder(session));
    const phase = () => withOuterLayers([sparingFreestanding(baseline, tree)], use.phase);
    const optimized = await this.resumption.redo('optimized build', slot, () =>
      copies.build({ name: 'optimized', slot, phase, expected: this.expected }),
    );
    return { optimized, use };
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
