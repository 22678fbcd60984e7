// The amendment that links a program with the objects of the build's own shared libraries, in their place.
import fs from 'node:fs';
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { shortDigest } from '../../base/digest.js';
import { binaryKind, thinMembers } from '../../binary/binaries.js';
import { codeId, codeSize } from '../../binary/code-id.js';
import { isElfImage, linkageOf } from '../../binary/linkage.js';
import { librariesOf } from '../../binary/loader.js';
import { inputFiles } from '../../intercept/recording.js';
import { fileVersionAt } from '../../system/file-version.js';
import { isFile, makeFolder, realPath } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { demangle } from '../../toolchains/demangle.js';
import type { Job } from '../../toolchains/family.js';
import { BY_RECIPE, withLinkerWords, type Layer, type RunJob } from '../../toolchains/job.js';
import { isAnyCopyAlike, keepsOrder } from '../../toolchains/link-conventions.js';
import { objectSymbols } from '../../toolchains/object-symbols.js';
import type { Amend, Amended, LinkSetting } from './amending.js';
import {
  changeOfProcess,
  clashes,
  isOfToolchain,
  obstacleAmong,
  runsAtStartOrEnd,
  type ProcessFile,
  type Part,
} from './fold-rules.js';

/** A link with the files that it read, each by the word of the command that names it. */
interface Link {
  job: Job;
  objects: Map<string, string>;
  shared: Map<string, string>;
  /** An input that is neither, such as a linker script. */
  unknown?: string;
}

interface LibraryLink extends Link {
  /** Its objects and archives where the build had them. */
  inputs: string[];
  /** Whether the objects are still those that went into it. */
  isIntact(): boolean;
}

export class LibraryFolder {
  /** By code id, so that an installed copy is known too. */
  private readonly libraries = new Map<string, LibraryLink>();
  /** These rule out the system's libraries without hashing them. */
  private readonly codeSizes = new Set<number>();

  constructor(
    private readonly setting: LinkSetting,
    private readonly scratch: string,
  ) {}

  /** Goes outside the layers that rewrite a linked file. */
  readonly recording: Layer = async (job, next) => {
    const outcome = await next(job);
    const { step, toolchain, cwd } = job;
    if (outcome.status !== 0 || step.link !== 'shared' || !toolchain.family.folding) return outcome;
    const file = this.setting.tree.locate(cwd, step.output);
    if (step.purpose || step.sources.length > 0 || !isElfImage(file)) return outcome;
    const link = await this.read(job);
    const inputs = [...link.objects.values()];
    // A command that compiles and links leaves no objects behind.
    for (const [word, object] of link.objects)
      if (object.endsWith('.pgokit.o')) link.objects.set(word, this.keep(object));
    const versions = () => withMembers(link).map(fileVersionAt).join();
    const linked = versions();
    this.codeSizes.add(codeSize(file));
    this.libraries.set(codeId(file), { ...link, inputs, isIntact: () => versions() === linked });
    return outcome;
  };

  readonly amend: Amend = async (job, _setting, next) => {
    if (this.libraries.size === 0 || !job.toolchain.family.folding || job.step.sources.length > 0)
      return undefined;
    const program = await this.read(job);
    return [...program.shared.values()].some((file) => this.linkOf(file))
      ? this.fold(program, next)
      : undefined;
  };

  private async fold(program: Link, next: RunJob): Promise<Amended> {
    const { job } = program;
    const { tree, context } = this.setting;
    // The link as the build asked for it shows what the program loads and exports.
    const output = tree.locate(job.cwd, job.step.output);
    if ((await next({ ...job, isUnamended: true, captureStderr: true })).status !== 0 || !isElfImage(output))
      return undefined;
    const search = { cwd: job.cwd, libraryPath: this.searchPath(program) };
    const loaded: (ProcessFile & { file: string; link?: LibraryLink })[] = [];
    for (const [name, file] of librariesOf(output, search)) {
      if (file === undefined) return `${name} was not found, so pgokit cannot tell what it needs`;
      loaded.push({ name, file, linkage: linkageOf(file), link: this.linkOf(file) });
    }
    const own = loaded.flatMap(({ link, ...library }) => (link ? { ...library, link } : []));
    const others = loaded.filter(({ link }) => !link);
    if (own.length === 0) return undefined;

    const self = { name: 'the program', linkage: linkageOf(output), link: program };
    for (const { name, link } of own) {
      const option = job.toolchain.family.folding?.optionAgainst(job, link.job);
      if (option)
        return `the linker's option ${option} would mean something else with ${name} in the program`;
      if (!link.isIntact()) return `the objects of ${name} are gone or have changed`;
    }
    const parts: Part[] = [];
    for (const { name, linkage, link } of [self, ...own]) {
      if (link.unknown) return `${name} is linked from ${link.unknown}, which is not an object or a library`;
      const symbols = await objectSymbols(link.job.toolchain, [...link.objects.values()]);
      if (!symbols) return `nm cannot read the objects of ${name}`;
      parts.push({ name, linkage, symbols, keepsOrder: withMembers(link).every(keepsOrder) });
    }
    const obstacle = obstacleAmong(parts, others) ?? (await clashAmong(parts, context.env));
    if (obstacle) return obstacle;

    const needed = others.filter(({ name }) => own.some(({ linkage }) => linkage.libraries.includes(name)));
    // An installed program may have another RPATH than its library.
    const isByRunPath = (file: string) =>
      tree.holds(realPath(file)) || own.some(({ linkage }) => linkage.runPaths.includes(path.dirname(file)));
    const distant = needed.find(
      ({ name, file }) => !self.linkage.libraries.includes(name) && isByRunPath(file),
    );
    if (distant) return `the program might not find ${distant.name}, which only its library needs`;
    // The first of several weak definitions wins, as in the loader's search. But the first constructors run first, too.
    const place = parts.filter(runsAtStartOrEnd).length > 1 ? 'before' : 'after';
    return {
      job: this.folded(program, place === 'before' ? dependentsFirst(own) : own, place, needed),
      obstacleIn: (linkage, file) => {
        const now = librariesOf(file, search);
        const was = new Map(others.map(({ name, file }) => [name, realPath(file)]));
        // Other ingredients add and remove the toolchain's libraries.
        const changed = [...was.keys(), ...now.keys()].find(
          (name) =>
            !isOfToolchain(name) &&
            !own.some((library) => library.name === name) &&
            was.get(name) !== realPath(now.get(name) ?? name),
        );
        if (changed) return `it would not load the same ${changed}`;
        const after = [...now.keys()].flatMap((name) => loaded.filter((library) => library.name === name));
        return changeOfProcess(parts, [self, ...loaded], [{ name: self.name, linkage }, ...after]);
      },
    };
  }

