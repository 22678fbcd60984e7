// The one list of a build's binaries: what each is, which compiles went into it, and whether it is delivered.
//
// Listing reads every binary and unpacks every package, so it is done only for a build that is verified or that runs a
// server. `list` comes before any test or workload, and takes each artifact's checksum, so that nothing can replace an
// artifact unnoticed. An artifact that only the test or a workload makes is added by `collect`, which keeps a copy because
// that command's changes are undone. Binaries are recognized by their code id and never by their path, since workloads
// install, strip and pack them.
import path from 'node:path';
import { remember, unique } from '../base/collections.js';
import { Failure, note, warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, isDebugFile, isLinked, type BinaryKind } from '../binary/binaries.js';
import { codeId, codeSize } from '../binary/code-id.js';
import { binariesIn, packageKind } from '../binary/packages.js';
import { scratchFor, type Context } from '../context/context.js';
import type { Entry } from '../intercept/ledger.js';
import { copyEntry } from '../system/file-state.js';
import { fileVersionAt } from '../system/file-version.js';
import { fileSha256, isSymlink, realPath, remove } from '../system/files.js';
import { describeArtifact, type Artifact } from '../workspace/delivery.js';
import {
  defaultArtifacts,
  findBuiltFiles,
  isOldFile,
  mainBinaries,
  matchFiles,
  productsOf,
  type BuiltTree,
  type BuiltFiles,
} from './artifacts.js';
import { applyInstallRules } from './install-rules.js';
import { unitFinder } from './linked-units.js';

export interface Binary {
  /** Its name in the tree, or its path in `container`. */
  path: string;
  /** The artifact that holds it, if that is a package. */
  container?: string;
  /** Where its bytes are. For a package member or a late artifact, that is outside the tree. */
  file: string;
  kind: BinaryKind;
  codeId: string;
  /** The `unitKey` of each compile that went into it. Worked out when it is read. */
  readonly units: string[];
  /** The code decides, so the unstripped original of a delivered file is `delivered` too. `prebuilt` came with the project. */
  role: 'delivered' | 'helper' | 'prebuilt';
}

/** For messages: `app`, or `lib/x.so in dist/x.whl`. */
export const labelOf = ({ path: name, container }: Pick<Binary, 'path' | 'container'>): string =>
  container === undefined ? name : `${name} in ${container}`;

export const isLoadable = ({ kind }: Binary): boolean => kind === 'program' || kind === 'shared';

/** A Debian package is an ar archive, and a separate debug file has a program's headers. */
const isBinary = (file: string) => binaryKind(file) !== undefined && !packageKind(file) && !isDebugFile(file);

export class Inventory {
  /** What the build command left in the tree, with a record for each symlink too. */
  readonly built: Binary[] = [];
  /** All files to be delivered, whether or not they hold code. */
  readonly artifacts: Artifact[] = [];
  /** The artifacts that are packages which pgokit cannot open. */
  readonly unopened: string[] = [];
  /** The artifacts that only the test or a workload makes, and where the copy of each is. */
  readonly lateArtifacts = new Map<string, string>();
  private readonly inArtifacts: Binary[] = [];
  private readonly byCode = new Map<string, Binary>();
  private readonly codeSizes = new Set<number>();
  /** By file version, so that a file with several names is read once: Git's program has 140. */
  private readonly codeIds = new Map<number | undefined, string>();
  private builtFiles: BuiltFiles | undefined;
  private findUnits: ReturnType<typeof unitFinder> | undefined;
  private isListed = false;
  private buildSteps = new Set<Entry>();
  /** The globs that have matched no new file yet. Undefined stands for the default artifacts. */
  private awaited: (string | undefined)[];
  /** The checksums of the delivered packages, and the code ids of their members. */
  private readonly packed = new Set<string>();
  /** Packages that match `artifacts`, but came with the project. */
  private readonly stale: string[] = [];
  private readonly unpackedFolders: string[] = [];

  constructor(
    private readonly context: Context,
    private readonly site: BuiltTree & { name: string },
  ) {
    this.awaited = context.config.artifacts?.filter((glob) => !glob.startsWith('!')) ?? [undefined];
  }

  /** The names of the files that the build made. This needs no `list`. The tree is searched at the first use. */
  get found(): BuiltFiles {
    return (this.builtFiles ??= findBuiltFiles(this.site));
  }

  /** Fills in the binaries and the artifacts, which are empty until then. A second call does nothing. */
  async list(): Promise<void> {
    if (this.isListed) return;
    this.isListed = true;
    const { tree, ledger } = this.site;
    this.buildSteps = new Set(ledger.all());
    for (const name of this.found.binaries)
      this.built.push(this.describe({ path: name, file: tree.path(name), role: 'helper' }));
    await this.collect();
  }

  /** Adds the artifacts that are new. `maker` is the test or the workload that has just run, and is not yet undone. */
  async collect(maker?: string): Promise<void> {
    this.findUnits = undefined;
    const made = this.awaited
      .map((glob) => ({ glob, names: this.match(glob, maker === undefined ? this.found : undefined) }))
      .filter(({ names }) => names.some((name) => !this.isOld(name)));
    this.awaited = this.awaited.filter((glob) => !made.some((each) => each.glob === glob));
    for (const name of unique(made.flatMap(({ names }) => names))) await this.take(name, maker);
  }

