// What a build will deliver, fixed as it is made, so that no test or workload can put something else in its place.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, note, warning, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { binaryKind, isDebugFile, isLinked } from '../binary/binaries.js';
import { codeDigest } from '../binary/code-digest.js';
import { fileSha256, isSymlink, makeFolder, realPath, remove, statOf } from '../system/files.js';
import { binariesIn, packageKind } from '../binary/packages.js';
import { describeArtifact, type Artifact } from '../workspace/delivery.js';
import { cameWithSnapshot, type Snapshot } from '../workspace/snapshot.js';
import {
  builtBinaries,
  builtDebugFiles,
  builtPackages,
  defaultArtifacts,
  matchFiles,
  noArtifacts,
} from '../build/artifacts.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';
import { BuildCode } from './build-code.js';

/** A delivered program, library or archive. */
export interface DeliveredCode {
  /** For messages: `app`, or `lib/x.so in dist/x.whl`. */
  label: string;
  /** Where its bytes are. For a member of a package, or what a later step made, that is outside the build. */
  file: string;
  isLinked: boolean;
  /** Of the code of a linked file, and of all of any other. */
  digest: string;
  size: number;
}

export class Products {
  readonly code = new BuildCode();
  readonly artifacts: Artifact[] = [];
  readonly delivered: DeliveredCode[] = [];
  /** The artifacts that hold code, and cannot be opened. */
  readonly sealed: string[] = [];
  /** The programs, libraries and archives that `build` left in the copy. */
  readonly binaries: string[];
  /** Copies of the artifacts that only the test or a workload makes. */
  readonly madeLater = new Map<string, string>();
  /** The globs that have matched nothing new so far. Undefined stands for the default artifacts. */
  private awaited: (string | undefined)[];
  /** The digests of the packages among the artifacts, and of the code in them. */
  private readonly packed = new Set<string>();
  private readonly stale: string[] = [];

  constructor(
    private readonly context: Context,
    private readonly build: Build,
    private readonly snapshot: Snapshot,
    private readonly folder: string,
  ) {
    this.awaited = context.config.artifacts?.filter((glob) => !glob.startsWith('!')) ?? [undefined];
    this.binaries = builtBinaries(build, snapshot);
    for (const name of this.binaries)
      if (isLinked(build.tree.path(name))) this.code.add(build.tree.path(name), name);
  }

  /** Takes the artifacts that are there now, and were not before. `maker` is a step after `build`, which will be undone. */
  async collect(maker?: string): Promise<void> {
    const found = this.awaited.map((glob) => ({ glob, names: this.match(glob) }));
    const made = found.filter(({ names }) => names.some((name) => !this.isOld(name)));
    this.awaited = this.awaited.filter((glob) => !made.some((each) => each.glob === glob));
    for (const name of unique(made.flatMap(({ names }) => names))) await this.take(name, maker);
  }

  /** Once every step has run. A glob may also name files of the project's own, such as a licence. */
  async finish(report: Report): Promise<void> {
    const { config } = this.context;
    for (const glob of this.awaited.splice(0)) {
      for (const name of this.match(glob)) await this.take(name);
      if (this.match(glob).every((name) => this.stale.includes(name)))
        throw noArtifacts(this.build, this.snapshot, glob, this.stale);
    }
    const old = this.artifacts
      .map((artifact) => artifact.path)
      .filter((name) => this.isOld(name) && !this.madeLater.has(name));
    if (old.length === this.artifacts.length)
      throw noArtifacts(this.build, this.snapshot, config.artifacts?.join(', '), old);
    this.artifacts.sort((a, b) => (a.path < b.path ? -1 : 1));
    if (this.stale.length > 0) {
      const message = `The build did not make ${listSome(this.stale)}, which matches \`artifacts\`, so it is not delivered.`;
      report(warning('old-artifact', message, 'List it in `exclude`, or make the glob narrower.'));
    }
    const prebuilt = old.filter(
      (name) => binaryKind(this.build.tree.path(name)) ?? packageKind(this.build.tree.path(name)),
    );
    if (prebuilt.length > 0) {
      const message = `The build did not make ${listSome(prebuilt)}, which is delivered as it is, and not optimized.`;
      report(note('old-artifact', message, 'If it is left from an earlier build, list it in `exclude`.'));
    }
  }

  /** Then whatever code of this build a workload ran is delivered code. */
  deliversEveryProgram(): boolean {
    const digests = new Set(this.delivered.map(({ digest }) => digest));
    const programs = this.binaries.map((name) => this.build.tree.path(name)).filter(isLinked);
    return programs.length > 0 && programs.every((file) => digests.has(codeDigest(file)));
  }

