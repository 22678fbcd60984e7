// Cargo gives each crate a seed, `-C metadata`, which changes with its version and with that of any dependency. rustc
// hashes it into every symbol that mentions the crate. The names cannot be matched with the hash cut off, since in the
// legacy mangling it is all that tells `sort::<u8>` from `sort::<String>`. So a crate gets its trained seed back.
import path from 'node:path';
import newestFirst from 'semver/functions/rcompare.js';
import { parse as parseToml } from 'smol-toml';
import { groupBy, remember } from '../../base/collections.js';
import { isFile, readText } from '../../system/files.js';
import { seedIn } from '../../toolchains/families.js';
import type { Change } from '../../toolchains/family.js';
import { BY_PGOKIT, changed, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import { flagDifference, type Unit } from '../unit.js';

const WHY = 'names its symbols as in the training';

interface Package {
  name: string;
  version: string;
}

export function lendingSeeds(units: readonly Unit[], tree: Tree): Layer {
  const trained = groupBy(
    units.filter(({ flags }) => seedIn(flags)),
    ({ flags, sources }) => crateOf(flags, sources[0].path),
  );
  const locks = new Map<string, Package[]>();
  /** rustc refuses two crates with one name and one seed. */
  const holders = new Map<string, string>();

  return (job, next) => {
    const { sources, flags, output, purpose } = job.step;
    const [own, source] = [seedIn(flags), sources[0]?.path];
    if (own === undefined || source === undefined || purpose) return next(job);
    const file = tree.name(tree.locate(job.cwd, source));
    const lock = lockAbove(tree.locate(job.cwd, output)) ?? path.join(tree.root, 'Cargo.lock');
    const locked = () => remember(locks, lock, () => lockedPackages(lock));
    const portable = flags.map((flag) => tree.portable(flag));
    const namesakes = trained.get(crateOf(flags, file)) ?? [];
    const siblings = namesakes.map((unit) => unit.sources[0].path);
    const lenders = namesakes
      .map(({ flags, sources: [{ path: was }] }) => ({ flags, was, seed: seedIn(flags) ?? '' }))
      .filter(
        ({ was, seed }) => seed === own || was === file || !hasOtherHeir(was, file, siblings, tree, locked),
      )
      .sort(
        (a, b) =>
          Number(b.seed === own) - Number(a.seed === own) ||
          Number(b.was === file) - Number(a.was === file) ||
          kinship(packageAt(b.was), packageAt(file)) - kinship(packageAt(a.was), packageAt(file)) ||
          flagDifference(a.flags, portable).length - flagDifference(b.flags, portable).length,
      );
    // Cargo never links two builds of one package together, so those may share a seed.
    const holder = `${job.cwd}\n${source}`;
    const isFree = (seed: string) => remember(holders, seed, () => holder) === holder;
    const seed = [...lenders.map((each) => each.seed), own].find(isFree) ?? `${own}-2`;
    if (seed === own) return next(job);
    const lent = (words: readonly string[]) =>
      words.map((word) => (seedIn([word]) ? word.replace(own, seed) : word));
    const change: Change = { action: 'added', flags: [`-Cmetadata=${seed}`], by: BY_PGOKIT, why: WHY };
    // By the seed in its flags, the ledger and BOLT know which trained compile this one follows.
    return next(changed({ ...job, step: { ...job.step, flags: lent(flags) } }, lent(job.args), change));
  };
}

/** A package's library and its program often have one name. */
const crateOf = (flags: readonly string[], file: string) =>
  `${flags.find((flag) => flag.startsWith('--crate-name')) ?? ''} ${path.basename(file)}`;

/** Cargo unpacks a release into a folder such as `serde-1.0.200`. */
function packageAt(file: string): Package | undefined {
  const [, name, version] = /^(?:.*[/\\])?([\w-]+?)-(\d+\.\d+\.\d+[\w.+-]*)[/\\]/.exec(file) ?? [];
  return name && version ? { name, version } : undefined;
}

/** How many leading parts agree, of the name and the version. */
function kinship(a: Package | undefined, b: Package | undefined): number {
  if (!a || !b) return 0;
  const partsOf = ({ name, version }: Package) => [name, ...version.split('.')];
  const [first, second] = [partsOf(a), partsOf(b)];
  const differs = first.findIndex((part, at) => part !== second[at]);
  return differs < 0 ? first.length : differs;
}

/**
 * Whether the crate that was trained at `was` lives on in this build as another than `file`, which may come later.
 * A release's heir is the nearest in the lock file, other than one that is nearer to one of its trained `siblings`.
 */
function hasOtherHeir(
  was: string,
  file: string,
  siblings: readonly string[],
  tree: Tree,
  locked: () => Package[],
): boolean {
  const [before, now] = [packageAt(was), packageAt(file)];
  // Cargo's home keeps the checkouts that are no longer used.
  if (!before) return !was.startsWith('<cargo>') && isFile(tree.path(was));
  const releases = locked().filter(({ name }) => name === before.name);
  const [heir] = releases
    .filter((each) => siblings.every((other) => kinship(each, packageAt(other)) <= kinship(each, before)))
    .sort((a, b) => kinship(b, before) - kinship(a, before) || newestFirst(a.version, b.version));
  if (!heir) return false;
  return now ? heir.name !== now.name || heir.version !== now.version : releases.length > 1;
}

function lockAbove(file: string): string | undefined {
  const folder = path.dirname(file);
  const lock = path.join(folder, 'Cargo.lock');
  return isFile(lock) ? lock : folder === file ? undefined : lockAbove(folder);
}

/** Cargo has read the file, or written it, before it starts a compiler. */
const lockedPackages = (lock: string): Package[] =>
  isFile(lock) ? ((parseToml(readText(lock)).package as unknown as Package[] | undefined) ?? []) : [];
