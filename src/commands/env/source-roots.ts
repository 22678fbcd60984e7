// Finds the copy of the project that a compile belongs to. A profile names sources by their path from the root, but pip,
// `cargo install` and distributions' tools unpack the sources somewhere else before they build.
import path from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { groupBy, unique } from '../../base/collections.js';
import { orUndefined } from '../../base/attempts.js';
import type { Unit } from '../../formats/unit.js';
import { sourceDigest } from '../../intercept/recording.js';
import { isFile, isInside, readText } from '../../system/files.js';
import { withSlashes } from '../../system/platform.js';

/** Every Cargo package has a `src/lib.rs` or a `src/main.rs`, so the path alone does not identify a crate. */
const crateIn = (flags: readonly string[]) => flags.find((flag) => flag.startsWith('--crate-name'));

const packageIn = (folder: string) =>
  orUndefined(() => (parseToml(readText(path.join(folder, 'Cargo.toml'))).package as { name: string }).name);

export class SourceRoots {
  private readonly known: Set<string>;
  /** The trained compiles of sources inside the root, by base name, with the longest path first. */
  private readonly trained: Map<string, Unit[]>;
  private readonly sources: string[];

  constructor(
    private readonly project: string,
    units: readonly Unit[],
  ) {
    const own = units
      .filter(({ sources }) => !path.isAbsolute(sources[0].path) && !sources[0].path.startsWith('<'))
      .sort((a, b) => b.sources[0].path.length - a.sources[0].path.length);
    this.known = new Set([project]);
    this.trained = groupBy(own, ({ sources }) => path.basename(sources[0].path));
    this.sources = unique(own.map(({ sources }) => sources[0].path));
  }

  /** All paths are absolute. A link has no `source`. */
  rootOf({ source, output, flags }: { source?: string; output: string; flags: readonly string[] }): string {
    const root = source === undefined ? undefined : this.rootOfTrained(source, flags);
    if (root !== undefined) this.known.add(root);
    return root ?? this.holding(source ?? output) ?? this.holding(output) ?? this.project;
  }

  private rootOfTrained(file: string, flags: readonly string[]): string | undefined {
    for (const unit of this.trained.get(path.basename(file)) ?? []) {
      const [{ path: name, digest }] = unit.sources;
      if (!withSlashes(file).endsWith(`/${name}`) || crateIn(unit.flags) !== crateIn(flags)) continue;
      const root = path.resolve(file.slice(0, -name.length));
      if (this.known.has(root)) return root;
      // `tests/main.c` is no copy of `main.c`. Outside the project, a source may have changed since the training.
      const isCopy = [digest, sourceDigest(path.join(this.project, name))].includes(sourceDigest(file));
      if (isCopy || (this.holding(file) === undefined && this.resemblesProject(root))) return root;
    }
    return undefined;
  }

  private resemblesProject(root: string): boolean {
    // Bindings often have the crate name of the library that they wrap, but they are another package.
    if (![undefined, packageIn(this.project)].includes(packageIn(root))) return false;
    return this.sources.filter((name) => isFile(path.join(root, name))).length > this.sources.length / 2;
  }

  private holding(file: string): string | undefined {
    return [...this.known].filter((root) => isInside(root, file)).sort((a, b) => b.length - a.length)[0];
  }
}
