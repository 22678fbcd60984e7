// Builds in private copies of the project.
//
// Each open build has a slot: a fixed folder that is reset to the snapshot before the build runs there. All slots'
// paths have the same length, so two builds of the same code get the same binary layout, and a file can be moved from
// one copy to another by overwriting the path in it.
import path from 'node:path';
import { sum } from '../base/collections.js';
import { badUsage } from '../base/diagnostic.js';
import type { Aside } from '../base/turns.js';
import { listSome } from '../base/wording.js';
import { scratchFor, type Context } from '../context/context.js';
import type { Containment } from '../guard/containment.js';
import { scanningGuard } from '../guard/scanning-guard.js';
import { Ledger } from '../intercept/ledger.js';
import { recipeEnvironment } from '../recipe/recipe.js';
import { emptyFolder, isInside, remove } from '../system/files.js';
import { shellCommand } from '../system/host.js';
import { unsafeText, type ShellLine } from '../system/shell-line.js';
import type { Delivery } from '../workspace/delivery.js';
import {
  copySnapshot,
  discardCopies,
  discardSnapshot,
  takeSnapshot,
  type Snapshot,
} from '../workspace/snapshot.js';
import { removeAbandonedFiles, type State } from '../workspace/state.js';
import { TemporaryFolders } from '../workspace/temporary-folders.js';
import { Tree } from '../workspace/tree.js';
import { openBuild, runCommand } from './build.js';
import type { Build, Builder } from './builder.js';
import {
  confining,
  contain,
  copyEnvironment,
  noticingOutputs,
  outsideFailure,
  reproducing,
  straysOf,
} from './copy-isolation.js';
import { markHostTools, skippingFreestanding, skippingHostTools } from './cross-builds.js';
import { blamed } from './fault.js';
import { withOwnLibraries } from './own-libraries.js';
import { CompileCache } from './reuse/compile-cache.js';
import { ConfiguredTrees, isConfiguring } from './reuse/configured-trees.js';
import type { Reuse } from './reuse/reuse.js';
import { sparingFastPaths, sparingForOldGlibc, sparingShippedArchives } from './shipped-code.js';
import { planBuild, type BuildObservers, type BuildPlan, type BuildRequest } from './spec.js';
import { skippingUnused, unusedUnits, type SeenRun } from './unused-sources.js';

const SLOTS = { delivering: Array.from('abcdef'), inspecting: Array.from('wxyz') };

/** How the builds of a search save time. */
export interface BuildShortcuts {
  reuse?: Reuse;
  /** Added to those of each build. */
  observers?: BuildObservers;
  /** Wraps the making of each build, which is the only work that may overlap with another recipe's. */
  whileBuilding?: Aside;
}

/** What all the builds of one command share, whichever shortcuts they take. */
interface Copies {
  state: State;
  snapshot: Snapshot;
  cache: CompileCache;
  /** Undefined once a build has failed in a tree that another build configured. */
  configured: ConfiguredTrees | undefined;
  /** The `unitKey`s of the compiles that need no profile. */
  unused: ReadonlySet<string>;
  containment: Containment | undefined;
  command: ShellLine;
  slots: readonly string[];
  taken: Set<string>;
  /** The last delivery may load libraries from this tree, which therefore has to survive a run that fails. */
  deliveredTree: string;
  /** How many compiles the last run's baseline had, for the progress display. */
  expectedCompiles: number | undefined;
  baseline?: Build;
}

export class CopyBuilder implements Builder {
  private constructor(
    private readonly copies: Copies,
    private readonly shortcuts: BuildShortcuts = {},
  ) {}

  get cache(): CompileCache {
    return this.copies.cache;
  }