  /** Where an artifact's bytes are. What the test or a workload made is not in the build until `restore`. */
  fileOf(name: string): string {
    return this.madeLater.get(name) ?? this.build.tree.path(name);
  }

  debugFiles(): string[] {
    return builtDebugFiles(this.build, this.snapshot).map((name) => this.build.tree.path(name));
  }

  dropUnpacked(): void {
    remove(path.join(this.folder, 'unpacked'));
  }

  /** Puts back what the test or a workload made, for the delivery. */
  restore(): void {
    for (const [name, copy] of this.madeLater) copyEntry(copy, this.build.tree.path(name));
  }

  private match(glob: string | undefined): string[] {
    if (glob === undefined) {
      const packages = builtPackages(this.build, this.snapshot);
      const binaries = defaultArtifacts(this.build, this.snapshot);
      const isWanted = (name: string) => packages.length === 0 || isLinked(this.build.tree.path(name));
      return [...packages, ...binaries.filter(isWanted)];
    }
    const excluded = this.context.config.artifacts?.filter((each) => each.startsWith('!')) ?? [];
    return matchFiles([glob, ...excluded], this.build.root);
  }

  isOld(name: string): boolean {
    const { root, tree } = this.build;
    return cameWithSnapshot(this.snapshot, root, tree.name(realPath(tree.path(name))));
  }

  private async take(name: string, maker?: string): Promise<void> {
    if (this.artifacts.some((artifact) => artifact.path === name) || this.stale.includes(name)) return;
    const { tree, env, signal } = this.build;
    const inTree = tree.path(name);
    if (this.context.config.artifacts === undefined && this.isInPackage(inTree)) return;
    const folder = fs.mkdtempSync(path.join(this.folder, 'artifact-'));
    const isOld = this.isOld(name);
    const members = packageKind(inTree)
      ? await binariesIn(inTree, path.join(this.folder, 'unpacked', path.basename(folder)), { env, signal })
      : [];
    // One that cannot be opened may be data that the program needs.
    if (isOld && members?.length) {
      this.stale.push(name);
      return;
    }
    this.artifacts.push(describeArtifact({ file: inTree, name }));
    if (isOld) return;
    if (maker !== undefined) this.madeLater.set(name, copyEntry(inTree, path.join(folder, 'copy')));
    if (!members) this.sealed.push(name);
    const isCode = !packageKind(inTree) && binaryKind(inTree) && !isDebugFile(inTree);
    const itself = isCode ? [{ name, file: inTree, label: name }] : [];
    const parts = [
      ...itself,
      ...(members ?? []).map((member) => ({ ...member, label: `${member.name} in ${name}` })),
    ];
    if (maker !== undefined)
      this.refuseRebuilt(
        maker,
        name,
        parts.map(({ file }) => file),
      );
    if (packageKind(inTree)) this.packed.add(fileSha256(inTree));
    for (const { name: part, file, label } of parts) {
      const linked = isLinked(file);
      const digest = linked ? this.code.add(file, part) : fileSha256(file);
      if (file !== inTree) this.packed.add(digest);
      const kept = file === inTree ? this.fileOf(name) : file;
      if (!this.delivered.some((each) => each.digest === digest))
        this.delivered.push({ label, file: kept, isLinked: linked, digest, size: statOf(file)?.size ?? 0 });
    }
  }

  /** A package takes the place of what was packed into it, and of the copy that its maker has kept. */
  private isInPackage(file: string): boolean {
    if (this.packed.size === 0) return false;
    return isDebugFile(file) || this.packed.has(isLinked(file) ? codeDigest(file) : fileSha256(file));
  }

  /** A test that builds again with other flags, and then packs, has not packed the release build. */
  private refuseRebuilt(maker: string, name: string, files: readonly string[]): void {
    const isForeign = (file: string) => isLinked(file) && this.code.recognize(file) === undefined;
    const rebuilt = this.binaries
      .map((each) => this.build.tree.path(each))
      .filter(isForeign)
      .map(codeDigest);
    if (!files.some((file) => isLinked(file) && rebuilt.includes(codeDigest(file)))) return;
    throw new Failure(
      'artifact-changed',
      `The artifact ${name} is made by ${maker}, from a program that it has built again with other code.`,
      'Make the artifact in `build`, or with `package`.',
    );
  }
}

function copyEntry(from: string, to: string): string {
  remove(to);
  makeFolder(path.dirname(to));
  if (isSymlink(from)) fs.symlinkSync(fs.readlinkSync(from), to);
  else fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  return to;
}
