// Keeps a Rust profile matching after a version change. Cargo gives each crate a seed, `-C metadata`, which changes
// with its version and with that of any dependency, and rustc hashes the seed into every symbol that mentions the
// crate. Names cannot be matched without the hash, because in legacy mangling it is all that distinguishes `sort::<u8>`
// from `sort::<String>`. So each crate is compiled with the seed that it had in the training.
import path from 'node:path';
import newestFirst from 'semver/functions/rcompare.js';
import { parse as parseToml } from 'smol-toml';
import { groupBy, remember } from '../../base/collections.js';
import { isFile, readText } from '../../system/files.js';
import { seedIn } from '../../toolchains/families.js';
import type { Change } from '../../toolchains/family.js';
import { BY_PGOKIT, changed, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { Trained } from '../format.js';
import { flagDifference } from '../unit.js';
import { cratesThatRan, kindOf } from './crate-copies.js';

const WHY = 'names its symbols as in the training';

interface Package {
  name: string;
  version: string;
}

export function trainedSeedsLayer(profile: Trained, tree: Tree): Layer {
  const ran = cratesThatRan(profile);
  const trained = groupBy(
    profile.units.filter(({ flags }) => seedIn(flags)),
    ({ flags, sources }) => crateOf(flags, sources[0].path),
  );
  const locks = new Map<string, Package[]>();
  /** The crate that has each seed. rustc rejects two crates with the same name and seed. */
  const holders = new Map<string, string>();

  return (job, next) => {
    const { sources, flags, output, purpose } = job.step;
    const [own, source] = [seedIn(flags), sources[0]?.path];
    if (own === undefined || source === undefined || purpose) return next(job);
    const file = tree.name(tree.locate(job.cwd, source));
    const lock = lockAbove(tree.locate(job.cwd, output)) ?? path.join(tree.root, 'Cargo.lock');
    const locked = () => remember(locks, lock, () => lockedPackages(lock));
    const portable = flags.map((flag) => tree.portable(flag));
    const sameName = trained.get(crateOf(flags, file)) ?? [];
    const siblings = sameName.map((unit) => unit.sources[0].path);
    const candidates = sameName
      .map(({ flags, sources: [{ path: was }] }) => ({ flags, was, seed: seedIn(flags) ?? '' }))
      .filter(
        ({ was, seed }) =>
          seed === own || was === file || !hasOtherSuccessor(was, file, siblings, tree, locked),
      )
      .sort(
        (a, b) =>
          Number(b.seed === own) - Number(a.seed === own) ||
          Number(b.was === file) - Number(a.was === file) ||
          closeness(packageAt(b.was), packageAt(file)) - closeness(packageAt(a.was), packageAt(file)) ||
          flagDifference(a.flags, portable).length - flagDifference(b.flags, portable).length,
      );
    // Cargo never links two builds of one package together, so they may share a seed.
    const holder = `${job.cwd}\n${source}`;
    const isFree = (seed: string) => remember(holders, seed, () => holder) === holder;
    // Of several copies of the trained crate, follow the one that ran most.
    const hottest = ran.find(
      (unit) => unit.sources[0].path === candidates[0]?.was && kindOf(unit.flags) === kindOf(portable),
    );
    const seed =
      [seedIn(hottest?.flags ?? []) ?? [], ...candidates.map((each) => each.seed), own].flat().find(isFree) ??
      `${own}-2`;
    if (seed === own) return next(job);
    const withSeed = (words: readonly string[]) =>
      words.map((word) => (seedIn([word]) ? word.replace(own, seed) : word));
    const change: Change = { action: 'added', flags: [`-Cmetadata=${seed}`], by: BY_PGOKIT, why: WHY };
    // Update `step.flags` too: the ledger and BOLT find the matching trained compile by the seed there.
    return next(
      changed({ ...job, step: { ...job.step, flags: withSeed(flags) } }, withSeed(job.args), change),
    );
  };
}

/** Includes the root file, because a package's library and executable often have the same name. */
const crateOf = (flags: readonly string[], file: string) =>
  `${flags.find((flag) => flag.startsWith('--crate-name')) ?? ''} ${path.basename(file)}`;

/** Cargo unpacks a release into a folder such as `serde-1.0.200`. */
function packageAt(file: string): Package | undefined {
  const [, name, version] = /^(?:.*[/\\])?([\w-]+?)-(\d+\.\d+\.\d+[\w.+-]*)[/\\]/.exec(file) ?? [];
  return name && version ? { name, version } : undefined;
}

/** The number of leading components that agree, in the name and then the version. */
function closeness(a: Package | undefined, b: Package | undefined): number {
  if (!a || !b) return 0;
  const partsOf = ({ name, version }: Package) => [name, ...version.split('.')];
  const [first, second] = [partsOf(a), partsOf(b)];
  const differs = first.findIndex((part, at) => part !== second[at]);
  return differs < 0 ? first.length : differs;
}

/**
 * Whether the crate that was trained at `was` is succeeded by a crate other than `file`, which may be compiled later. A
 * release's successor is the closest release in the lock file that is not closer to one of its trained `siblings`.
 */
function hasOtherSuccessor(
  was: string,
  file: string,
  siblings: readonly string[],
  tree: Tree,
  locked: () => Package[],
): boolean {
  const [before, now] = [packageAt(was), packageAt(file)];
  // Cargo's home keeps checkouts that are no longer used, so a file there proves nothing.
  if (!before) return !was.startsWith('<cargo>') && isFile(tree.path(was));
  const releases = locked().filter(({ name }) => name === before.name);
  // This is not the build's lock file, as under `cargo install` without `--locked`.
  if (now?.name === before.name && !releases.some(({ version }) => version === now.version)) return false;
  const [successor] = releases
    .filter((each) => siblings.every((other) => closeness(each, packageAt(other)) <= closeness(each, before)))
    .sort((a, b) => closeness(b, before) - closeness(a, before) || newestFirst(a.version, b.version));
  if (!successor) return false;
  return now ? successor.name !== now.name || successor.version !== now.version : releases.length > 1;
}

function lockAbove(file: string): string | undefined {
  const folder = path.dirname(file);
  const lock = path.join(folder, 'Cargo.lock');
  return isFile(lock) ? lock : folder === file ? undefined : lockAbove(folder);
}

/** Cargo has brought the lock file up to date before it starts a compiler. */
const lockedPackages = (lock: string): Package[] =>
  isFile(lock) ? ((parseToml(readText(lock)).package as unknown as Package[] | undefined) ?? []) : [];
