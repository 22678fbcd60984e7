// Builds in private copies of the project.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, UsageFailure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import type { Phase } from '../intercept/interception.js';
import type { Layer } from '../intercept/job.js';
import { Ledger, outputsOf } from '../intercept/ledger.js';
import { isFile, isInside, remove, searchFolders } from '../system/files.js';
import { LIBRARY_PATH, shellCommand, type Environment } from '../system/host.js';
import { redirectCargo, redirectDub } from '../workspace/build-caches.js';
import { GIT_LOCATIONS } from '../workspace/git.js';
import { copySnapshot, takeSnapshot, type Snapshot } from '../workspace/snapshot.js';
import { removeAbandonedFiles } from '../workspace/state.js';
import { Tree } from '../workspace/tree.js';
import { openBuild, runCommand, timeShares, type Build } from './build.js';
import { reproducing, withOuterLayers } from './layers.js';
import { withOwnLibraries } from './own-libraries.js';
import type { Session } from './session.js';

export interface CopyPlan {
  name: string;
  /** One letter, so that every copy's path has the same length, and so gives the same binary layout. */
  slot: string;
  phase: (tree: Tree) => Phase;
  expected?: number;
}

export class Copies {
  /** From the baseline, for the progress of later builds. */
  private shares: Map<string, number> | undefined;

  private constructor(
    private readonly session: Session,
    readonly snapshot: Snapshot,
    private readonly command: string,
    private readonly ledgers: string,
  ) {}

  /** `explain` reads the ledgers named `copies`. */
  static async take(session: Session, ledgers = 'copies'): Promise<Copies> {
    const { build } = session.config;
    if (build === undefined) {
      throw new UsageFailure(
        'bad-usage',
        'There is no build command.',
        'Pass --build, or set `build` in pgokit.toml.',
      );
    }
    removeAbandonedFiles();
    const snapshot = await session.stage('copy', () =>
      takeSnapshot(session.project, session.state, session.env),
    );
    return new Copies(session, snapshot, build, ledgers);
  }

  /** The same snapshot, for builds with other settings. */
  forSession(session: Session, ledgers: string): Copies {
    return new Copies(session, this.snapshot, this.command, ledgers);
  }

  folder(slot: string): string {
    return this.session.state.privateFolder(slot);
  }

  tree(slot: string): Tree {
    return new Tree(path.join(this.folder(slot), this.snapshot.rootName), this.session.env);
  }

  ledgerFile(name: string): string {
    return this.session.state.path('ledgers', this.ledgers, `${name}.jsonl`);
  }

  /** Makes a fresh copy, and runs the project's build in it. */
  async build(plan: CopyPlan): Promise<Build> {
    const { session, snapshot } = this;
    copySnapshot(snapshot, this.folder(plan.slot));
    const build = await this.open(plan, new Ledger());
    const { clean } = session.config;
    if (clean !== undefined)
      await runCommand(session, build, { argv: shellCommand(clean), text: clean, role: 'clean' });
    await runCommand(session, build, {
      argv: shellCommand(this.command),
      text: this.command,
      role: 'build',
      fix: plan.name === 'baseline' ? this.buildAdvice() : ADDED_FLAGS_ADVICE,
    });
    this.shares ??= timeShares(build.ledger.compiles());
    return withOwnLibraries(build);
  }

  /** Takes up a copy that an earlier run built. */
  async reopen(plan: CopyPlan): Promise<Build> {
    return withOwnLibraries(await this.open(plan, Ledger.read(this.ledgerFile(plan.name))));
  }

  private async open({ name, slot, phase, expected }: CopyPlan, ledger: Ledger): Promise<Build> {
    const { session } = this;
    const tree = this.tree(slot);
    const env = this.environment(tree, slot, name);
    const layers = [
      this.guard(tree, slot),
      reproducing({ from: tree.root, to: session.root }, Number(env.SOURCE_DATE_EPOCH) || 0),
    ];
    ledger.writeTo(this.ledgerFile(name));
    const build = await openBuild(session, {
      name,
      tree,
      ledger,
      env,
      expected,
      shares: this.shares,
      phase: withOuterLayers(layers, phase(tree)),
    });
    if (name.startsWith('instrumented')) session.defer(() => this.strays(build).forEach(remove));
    return build;
  }

  private environment(tree: Tree, slot: string, name: string): Environment {
    const { env, root } = this.session;
    const inCopyFirst = (folder: string) =>
      isInside(root, folder) ? [path.join(tree.root, path.relative(root, folder)), folder] : folder;
    const redirectList = (list: string | undefined) =>
      list && searchFolders(list).flatMap(inCopyFirst).join(path.delimiter);
    return {
      ...env,
      ...GIT_LOCATIONS,
      ...redirectCargo(root, tree.root, path.join(tree.root, 'target'), env),
      ...redirectDub(path.join(this.folder(slot), '.dub-home'), env),
      // Go's cache cannot see the flags that its C code gets.
      ...(name !== 'baseline' && { GOCACHE: path.join(this.folder(slot), '.go-cache') }),
      PATH: redirectList(env.PATH),
      [LIBRARY_PATH]: redirectList(env[LIBRARY_PATH]),
      SOURCE_DATE_EPOCH: env.SOURCE_DATE_EPOCH ?? String(this.snapshot.epoch),
    };
  }

  /** Stops a compiler before it writes into the user's own tree. */
  private guard(tree: Tree, slot: string): Layer {
    return (job, next) => {
      const [output = '', ...sources] = [
        job.step.output,
        ...job.step.sources.map((source) => source.path),
      ].map((file) => tree.locate(job.cwd, file));
      const isOutside = (file: string) => !isInside(this.folder(slot), file);
      if (!isOutside(output) || output.startsWith('/dev/')) return next(job);
      if (isInside(this.session.root, output)) throw outsideFailure([output]);
      const isScratch =
        sources.length > 0 &&
        sources.every((source) => isOutside(source) && path.dirname(source) === path.dirname(output));
      return next(isScratch ? { ...job, skip: job.skip ?? 'a temporary file outside the project' } : job);
    };
  }

  /** What compilers wrote outside the copy, and the build did not remove again. */
  private strays({ ledger, tree }: Build): string[] {
    const outputs = ledger
      .succeeded()
      .flatMap(outputsOf)
      .map((name) => tree.path(name));
    return unique(outputs).filter(
      (file) => !isInside(this.session.state.privateFolder(), file) && isFile(file),
    );
  }

  /** Called on the baseline, so that nothing outside is ever instrumented. */
  refuseStrays(build: Build): void {
    const strays = this.strays(build);
    if (strays.length > 0) throw outsideFailure(strays);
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

const outsideFailure = (files: string[]) =>
  new Failure(
    'writes-outside',
    `The build writes outside its private copy: ${listSome(files)}.`,
    'Use paths relative to the root, or set `root` to a folder that holds them. `pgokit instrument` and `pgokit optimize` build in place.',
  );
