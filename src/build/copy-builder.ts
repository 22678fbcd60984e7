// Builds in private copies of the project.
import path from 'node:path';
import { UsageFailure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { listSome } from '../base/wording.js';
import type { Containment } from '../guard/containment.js';
import type { Learned } from '../formats/instrumentation.js';
import { Ledger } from '../intercept/ledger.js';
import { emptyFolder, isInside, remove } from '../system/files.js';
import { shellCommand } from '../system/host.js';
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
import { buildName, type Build, type Builder, type BuildSpec } from './builder.js';
import type { Context } from '../context/context.js';
import {
  confining,
  contain,
  copyEnvironment,
  noticingOutputs,
  outsideFailure,
  reproducing,
  straysOf,
} from './copy-isolation.js';
import { markHostTools, sparingHostTools } from './cross-builds.js';
import { blamed } from './fault.js';
import { recipeOf } from './layers.js';
import { withOwnLibraries } from './own-libraries.js';
import { sparingFreestanding } from '../train/groups.js';
import { recipeEnvironment } from '../recipe/recipe.js';
import { compilerStamps, Resumption, type StageInputs } from './resume.js';

/** Each open build has a slot. One letter, so that every copy's path has the same length, and so gives the same binary layout. */
const SLOTS = { delivering: Array.from('abcdef'), looking: Array.from('wxyz') };

export class CopyBuilder implements Builder {
  readonly resumption: Resumption;
  private readonly taken = new Set<string>();
  /** What it showed holds for every later build. */
  private baseline: Build | undefined;

  private constructor(
    private readonly state: State,
    readonly snapshot: Snapshot,
    private readonly slots: readonly string[],
    private readonly options: {
      command: string;
      expected: number | undefined;
      resumption: Resumption;
      inUse: string;
      containment: Containment | undefined;
    },
  ) {
    this.resumption = options.resumption;
  }

  /** Without `delivery` the command only looks: it stays clear of all that `run` keeps, and its copies end with it. */
  static async open(context: Context, delivery?: Delivery, resume = false): Promise<CopyBuilder> {
    const { config, state, signal } = context;
    if (config.build === undefined)
      throw new UsageFailure(
        'bad-usage',
        'There is no build command.',
        'Pass --build, or set `build` in pgokit.toml.',
      );
    context.defer(() => discardSnapshot(state, signal));
    const snapshot = await context.stage('copy', async () => {
      await removeAbandonedFiles(signal);
      return takeSnapshot(context, state, context.env, signal);
    });
    snapshot.diagnostics.forEach(context.report);
    const builder = new CopyBuilder(state, snapshot, delivery ? SLOTS.delivering : SLOTS.looking, {
      command: config.build,
      expected: Ledger.read(context.ledgerFile('baseline.jsonl')).compiles().length || undefined,
      resumption: new Resumption(context, snapshot, resume),
      inUse: String(delivery?.treeInUse()),
      containment: await contain(context, snapshot),
    });
    if (!resume) [context.logFile(''), context.ledgerFile('')].forEach(remove);
    if (!delivery) context.defer(() => builder.discardAllBut([], signal));
    return builder;
  }

  build(context: Context, spec: BuildSpec): Promise<Build> {
    const make = () => this.make(context, spec);
    return context.whileBuilding?.(make) ?? make();
  }

  /** How many more builds can be under way at once. Those that install would replace each other's programs. */
  room(): number {
    return this.options.containment?.hasInstalled() === false ? this.freeSlots().length : 1;
  }

  /** The last delivery may load libraries from its tree, which has to survive a run that fails. */
  private freeSlots(): string[] {
    return this.slots.filter(
      (each) => !this.taken.has(each) && !isInside(this.folder(each), this.options.inUse),
    );
  }

  private async make(context: Context, spec: BuildSpec): Promise<Build> {
    const [slot] = this.freeSlots();
    if (slot === undefined) throw new Error('too many builds are open');
    this.taken.add(slot);
    const ledgerFile = context.ledgerFile(`${buildName(spec)}.jsonl`);
    let build: Build | undefined;
    try {
      build = await this.resumption.stage<Build>(context, {
        name: `${buildName(spec)} build`,
        place: slot,
        inputs: () => this.inputsOf(context, spec, ledgerFile),
        save: ({ instrumentation }) => instrumentation?.learned,
        restore: (learned) =>
          this.open(context, spec, slot, Ledger.read(ledgerFile), learned as Learned | undefined),
        make: async () => {
          await copySnapshot(this.snapshot, this.folder(slot), context.signal);
          emptyFolder(this.state.privateFolder('profiles', slot));
          build = await this.open(context, spec, slot, new Ledger());
          await this.run(context, build);
          return build;
        },
      });
      // Its install will be undone, so the next run has to make that again.
      if (this.options.containment?.hasInstalled()) this.resumption.forget(slot);
      build = await withOwnLibraries(build);
    } catch (cause) {
      build?.close();
      this.taken.delete(slot);
      throw blamed(cause, spec);
    }
    if (spec.purpose === 'baseline') {
      this.refuseStrays(build);
      markHostTools(build, context.config);
      this.baseline = build;
      this.resumption.dependOnCompilers(build.ledger.compiles());
    }
    return build;
  }

  /** Called on the baseline, so that nothing outside is ever instrumented. */
  refuseStrays(build: Build): void {
    const strays = straysOf(build, this.state);
    if (strays.length > 0) throw outsideFailure(strays);
  }

  async discardAllBut(kept: readonly Build[], signal: AbortSignal): Promise<void> {
    const slots = this.slots.filter((slot) => !kept.some(({ root }) => isInside(this.folder(slot), root)));
    for (const slot of slots) this.resumption.forget(slot);
    await discardCopies(
      slots.map((slot) => this.folder(slot)),
      signal,
    );
  }

  private folder(slot: string): string {
    return this.state.privateFolder(slot);
  }

  /** Undefined for a build that `--resume` never keeps. */
  private inputsOf({ config }: Context, spec: BuildSpec, ledgerFile: string): StageInputs | undefined {
    if (spec.purpose === 'baseline')
      return { 'a compiler': compilerStamps(Ledger.read(ledgerFile).compiles()) };
    if (spec.purpose !== 'instrumented' || spec.profile || spec.layers) return undefined;
    // A build that is itself the training has to run for its counts.
    return {
      'the instrumentation': [spec.recipe, spec.group],
      ...(config.train_on_build && { 'the time': Date.now() }),
    };
  }

  private async run(context: Context, build: Build): Promise<void> {
    const { clean } = context.config;
    const { command } = this.options;
    build.instrumentation?.raw.clear();
    if (clean !== undefined)
      await runCommand(context, build, { argv: shellCommand(clean), text: clean, role: 'clean' });
    const fix = this.baseline ? ADDED_FLAGS_ADVICE : this.buildAdvice();
    const rest = await context.reuse?.trees.prepare(
      build,
      command,
      shortDigest(await recipeEnvironment(context, recipeOf(build.spec))),
      (line) => runCommand(context, build, { argv: shellCommand(line), text: line, role: 'configure' }),
    );
    await runCommand(context, build, {
      argv: shellCommand(rest ?? command),
      text: command,
      role: 'build',
      fix,
    });
  }

  private async open(
    context: Context,
    spec: BuildSpec,
    slot: string,
    ledger: Ledger,
    learned?: Learned,
  ): Promise<Build> {
    const { baseline, snapshot, state } = this;
    const folder = this.folder(slot);
    const { containment } = this.options;
    const tree = new Tree(
      path.join(folder, snapshot.rootName),
      context.env,
      containment?.redirection,
      new TemporaryFolders(context.env),
    );
    const env = copyEnvironment(context, tree, folder, snapshot);
    const build = await openBuild(context, spec, {
      ...{ tree, slot, env, ledger, learned },
      toolFolder: folder,
      profileFolder: state.privateFolder('profiles', slot),
      guard: containment?.guard(tree.root),
      outer: [
        ...(containment ? [noticingOutputs(tree, containment.built)] : []),
        confining(tree, folder, context.root, baseline),
        reproducing(
          { from: tree.root, to: context.root },
          env.SOURCE_DATE_EPOCH ? Number(env.SOURCE_DATE_EPOCH) || 0 : undefined,
        ),
        ...(baseline ? [sparingHostTools(baseline), sparingFreestanding(baseline, tree)] : []),
      ],
      earlier: baseline?.ledger.compiles() ?? this.options.expected,
      onClose: () => this.taken.delete(slot),
    });
    if (spec.purpose === 'instrumented' && !containment)
      context.defer(() => straysOf(build, state).forEach(remove));
    return build;
  }

  private buildAdvice(): string {
    const { leftOut } = this.snapshot;
    const lacking =
      leftOut.length > 0
        ? ` The copy lacks ${listSome(leftOut)}, so the command has to configure as well as build.`
        : '';
    return `It has to work in a fresh copy of the project.${lacking} If it reaches into .., set \`root\`.`;
  }
}

const ADDED_FLAGS_ADVICE =
  'The baseline built, so look at the flags that `pgokit explain FILE` shows as added. An [[override]] with `pgo = false` spares a file.';