  private folded(
    program: Link,
    own: readonly { link: LibraryLink }[],
    place: 'before' | 'after',
    needed: readonly { file: string }[],
  ): Job {
    const { folding } = program.job.toolchain.family;
    if (!folding) return program.job;
    const replaced = [...program.shared].flatMap(([word, file]) => (this.linkOf(file) ? word : []));
    const job = own.reduce(
      (growing, { link }) => folding.withObjectsOf(growing, link.job, link.objects, place),
      folding.withoutInputs(program.job, replaced),
    );
    const libraries = needed.map(({ file }) => file);
    const words = ['--push-state', '--no-as-needed', ...libraries, '--pop-state'];
    // The ledger and the other amendments go by the step's inputs.
    const { inputs } = job.step;
    const files = [...own.flatMap(({ link }) => link.inputs), ...inputs.files, ...libraries];
    const step = { ...job.step, inputs: { ...inputs, files } };
    return withLinkerWords({ ...job, step }, words, 'what the folded libraries need', BY_RECIPE);
  }

  private keep(object: string): string {
    const folder = makeFolder(path.join(this.scratch, 'folded'));
    const copy = path.join(folder, `${shortDigest(this.setting.tree.name(object))}.o`);
    fs.copyFileSync(object, copy);
    return copy;
  }

  private linkOf(file: string): LibraryLink | undefined {
    return this.codeSizes.has(codeSize(file)) ? this.libraries.get(codeId(file)) : undefined;
  }

  /** A program that is yet to be installed has no RPATH for the libraries that it was linked against. */
  private searchPath(program: Link): string {
    const files = new Set(program.shared.values());
    for (const file of files) this.linkOf(file)?.shared.forEach((needed) => files.add(needed));
    const isOwn = (file: string) => this.setting.tree.holds(file) || this.linkOf(file);
    const folders = [...files].filter(isOwn).map((file) => path.dirname(file));
    return unique([...folders, this.setting.context.env.LD_LIBRARY_PATH ?? []].flat()).join(':');
  }

  private async read(job: Job): Promise<Link> {
    const { toolchain, step, cwd } = job;
    const locate = (file: string) => this.setting.tree.locate(cwd, file);
    async function find(library: string): Promise<string | undefined> {
      const [own] = inputFiles({ files: [], libraries: [library], folders: step.inputs.folders }, locate);
      if (own) return own;
      for (const name of library.startsWith(':')
        ? [library.slice(1)]
        : [`lib${library}.so`, `lib${library}.a`]) {
        const file = (await toolchain.ask([...step.targetArgs, `-print-file-name=${name}`])).stdout.trim();
        if (path.isAbsolute(file)) return file;
      }
      return undefined;
    }
    const link: Link = { job, objects: new Map(), shared: new Map() };
    for (const word of toolchain.family.folding?.inputsOf(job) ?? []) {
      const file = word.startsWith('-l') ? await find(word.slice(2)) : locate(word);
      const kind = file && binaryKind(file);
      if (file && kind) (kind === 'shared' ? link.shared : link.objects).set(word, file);
      // Some of the system's shared libraries, such as libm.so, are linker scripts that name the real ones.
      else if (!file?.endsWith('.so') || !isFile(file) || this.setting.tree.holds(file)) link.unknown = word;
    }
    return link;
  }
}

const withMembers = ({ objects }: Link) =>
  [...objects.values()].flatMap((file) => [file, ...thinMembers(file)]);

function dependentsFirst<T extends { name: string; linkage: { libraries: string[] } }>(
  libraries: readonly T[],
): T[] {
  // As in glibc's loader, libraries that do not need each other are initialized in the reverse of their order.
  const [seen, initialized] = [new Set<T>(), [] as T[]];
  const visit = (library: T) => {
    if (seen.has(library)) return;
    seen.add(library);
    for (const needed of library.linkage.libraries)
      libraries.filter(({ name }) => name === needed).forEach(visit);
    initialized.push(library);
  };
  libraries.toReversed().forEach(visit);
  return initialized.reverse();
}

async function clashAmong(parts: readonly Part[], env: Environment): Promise<string | undefined> {
  const found = clashes(parts);
  const readable = await demangle(
    found.map(({ name }) => name),
    env,
  );
  const index = found.findIndex(
    ({ name, areWeak }, at) => !areWeak || !isAnyCopyAlike(name, readable[at] ?? name),
  );
  const users = found[index]?.parts.map(({ name }) => name);
  return users && `${users.join(' and ')} may not mean the same by ${readable[index]}`;
}
