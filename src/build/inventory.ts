// The one list of a build's binaries: what each is, which compiles went into it, and whether it is delivered.
//
// The list is made when the build command ends, before any test or workload runs, and each artifact's checksum is taken
// then, so that nothing can replace an artifact unnoticed. An artifact that only the test or a workload makes is added by
// `collect`, which keeps a copy because that command's changes are undone. Binaries are recognized by their code id and
// never by their path, since workloads install, strip and pack them.
import fs from 'node:fs';
import path from 'node:path';
import { remember, unique } from '../base/collections.js';
import { Failure, note, warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, isDebugFile, isLinked, type BinaryKind } from '../binary/binaries.js';
import { codeId, codeSize } from '../binary/code-id.js';
import { binariesIn, packageKind } from '../binary/packages.js';
import { scratchFor, type Context } from '../context/context.js';
import type { Entry } from '../intercept/ledger.js';
import { systemPath } from '../system/file-names.js';
import { copyEntry } from '../system/file-state.js';
import { fileSha256, isSymlink, realPath, remove } from '../system/files.js';
import { describeArtifact, type Artifact } from '../workspace/delivery.js';
import {
  defaultArtifacts,
  findBuiltFiles,
  isOldFile,
  mainBinaries,
  matchFiles,
  type BuiltTree,
  type BuiltFiles,
} from './artifacts.js';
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
  /** The `unitKey` of each compile that went into it. */
  units: string[];
  /** The code decides, so the unstripped original of a delivered file is `delivered` too. `prebuilt` came with the project. */
  role: 'delivered' | 'helper' | 'prebuilt';
}

type Describe = (name: string, file: string, role: Binary['role']) => Binary;

/** For messages: `app`, or `lib/x.so in dist/x.whl`. */
export const labelOf = ({ path: name, container }: Pick<Binary, 'path' | 'container'>): string =>
  container === undefined ? name : `${name} in ${container}`;