  /** Comes after the last `collect`, and fails if an artifact is missing. A glob may also name a project file, such as a licence. */
  async finish(report: Report): Promise<void> {
    await this.list();
    for (const glob of this.awaited.splice(0)) {
      const names = this.match(glob, this.found);
      for (const name of names) await this.take(name);
      if (names.every((name) => this.stale.includes(name))) throw this.noArtifacts(glob, this.stale);
    }
    const old = this.artifacts
      .map((artifact) => artifact.path)
      .filter((name) => this.isOld(name) && !this.lateArtifacts.has(name));
    if (old.length === this.artifacts.length)
      throw this.noArtifacts(this.context.config.artifacts?.join(', '), old);
    this.artifacts.sort((a, b) => (a.path < b.path ? -1 : 1));
    if (this.stale.length > 0) {
      const message = `The build did not make ${listSome(this.stale)}, which matches \`artifacts\`, so it is not delivered.`;
      report(warning('old-artifact', message, 'List it in `exclude`, or make the glob narrower.'));
    }
    if (this.context.config.artifacts === undefined) this.reportUninstalled(report);
    const prebuilt = old.filter((name) => binaryKind(this.fileOf(name)) ?? packageKind(this.fileOf(name)));
    if (prebuilt.length > 0) {
      const message = `The build did not make ${listSome(prebuilt)}, which is delivered as it is, and not optimized.`;
      report(note('old-artifact', message, 'If it is left from an earlier build, list it in `exclude`.'));
    }
  }

  /** Every record of the build's own code. A file that was both built and delivered has two. */
  get binaries(): Binary[] {
    return [...this.built, ...this.inArtifacts.filter(({ role }) => role === 'delivered')];
  }

  /** The build's own code among the artifacts and in their packages, with one record for each code id. */
  get delivered(): Binary[] {
    return this.inArtifacts.filter((binary) => this.byCode.get(binary.codeId) === binary);
  }

  /** The delivered binaries, and those that `package` may yet deliver. One record for each code id. */
  get shippable(): Binary[] {
    if (this.context.config.package === undefined) return this.delivered;
    const products = productsOf(this.site, this.found);
    const { uninstalled } = applyInstallRules(this.site, products);
    const names = new Set(products.filter((name) => !uninstalled.includes(name)));
    const helpers = this.built.filter(({ role, path: name }) => role === 'helper' && names.has(name));
    return [...this.delivered, ...new Map(helpers.map((binary) => [binary.codeId, binary])).values()];
  }

  get prebuilt(): Binary[] {
    return this.inArtifacts.filter(({ role }) => role === 'prebuilt');
  }

  /** The binary of this build that has this file's code. */
  identify(file: string): Binary | undefined {
    return this.codeSizes.has(codeSize(file)) ? this.byCode.get(this.codeIdOf(file)) : undefined;
  }

  /** Whether any of the files that a command loaded has delivered code. */
  runsDelivered(loaded: readonly { content: string }[]): boolean {
    return loaded.some(({ content }) => this.identify(content)?.role === 'delivered');
  }

  /** The binaries in the tree that stand for the delivery when sizes are compared, even if only packages are delivered. */
  mainFiles(): string[] {
    const { tree } = this.site;
    const isRegular = (name: string) => !isSymlink(tree.path(name)) && !this.lateArtifacts.has(name);
    const named = matchFiles(this.context.config.artifacts ?? [], tree.root).filter(
      (name) => isRegular(name) && isBinary(tree.path(name)),
    );
    return named.length > 0 ? named : mainBinaries(this.site, this.found).filter(isRegular);
  }

  /** The full paths of what the test and the workloads have linked since the build. */
  laterLinks(): string[] {
    const { ledger, tree } = this.site;
    return ledger.links().flatMap((link) => (this.buildSteps.has(link) ? [] : tree.path(link.output)));
  }

  /** If so, any code of this build that a workload ran is delivered code. */
  deliversEveryProgram(): boolean {
    const loadable = this.built.filter(isLoadable);
    return loadable.length > 0 && loadable.every(({ role }) => role === 'delivered');
  }

  /** Where an artifact's bytes are. A late artifact is not in the tree until `restoreLateArtifacts`. */
  fileOf(name: string): string {
    return this.lateArtifacts.get(name) ?? this.site.tree.path(name);
  }

  isOld(name: string): boolean {
    return isOldFile(this.site, name);
  }

  restoreLateArtifacts(): void {
    for (const [name, copy] of this.lateArtifacts) {
      remove(this.site.tree.path(name));
      copyEntry(copy, this.site.tree.path(name));
    }
  }

  /** Removes the files that were extracted from packages. */
  close(): void {
    this.unpackedFolders.splice(0).forEach(remove);
  }

