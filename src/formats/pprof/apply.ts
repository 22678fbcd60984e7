// Applies a pprof profile with `go build -pgo`. Go does not report what it used, so that is estimated from the sources.
import path from 'node:path';
import { groupBy, remember } from '../../base/collections.js';
import { sha256 } from '../../base/digest.js';
import { fileHolds, isFile, writeWhole } from '../../system/files.js';
import type { GoPackage } from '../../toolchains/go/listing.js';
import { goOf, ownOverlay, withSoleFlag } from '../../toolchains/go/overlay.js';
import type { Job } from '../../toolchains/family.js';
import { withFacts, type Facts, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { Applier } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { PackageSource } from './call-sites.js';
import { programFunctions, weightOf, type GoCall, type GoFunction, type PprofCounts } from './counts.js';
import { printPprof } from './files.js';
import { packageDigest, sourcesOf } from './packages.js';
import { movedSymbol, splitSymbol } from './symbols.js';

/** Go matches each call site separately. A function counts as used if the matched sites have this share of its time. */
const PLACED_SHARE = 0.95;

/** All commands of a build get the same file, because Go recompiles the standard library for each new profile. */
export class PprofApplier implements Applier {
  private readonly files = new Map<string, string>();

  constructor(
    private readonly counts: PprofCounts,
    private readonly folder: string,
  ) {}

  flags(): Promise<string[]> {
    return Promise.resolve(this.counts.functions.length > 0 ? [`-pgo=${this.fileFor([])}`] : []);
  }

  async compile(job: Job, _probed: ProbeResult, next: RunJob): Promise<Outcome> {
    if (this.counts.functions.length === 0) return next(job);
    const { verb, packages } = goOf(job);
    const tested = packages.flatMap((each) => (verb === 'test' && each.isMain ? each.path : []));
    const file = this.fileFor(tested);
    const outcome = await next(withSoleFlag(job, '-pgo', file, 'applies the profile'));
    // Go records the profile's file name in the executable. One that `go run` or `go test` ran is already deleted.
    const { output, otherOutputs = [], runsProgram } = job.step;
    const namesProfile = (program: string) => isFile(program) && fileHolds(program, [path.basename(file)]);
    const wasApplied = outcome.status === 0 && (runsProgram || [output, ...otherOutputs].every(namesProfile));
    return wasApplied ? withFacts(outcome, { usage: usageIn(job, programFunctions(this.counts)) }) : outcome;
  }

  /** `tested` lists the main packages under test, whose symbols have the package's path instead of `main`. */
  private fileFor(tested: readonly string[]): string {
    return remember(this.files, tested.join(), () => {
      const functions = this.counts.functions.map((fn) => {
        const home = fn.origin?.package ?? tested[0];
        if (home === undefined || !tested.includes(home)) return fn;
        const inTest = (symbol: string) => movedSymbol(symbol, 'main', home);
        const calls = fn.calls.map(([offset, callee, weight]): GoCall => [offset, inTest(callee), weight]);
        return { ...fn, name: inTest(fn.name), calls };
      });
      const bytes = printPprof(functions);
      const file = path.join(this.folder, `pgokit-${sha256(bytes).slice(0, 16)}.pgo`);
      writeWhole(file, bytes);
      return file;
    });
  }
}

/** A function's samples count as used if its package is unchanged since the training, or its calls are on the same lines. */
function usageIn(job: Job, functions: readonly GoFunction[]): Facts['usage'] {
  const go = goOf(job);
  const overlay = ownOverlay(go);
  const byName = groupBy(go.packages, (each) => (each.isMain ? 'main' : each.path));
  const packagesOf = (name: string): GoPackage[] => byName.get(splitSymbol(name).package || 'runtime') ?? [];
  const [digests, sources] = [new Map<GoPackage, string>(), new Map<GoPackage, PackageSource>()];
  const digestOf = (each: GoPackage) => remember(digests, each, () => packageDigest(each, overlay));
  const sourceOf = (each: GoPackage) =>
    remember(sources, each, () => new PackageSource(sourcesOf(each, overlay)));
  const isGone = (callee: string) =>
    !packagesOf(callee).some((each) => each.isStandard || each.hasC || sourceOf(each).declares(callee));

  function fits({ name, file, calls }: GoFunction, home: GoPackage): boolean {
    // Assembly, wrappers and cgo's glue have no source to compare.
    const { dir, base, ext } = path.posix.parse(file);
    if (ext !== '.go' || base.startsWith('_cgo_')) return true;
    // The standard library defines some functions outside the package that their symbols name.
    if (home.isStandard && dir !== path.basename(home.folder)) return true;
    const placed = sourceOf(home).placedCalls(name, calls);
    if (!placed) return false;
    return weightOf(placed.filter(([, callee]) => !isGone(callee))) >= PLACED_SHARE * weightOf(calls);
  }

  const usage = { used: [] as number[], mismatched: [] as number[] };
  for (const [position, fn] of functions.entries()) {
    const { name, origin } = fn;
    const homes = packagesOf(name).filter((each) => !origin || each.path === origin.package);
    const isUnchanged = origin && packagesOf(name).some((each) => digestOf(each) === origin.digest);
    if (isUnchanged || homes.some((home) => fits(fn, home))) usage.used.push(position);
    else if (homes.length > 0) usage.mismatched.push(position);
  }
  return usage;
}