  /** A command without a `delivery` only inspects: it uses other slots than `run`, and removes its copies at the end. */
  static async open(context: Context, delivery?: Delivery, keepsLogs = false): Promise<CopyBuilder> {
    const { config, state, signal } = context;
    if (config.build === undefined)
      throw badUsage('There is no build command.', 'Pass --build, or set `build` in pgokit.toml.');
    context.defer(() => discardSnapshot(state, signal));
    const snapshot = await context.stage('copy', async () => {
      await removeAbandonedFiles(signal);
      return takeSnapshot(context, state, context.env, signal);
    });
    snapshot.diagnostics.forEach(context.report);
    const builder = new CopyBuilder({
      state,
      snapshot,
      cache: new CompileCache(context, snapshot),
      configured: new ConfiguredTrees(scratchFor(context), isConfiguring),
      unused: new Set(),
      containment: await contain(context, snapshot),
      command: config.build,
      slots: delivery ? SLOTS.delivering : SLOTS.inspecting,
      taken: new Set(),
      deliveredTree: String(delivery?.treeInUse()),
      expectedCompiles: Ledger.read(context.ledgerFile('baseline.jsonl')).compiles().length || undefined,
    });
    if (!keepsLogs) [context.logFile(''), context.ledgerFile('')].forEach(remove);
    if (!delivery) context.defer(() => builder.discardAllBut([], signal));
    return builder;
  }

  /** A builder that uses the same copies. */
  withShortcuts(shortcuts: BuildShortcuts): CopyBuilder {
    return new CopyBuilder(this.copies, shortcuts);
  }

  build(context: Context, request: BuildRequest, observers?: BuildObservers): Promise<Build> {
    const make = async () => {
      const [plan, { configured }] = [
        planBuild(request, { ...this.shortcuts.observers, ...observers }),
        this.copies,
      ];
      const reusedBefore = configured?.reused;
      try {
        return await this.make(context, plan);
      } catch (cause) {
        if (configured?.reused === reusedBefore || context.signal.aborted) throw cause;
        // Nothing is blamed or cured for what the shared files may have caused.
        this.copies.configured = undefined;
        return this.make(context, plan);
      }
    };
    return this.shortcuts.whileBuilding?.(make) ?? make();
  }

  /** From now on, builds give no profile to the files that are in no delivered binary, and that none of these `runs` ran. */
  spareUnused(baseline: Build, runs: readonly SeenRun[]): void {
    this.copies.unused = unusedUnits(baseline, runs);
  }

  /** How many more builds can be open. */
  room(): number {
    return this.freeSlots().length;
  }

  /** Whether several builds can run at once. Builds that install would replace each other's programs. */
  canOverlap(): boolean {
    return this.copies.containment?.hasInstalled() === false;
  }

  /** Called on the baseline, so that no file outside the copy is ever instrumented. */
  refuseStrays(build: Build): void {
    const strays = straysOf(build, this.copies.state);
    if (strays.length > 0) throw outsideFailure(strays);
  }

  async discardAllBut(kept: readonly Build[], signal: AbortSignal): Promise<void> {
    const folders = this.copies.slots.map((slot) => this.folder(slot));
    const isKept = (folder: string) => kept.some(({ root }) => isInside(folder, root));
    await this.copies.containment?.inspect();
    await discardCopies(
      folders.filter((folder) => !isKept(folder)),
      signal,
    );
  }

  private folder(slot: string): string {
    return this.copies.state.privateFolder(slot);
  }

  private freeSlots(): string[] {
    const { slots, taken, deliveredTree } = this.copies;
    return slots.filter((slot) => !taken.has(slot) && !isInside(this.folder(slot), deliveredTree));
  }

  private async make(context: Context, plan: BuildPlan): Promise<Build> {
    const { copies } = this;
    const { spec } = plan;
    const [slot] = this.freeSlots();
    if (slot === undefined) throw new Error('too many builds are open');
    copies.taken.add(slot);
    const folder = this.folder(slot);
    const started = performance.now();
    let build: Build | undefined;
    try {
      build = await context.stage(`${spec.name} build`, async () => {
        await copies.containment?.inspect();
        await copySnapshot(copies.snapshot, folder, context.signal);
        emptyFolder(copies.state.privateFolder('profiles', slot));
        build = await this.open(context, plan, slot);
        await this.run(context, build, folder);
        const seconds = (performance.now() - started) / 1000;
        await copies.containment?.inspect();
        // Budgets are multiples of the baseline's time, which must not depend on what was cached.
        const steps = spec.purpose === 'baseline' ? build.ledger.all() : [];
        return { ...build, seconds: seconds + sum(steps, ({ reuse }) => reuse?.saved?.wallShare ?? 0) };
      });
      build = withOwnLibraries(build);
    } catch (cause) {
      build?.close();
      copies.taken.delete(slot);
      throw blamed(cause, plan);
    }
    if (spec.purpose === 'baseline') {
      this.refuseStrays(build);
      markHostTools(build, context.config);
      copies.baseline = build;
    }
    // Only the inventory tells a server from its client. It needs markHostTools, as build tools are not delivered.
    const { train, bench } = context.config;
    if ([...train, ...bench].some(({ serve }) => serve !== undefined)) await build.inventory.list();
    return build;
  }

