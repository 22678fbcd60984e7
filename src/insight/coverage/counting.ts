// Builds with line counters, runs the workloads, and keeps what `bench` counted apart from the training.
import { Failure } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import { workloadName } from '../../config/schema.js';
import type { Entry } from '../../intercept/ledger.js';
import type { Pass } from '../../phases/instrument.js';
import { reportSkipped } from '../../pipeline/accounting.js';
import { lastingCompiles, type Build } from '../../pipeline/build.js';
import { Training, trainingItems, type TrainingItem } from '../../pipeline/counting.js';
import { planPasses } from '../../pipeline/passes.js';
import type { Session } from '../../pipeline/session.js';
import { combineProfiles } from '../../profile/combine.js';
import { emptyProfile, totalCounts, type Profile } from '../../profile/profile.js';
import { FAMILIES } from '../../toolchains/families.js';
import { passSuffix, type Watch, type Workshop } from '../workshop.js';
import { GccLines } from './gcc-lines.js';
import { LineCounts } from './line-counts.js';
import { addLlvmLines, llvmCovBeside } from './llvm-lines.js';

export interface Counted {
  /** Of the training, with no weights. */
  lines: LineCounts;
  /** With their weights, as the optimizer would see them. */
  train: Profile;
  bench: Profile | undefined;
  /** The last instrumented build, which holds the generated sources. */
  build: Build;
}

const LEANEST = { name: 'coverage', kind: 'front-end', valueProfiling: false, givesUp: '' } as const;

/** Those passes that have a compiler which can count lines. */
export function coveragePasses(session: Session, baseline: Build, compiles: Entry[]): Pass[] {
  const able = FAMILIES.flatMap(({ name, profiling }) =>
    profiling && (profiling.kind === 'gcov' || profiling.lineCounts) ? name : [],
  );
  const formats = new Set(
    compiles.flatMap(({ toolchain, format }) => (able.includes(toolchain.family) ? (format ?? []) : [])),
  );
  return planPasses(session, baseline, LEANEST, compiles)
    .filter((pass) => Object.values(pass.formats).some((format) => format && formats.has(format)))
    .map((pass) => ({ ...pass, countsLines: true }));
}

/** rustc takes no folder for line counts, which matters where pgokit's own code does not save them. */
export const withCountsInRawFolder = (build: Build, { countsLines, rawFolder }: Pass): Build =>
  countsLines ? { ...build, env: { ...build.env, LLVM_PROFILE_FILE: `${rawFolder}/%m.profraw` } } : build;

export async function countLines(
  session: Session,
  workshop: Workshop,
  baseline: Build,
  withBench: boolean,
): Promise<Counted> {
  const passes = coveragePasses(session, baseline, workshop.compiles);
  const benchItems = session.config.bench.map((workload) => ({
    name: workloadName(workload),
    weight: workload.weight,
    workload,
  }));
  const train = new Workloads(session, 'train', trainingItems(session));
  const bench = withBench && benchItems.length > 0 ? new Workloads(session, 'bench', benchItems) : undefined;
  const lines = new LineCounts();
  let last: Build | undefined;

  for (const [index, pass] of passes.entries()) {
    const suffix = passSuffix(passes, index);
    const gcc = new GccLines(workshop.scratch('notes'));
    const watch: Watch = (phase, tree) => ({ ...phase, layers: [...phase.layers, gcc.keepingNotes(tree)] });
    const build = withCountsInRawFolder(await workshop.instrumented(baseline, pass, suffix, watch), pass);
    // An unoptimized build is as good as any for counting lines.
    reportSkipped(
      session,
      lastingCompiles(build).map((entry) => ({ ...entry, optimized: true })),
    );
    const { merger } = pass;
    if (merger !== undefined) llvmCovBeside(merger);

    const { llvm, gcov } = await session.stage(`training${suffix}`, () => train.run(build, pass));
    if (bench) await session.stage(`bench${suffix}`, () => bench.run(build, pass));
    await session.stage(`line counts${suffix}`, async () => {
      await gcc.add(session, build, gcov, lines);
      if (merger === undefined) return;
      const { snapshot } = workshop.copies;
      await addLlvmLines(
        session,
        { build, snapshot, merger, llvm, scratch: workshop.scratch('llvm') },
        lines,
      );
    });
    build.close();
    last = build;
  }
  if (!last) {
    const fix = 'Line coverage is for C and C++ with Clang or GCC, and for Rust.';
    throw new Failure('nothing-to-profile', 'None of the compilers in this build can count lines.', fix);
  }
  return { lines, train: train.weighed(), bench: bench?.weighed(), build: last };
}

class Workloads {
  private readonly counted = new Map<TrainingItem, Profile>();

  constructor(
    private readonly session: Session,
    private readonly role: 'train' | 'bench',
    private readonly items: readonly TrainingItem[],
  ) {}

  /** Returns this pass's counts, summed as they are. A workload may well reach none of one pass's code. */
  async run(build: Build, pass: Pass): Promise<Profile> {
    let all = emptyProfile(pass.settings);
    for (const [index, item] of this.items.entries()) {
      const log = this.session.state.path('logs', `coverage-${this.role}-${index + 1}`);
      const profile = await new Training(this.session, []).count(build, pass, item, log);
      all = combineProfiles(all, profile);
      const earlier = this.counted.get(item);
      this.counted.set(item, earlier ? combineProfiles(earlier, profile) : profile);
      this.session.emit({ type: 'progress', done: index + 1, expected: this.items.length, unit: 'workload' });
    }
    return all;
  }

  weighed(): Profile {
    const profiles = [...this.counted].map(([{ name, weight }, profile]) => ({
      ...profile,
      workloads: [{ name, weight, counts: totalCounts(profile) }],
    }));
    const silent = profiles.flatMap(({ workloads }) => workloads).filter(({ counts }) => counts === 0);
    const [first, ...others] = profiles;
    if (first && silent.length === 0) return combineProfiles(first, ...others);
    throw new Failure(
      'no-counts',
      `No instrumented code ran in the [[${this.role}]] ${listSome(silent.map(({ name }) => `\`${name}\``))}.`,
      'Make it run the program that the build makes, by a path relative to the root, and not an installed copy.',
    );
  }
}