  /** `glob` is undefined for the default artifacts. `old` are its matches that came with the project. */
  noArtifacts(glob?: string, old: readonly string[] = []): Failure {
    const { site, found } = this;
    const made = [...found.packages, ...mainBinaries(site, found)].filter(
      (name) => !isSymlink(site.tree.path(name)),
    );
    const problem =
      glob === undefined ? 'left no program or library' : `made nothing that matches the artifact ${glob}`;
    return new Failure(
      'no-artifacts',
      `The ${site.name} build ${problem}.${old.length > 0 ? ` ${listSome(old)} was there before it.` : ''}`,
      'Correct `artifacts`.',
      made.length > 0 ? `It made:\n${made.slice(0, 10).join('\n')}` : undefined,
    );
  }

  private reportUninstalled(report: Report): void {
    const { uninstalled } = applyInstallRules(this.site, productsOf(this.site, this.found));
    const names = this.built.flatMap((binary) =>
      binary.role === 'helper' && isLoadable(binary) && uninstalled.includes(binary.path) ? binary.path : [],
    );
    if (names.length === 0) return;
    const message = `Not delivered, because the project's install rules leave them out: ${listSome(names)}.`;
    report(note('not-installed', message, 'To choose the delivered files yourself, set `artifacts`.'));
  }

  private codeIdOf(file: string): string {
    return remember(this.codeIds, fileVersionAt(file), () => codeId(file));
  }

  /** Makes a record, with the code that `file` has now. */
  private describe(known: Omit<Binary, 'kind' | 'codeId' | 'units'>, file = known.file): Binary {
    const id = this.codeIdOf(file);
    const findUnits = () => (this.findUnits ??= unitFinder(this.site));
    const binary: Binary = {
      ...known,
      kind: binaryKind(file) as BinaryKind,
      codeId: id,
      get units() {
        return findUnits()(realPath(known.file), known.path, id);
      },
    };
    // A code id stands for the first delivered record that has it, or else for any helper.
    if (known.role === 'prebuilt' || this.byCode.get(id)?.role === 'delivered') return binary;
    this.byCode.set(id, binary);
    this.codeSizes.add(codeSize(file));
    if (known.role === 'delivered')
      for (const same of this.built) if (same.codeId === id) same.role = 'delivered';
    return binary;
  }

  private match(glob: string | undefined, found: BuiltFiles | undefined): string[] {
    if (glob === undefined) return defaultArtifacts(this.site, found ?? findBuiltFiles(this.site));
    const excluded = this.context.config.artifacts?.filter((each) => each.startsWith('!')) ?? [];
    return matchFiles([glob, ...excluded], this.site.tree.root);
  }

  private async take(name: string, maker?: string): Promise<void> {
    if (this.artifacts.some((artifact) => artifact.path === name) || this.stale.includes(name)) return;
    const file = this.site.tree.path(name);
    if (this.context.config.artifacts === undefined && this.isPacked(file)) return;
    const [isOld, isPackage] = [this.isOld(name), packageKind(file) !== undefined];
    const members = isPackage ? await this.unpack(file) : [];
    // An old package that cannot be opened may be data that the program needs.
    if (isOld && members?.length) {
      this.stale.push(name);
      return;
    }
    const artifact = describeArtifact({ file, name });
    this.artifacts.push(artifact);
    if (isOld) {
      if (isBinary(file)) this.inArtifacts.push(this.describe({ path: name, file, role: 'prebuilt' }));
      return;
    }
    if (maker !== undefined) {
      this.refuseRebuilt(maker, name, [file, ...(members ?? []).map((member) => member.file)]);
      this.lateArtifacts.set(name, path.join(scratchFor(this.context), 'copy'));
      copyEntry(file, this.fileOf(name));
    }
    if (!members) this.unopened.push(name);
    if (isPackage) this.packed.add(artifact.sha256);
    if (isBinary(file))
      this.inArtifacts.push(this.describe({ path: name, file: this.fileOf(name), role: 'delivered' }, file));
    for (const member of members ?? []) {
      const binary = this.describe({
        path: member.name,
        container: name,
        file: member.file,
        role: 'delivered',
      });
      this.inArtifacts.push(binary);
      this.packed.add(binary.codeId);
    }
  }

  private unpack(file: string) {
    const folder = scratchFor(this.context);
    this.unpackedFolders.push(folder);
    return binariesIn(file, folder, { env: this.context.env, signal: this.context.signal });
  }

  /** By default a package is delivered in place of the files that went into it, and of its own copies. */
  private isPacked(file: string): boolean {
    if (this.packed.size === 0) return false;
    return isDebugFile(file) || this.packed.has(isLinked(file) ? this.codeIdOf(file) : fileSha256(file));
  }

  /** A test that rebuilds with other flags and then packs the result has not packed the release build. */
  private refuseRebuilt(maker: string, name: string, files: readonly string[]): void {
    const rebuilt = this.built
      .filter(({ file }) => isLinked(file) && !this.identify(file))
      .map(({ file }) => this.codeIdOf(file));
    if (!files.some((file) => isLinked(file) && rebuilt.includes(this.codeIdOf(file)))) return;
    throw new Failure(
      'artifact-changed',
      `The artifact ${name} is made by ${maker}, from a program that it has built again with other code.`,
      'Make the artifact in `build`, or with `package`.',
    );
  }
}