  private async run(context: Context, build: Build, folder: string): Promise<void> {
    const { clean } = context.config;
    const { command, baseline } = this.copies;
    if (clean !== undefined)
      await runCommand(context, build, { argv: shellCommand(clean), text: clean, role: 'clean' });
    const fix = baseline ? ADDED_FLAGS_ADVICE : this.baselineAdvice();
    let parts = 0;
    const runPart = (line: ShellLine | string, role: 'configure' | 'build') =>
      runCommand(context, build, {
        argv: shellCommand(line),
        text: command,
        role,
        fix,
        continues: parts++ > 0,
      });
    const rest = await (this.shortcuts.reuse?.trees ?? this.copies.configured)?.prepare(
      build,
      folder,
      unsafeText(command),
      await recipeEnvironment(context, build.spec.recipe),
      (line) => runPart(line, 'configure'),
    );
    await runPart(rest ?? command, 'build');
  }

  private async open(context: Context, plan: BuildPlan, slot: string): Promise<Build> {
    const { baseline, snapshot, state, containment, taken, expectedCompiles, cache } = this.copies;
    const folder = this.folder(slot);
    const tree = new Tree(
      path.join(folder, snapshot.rootName),
      context.env,
      containment?.redirection,
      new TemporaryFolders(context.env),
      snapshot.workspace &&
        path.join(folder, snapshot.rootName, path.relative(context.root, snapshot.workspace.folder)),
    );
    const backups = state.privateFolder('backups', slot);
    if (!containment) context.defer(() => remove(backups));
    const env = copyEnvironment(context, tree, folder, snapshot);
    const build = await openBuild(context, plan, {
      ...{ tree, slot, env, ledger: new Ledger() },
      reuse: this.shortcuts.reuse?.layers(plan, (trial) =>
        cache.layer({ tree, folder, isTrial: true }, trial),
      ),
      cache: cache.layer({ tree, folder, isTrial: plan.spec.isTrial ?? false }),
      snapshot,
      toolFolder: folder,
      profileFolder: state.privateFolder('profiles', slot),
      guard: containment?.guard(tree.root) ?? scanningGuard(tree.root, context.root, backups),
      outer: [
        ...(containment ? [noticingOutputs(tree, containment.built)] : []),
        confining(tree, folder, context.root, baseline),
        reproducing(
          { from: tree.root, to: context.root },
          env.SOURCE_DATE_EPOCH ? Number(env.SOURCE_DATE_EPOCH) || 0 : undefined,
        ),
        ...(baseline ? [skippingHostTools(baseline), skippingFreestanding(baseline, tree)] : []),
        skippingUnused(this.copies.unused, tree),
        ...(baseline && plan.spec.recipe.lto ? [sparingShippedArchives(baseline, tree, context.report)] : []),
        ...(baseline && plan.spec.recipe.fast_paths ? [sparingFastPaths(baseline, tree)] : []),
        ...(baseline && plan.profile ? [sparingForOldGlibc(baseline, tree)] : []),
      ],
      earlier: baseline?.ledger.compiles() ?? expectedCompiles,
      onClose: () => taken.delete(slot),
    });
    // A killed training may have left counts.
    build.instrumentation?.raw.clear();
    if (plan.spec.purpose === 'instrumented' && !containment)
      context.defer(() => straysOf(build, state).forEach(remove));
    return build;
  }

  private baselineAdvice(): string {
    const { leftOut } = this.copies.snapshot;
    const lacking =
      leftOut.length > 0
        ? ` The copy lacks ${listSome(leftOut)}, so the command has to configure as well as build.`
        : '';
    return `The command has to work in a fresh copy of the project.${lacking} If it uses files above the project's folder, set \`root\`.`;
  }
}

const ADDED_FLAGS_ADVICE =
  'The baseline built, so look at the flags that `pgokit explain FILE` shows as added. An [[override]] with `pgo = false` builds a file without them.';
