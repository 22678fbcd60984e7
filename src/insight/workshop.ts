// The private builds of a command that only looks. They stay clear of all that `run` keeps.
import { UsageFailure } from '../base/diagnostic.js';
import type { Phase } from '../intercept/interception.js';
import type { Entry } from '../intercept/ledger.js';
import type { Pass } from '../phases/instrument.js';
import { lastingCompiles, requireCompiles, type Build } from '../pipeline/build.js';
import { Copies } from '../pipeline/copies.js';
import { Training, trainingItems } from '../pipeline/counting.js';
import { markHostTools } from '../pipeline/cross-builds.js';
import { inRichestMode } from '../pipeline/fitting.js';
import { baselinePhase, instrumenting, optimizing, sparingAsLearned } from '../pipeline/layers.js';
import { planPasses } from '../pipeline/passes.js';
import { ROUTING_ADVICE } from '../pipeline/provenance.js';
import { asTheRecipeCompiles, refine } from '../pipeline/refining.js';
import type { Session } from '../pipeline/session.js';
import { matchProfile } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import { emptyFolder, remove } from '../system/files.js';
import { RawFolder } from '../training/raw-folder.js';
import type { Tree } from '../workspace/tree.js';

/** Adds a command's own layers to a phase. */
export type Watch = (phase: Phase, tree: Tree) => Phase;

const SLOTS = { baseline: 'x', profiled: 'y' };
const SCRATCH = 'insight';
const asItIs: Watch = (phase) => phase;

export const passSuffix = (passes: readonly Pass[], index: number): string =>
  passes.length > 1 ? `-${index + 1}` : '';

export function requireTraining(session: Session, otherwise = ''): void {
  if (session.config.build === undefined || trainingItems(session).length > 0) return;
  const fix = `Pass --train${otherwise}, or add a [[train]] to pgokit.toml.`;
  throw new UsageFailure('bad-usage', 'There is nothing to train on.', fix);
}

export class Workshop {
  private expected: number | undefined;
  /** The baseline's, as the profiled builds will make them. */
  compiles: Entry[] = [];

  private constructor(
    private readonly session: Session,
    readonly copies: Copies,
  ) {}

  static async open(session: Session): Promise<Workshop> {
    const { state } = session;
    const copies = await Copies.take(session, session.result.command);
    const folders = [...Object.values(SLOTS), SCRATCH].map((name) => state.privateFolder(name));
    session.defer(() => [...folders, copies.snapshot.folder].forEach(remove));
    return new Workshop(session, copies);
  }

  /** An empty folder that lasts as long as the command. */
  scratch(name: string): string {
    return emptyFolder(this.session.state.privateFolder(SCRATCH, name));
  }

  async baseline(watch = asItIs): Promise<Build> {
    const build = await this.build('baseline', SLOTS.baseline, (tree) =>
      watch(baselinePhase(this.session), tree),
    );
    this.copies.refuseStrays(build);
    markHostTools(build, this.session.config);
    requireCompiles(build, `${ROUTING_ADVICE} If the build found nothing to do, set \`clean\`.`);
    this.expected = build.ledger.compiles().length;
    this.compiles = await asTheRecipeCompiles(this.session, lastingCompiles(build));
    return build;
  }

  /** Takes the place of the last instrumented or optimized build. */
  instrumented(baseline: Build, pass: Pass, suffix: string, watch = asItIs): Promise<Build> {
    new RawFolder(pass.rawFolder).clear();
    return this.profiled(baseline, `instrumented${suffix}`, (tree) =>
      watch(instrumenting(this.session, tree, pass), tree),
    );
  }

  /** The profile that `run` would make. It is saved nowhere. */
  async train(baseline: Build): Promise<Profile> {
    const { session } = this;
    const first = await inRichestMode(session, baseline, this.copies.snapshot, async (mode, fit) => {
      const passes = planPasses(session, baseline, mode, this.compiles);
      const training = new Training(session, trainingItems(session));
      for (const [index, pass] of passes.entries()) {
        const suffix = passSuffix(passes, index);
        const { build } = await fit(`instrumented${suffix}`, async () => ({
          build: await this.instrumented(baseline, pass, suffix),
        }));
        await session.stage(`training${suffix}`, () =>
          training.runPass(build, pass, index === passes.length - 1),
        );
        build.close();
      }
      return training.result();
    });
    return refine(session, first, (name, phase) => this.profiled(baseline, name, phase));
  }

  async optimized(baseline: Build, profile: Profile, watch: Watch): Promise<{ build: Build; match: number }> {
    const build = await this.profiled(baseline, 'optimized', (tree) =>
      watch(optimizing(this.session, tree, profile, this.scratch('use')).phase, tree),
    );
    return { build, match: matchProfile(profile, lastingCompiles(build)).match };
  }

  private profiled(baseline: Build, name: string, phase: (tree: Tree) => Phase): Promise<Build> {
    return this.build(name, SLOTS.profiled, (tree) => sparingAsLearned(baseline, tree, phase(tree)));
  }

  private build(name: string, slot: string, phase: (tree: Tree) => Phase): Promise<Build> {
    const { session, copies, expected } = this;
    return session.stage(`${name} build`, () => copies.build({ name, slot, phase, expected }));
  }
}
