// What the builds of a search reuse from each other: configured trees and compiles.
import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { byCodePoint } from '../../base/collections.js';
import { REFINEMENTS } from '../../formats/formats.js';
import { AFTER_COUNTING } from '../../ingredients/recipe.js';
import { inputFiles } from '../../intercept/recording.js';
import { namedFiles, Uncacheable, type CachePlan, type CacheSite } from '../../toolchains/caching.js';
import type { Job } from '../../toolchains/family.js';
import { withSpared, type Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { ReuseLayers } from '../layers.js';
import { countsDigest, type BuildPlan } from '../spec.js';
import type { TrialScope } from './compile-cache.js';
import { ConfiguredTrees } from './configured-trees.js';

/** These refinements rewrite linked files, and change no compile. */
const AFTER_LINKING = REFINEMENTS.flatMap((format) => (format.apply ? format.name : []));

/** The build that takes the first counts needs none of the ingredients that act after the counters are placed. */
const forCounting = (job: Job): Job => withSpared(job, AFTER_COUNTING);

export class Reuse {
  readonly trees: ConfiguredTrees;
  private steps = 0;
  /** Ties an entry to this search, where its key lacks the tools and the system's files. */
  private readonly id = randomUUID();

  constructor(folder: string) {
    this.trees = new ConfiguredTrees(path.join(folder, 'trees'));
  }

  /** Grows each time that a build reuses something. */
  get count(): number {
    return this.trees.reused + this.steps;
  }

  /** `caching` makes a layer of the cache of compiles. */
  layers({ spec, profile }: BuildPlan, tree: Tree, caching: (scope: TrialScope) => Layer): ReuseLayers {
    const isFinalCode =
      spec.purpose !== 'instrumented' || AFTER_LINKING.includes(spec.group.refinement?.name ?? '');
    const formats = Object.entries(profile?.counts ?? {});
    const counts = formats.flatMap(([name, each]) =>
      AFTER_LINKING.includes(name) ? [] : countsDigest(each),
    );
    // Such a refinement runs the same link twice: once to instrument it, and once to optimize it. That is costly where
    // one step compiles and links, as in rustc. The cache of compiles has the LTO links of GCC and Clang.
    const linksTwice = isFinalCode && formats.some(([name]) => AFTER_LINKING.includes(name));
    const onReuse = () => this.steps++;
    const objects = new Set<string>();
    return {
      lean(job, next) {
        if (!job.step.link && !job.step.purpose) objects.add(tree.locate(job.cwd, job.step.output));
        return next(isFinalCode || profile ? job : forCounting(job));
      },
      compiles: caching({
        ...{ onReuse, servesAnyCopy: true },
        plan: (job, site) => job.toolchain.family.planCaching?.(job, site) ?? planRoughly(job, site, this.id),
        inputsOf: ({ step, skip }) =>
          isFinalCode && !step.link && !step.purpose
            ? { 'the counts': [counts, profile?.settings, skip] }
            : undefined,
      }),
      links: caching({
        ...{ onReuse, servesAnyCopy: false },
        inputsOf: ({ step }) =>
          linksTwice && step.link && step.sources.length > 0 && !step.purpose
            ? { 'the counts': [counts, this.id] }
            : undefined,
        plan: (job, site) => planLink(job, site, objects),
      }),
    };
  }
}

/** For a family that only writes a dependency file. */
function planRoughly(job: Job, site: CacheSite, search: string): CachePlan {
  const { args, step, toolchain } = job;
  const { family } = toolchain;
  const listing = family.dependencies?.(job, `${step.output}.pgokit-reads`);
  if (!listing) throw new Uncacheable(`the cache does not know ${family.name}`);
  const isMacro = (word: string, index: number) => /^[-/]D/.test(word) || args[index - 1] === '-D';
  const flags = args.map((word, index) => (isMacro(word, index) ? word : site.portable(word)));
  return {
    inputs: { 'the flags': flags, 'the compiler': [toolchain.id, search], ...namedFiles(args, site) },
    args: family.addFlags(args, listing.flags ?? []),
    dependencyFile: listing.file,
    isOwnFile: listing.flags !== undefined,
    sideOutputs: [],
    mayHidePath: true,
  };
}

/** Through a crate's dependencies, a link reads objects that it does not name, so all `objects` count. */
function planLink({ args, step }: Job, site: CacheSite, objects: ReadonlySet<string>): CachePlan {
  const read = [...inputFiles(step.inputs, site.locate), ...[...objects].sort(byCodePoint)];
  return {
    inputs: { 'the flags': args, 'an object': read.map(site.digestOf), ...namedFiles(args, site) },
    args,
    // A flag may name an output, as in `-Wl,-Map=app.map`. rustc writes a dependency file beside its program.
    sideOutputs: [...args.flatMap((word) => word.split(/[=,]/)), `${step.output}.d`],
    mayHidePath: true,
  };
}