export const isLoadable = ({ kind }: Binary): boolean => kind === 'program' || kind === 'shared';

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
  private found: BuiltFiles = { binaries: [], debugFiles: [], packages: [] };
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

  /** The builder calls this once, when the build command has ended. */
  async list(): Promise<void> {
    const { tree, ledger } = this.site;
    this.found = findBuiltFiles(this.site);
    this.buildSteps = new Set(ledger.all());
    const describe = this.describer();
    for (const name of this.found.binaries)
      this.built.push(this.index(describe(name, tree.path(name), 'helper')));
    await this.takeNewArtifacts(describe);
  }

  /** Adds the artifacts that `maker` has just made: the test or a workload, before its changes are undone. */
  collect(maker: string): Promise<void> {
    return this.takeNewArtifacts(this.describer(), maker);
  }

  /** Comes after the last `collect`, and fails if an artifact is missing. A glob may also name a project file, such as a licence. */
  async finish(report: Report): Promise<void> {
    for (const glob of this.awaited.splice(0)) {
      const names = this.match(glob, this.found);
      for (const name of names) await this.take(name, this.describer());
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

  get prebuilt(): Binary[] {
    return this.inArtifacts.filter(({ role }) => role === 'prebuilt');
  }

  get debugFiles(): string[] {
    return this.found.debugFiles;
  }

  /** The binary of this build that has this file's code. */
  identify(file: string): Binary | undefined {
    return this.codeSizes.has(codeSize(file)) ? this.byCode.get(codeId(file)) : undefined;
  }

  /** Whether any of the files that a command loaded has delivered code. */
  runsDelivered(loaded: readonly { content: string }[]): boolean {
    return loaded.some(({ content }) => this.identify(content)?.role === 'delivered');
  }

  /** The binaries in the tree that stand for the delivery when sizes are compared, even if only packages are delivered. */
  mainFiles(): string[] {
    const isRegular = (name: string) =>
      !isSymlink(this.site.tree.path(name)) && !this.lateArtifacts.has(name);
    const named = this.inArtifacts
      .flatMap(({ path: name, container }) => (container ? [] : name))
      .filter(isRegular);
    const isNamed = this.context.config.artifacts !== undefined && named.length > 0;
    return isNamed ? named.sort() : mainBinaries(this.site, this.found).filter(isRegular);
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

  /** Makes records of the files as they are now. A file with several names is read once: Git's program has 140. */
  private describer(): Describe {
    const known = new Map<string, Pick<Binary, 'kind' | 'codeId' | 'units'>>();
    let unitsOf: ReturnType<typeof unitFinder> | undefined;
    return (name, file, role) => {
      const { dev, ino } = fs.statSync(systemPath(file), { bigint: true });
      const facts = remember(known, `${dev} ${ino}`, () => {
        const id = codeId(file);
        unitsOf ??= unitFinder(this.site);
        this.codeSizes.add(codeSize(file));
        return { kind: binaryKind(file) as BinaryKind, codeId: id, units: unitsOf(realPath(file), name, id) };
      });
      return { path: name, file, role, ...facts };
    };
  }

  /** A code id stands for the first delivered record that has it, or else for any. */
  private index(binary: Binary): Binary {
    if (this.byCode.get(binary.codeId)?.role === 'delivered') return binary;
    this.byCode.set(binary.codeId, binary);
    if (binary.role === 'delivered')
      for (const same of this.built) if (same.codeId === binary.codeId) same.role = 'delivered';
    return binary;
  }

  private match(glob: string | undefined, found: BuiltFiles | undefined): string[] {
    if (glob === undefined) return defaultArtifacts(this.site, found ?? findBuiltFiles(this.site));
    const excluded = this.context.config.artifacts?.filter((each) => each.startsWith('!')) ?? [];
    return matchFiles([glob, ...excluded], this.site.tree.root);
  }

  private async takeNewArtifacts(describe: Describe, maker?: string): Promise<void> {
    const made = this.awaited
      .map((glob) => ({ glob, names: this.match(glob, maker === undefined ? this.found : undefined) }))
      .filter(({ names }) => names.some((name) => !this.isOld(name)));
    this.awaited = this.awaited.filter((glob) => !made.some((each) => each.glob === glob));
    for (const name of unique(made.flatMap(({ names }) => names))) await this.take(name, describe, maker);
  }

  private async take(name: string, describe: Describe, maker?: string): Promise<void> {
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
    const isBinary = !isPackage && binaryKind(file) !== undefined && !isDebugFile(file);
    if (isOld) {
      if (isBinary) this.inArtifacts.push(describe(name, file, 'prebuilt'));
      return;
    }
    if (maker !== undefined) {
      this.refuseRebuilt(maker, name, isBinary ? [file] : (members ?? []).map((member) => member.file));
      this.lateArtifacts.set(name, path.join(scratchFor(this.context), 'copy'));
      copyEntry(file, this.fileOf(name));
    }
    if (!members) this.unopened.push(name);
    if (isPackage) this.packed.add(artifact.sha256);
    if (isBinary)
      this.inArtifacts.push(this.index({ ...describe(name, file, 'delivered'), file: this.fileOf(name) }));
    for (const member of members ?? []) {
      const binary = this.index({ ...describe(member.name, member.file, 'delivered'), container: name });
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
    return isDebugFile(file) || this.packed.has(isLinked(file) ? codeId(file) : fileSha256(file));
  }

  /** A test that rebuilds with other flags and then packs the result has not packed the release build. */
  private refuseRebuilt(maker: string, name: string, files: readonly string[]): void {
    const rebuilt = this.built
      .filter(({ file }) => isLinked(file) && !this.identify(file))
      .map(({ file }) => codeId(file));
    if (!files.some((file) => isLinked(file) && rebuilt.includes(codeId(file)))) return;
    throw new Failure(
      'artifact-changed',
      `The artifact ${name} is made by ${maker}, from a program that it has built again with other code.`,
      'Make the artifact in `build`, or with `package`.',
    );
  }
}
