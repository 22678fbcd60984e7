// What the builds of a search reuse from each other: configured trees, compiles and links.
import path from 'node:path';
import { REFINEMENTS } from '../../formats/formats.js';
import { AFTER_COUNTING } from '../../ingredients/recipe.js';
import type { Job } from '../../toolchains/family.js';
import type { Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { ReuseLayers } from '../layers.js';
import { countsDigest, type BuildPlan } from '../spec.js';
import { ConfiguredTrees } from './configured-trees.js';
import { StepCache } from './step-cache.js';

/** These refinements rewrite linked files, and change no compile. */
const AFTER_LINKING = REFINEMENTS.flatMap((format) => (format.apply ? format.name : []));

/** A build that is only trained needs no full debug info, nor the ingredients that act after the counters are placed. */
function forTrainingOnly(job: Job, isFirstCycle: boolean): Job {
  if (job.step.purpose) return job;
  const lean = job.toolchain.family.recipes?.withLinesOnly?.(job) ?? job;
  return isFirstCycle ? { ...lean, spared: [...(job.spared ?? []), ...AFTER_COUNTING] } : lean;
}

export class Reuse {
  readonly trees: ConfiguredTrees;
  /** Skips the links of unused programs, which are known once a first build has been verified. */
  linkSkipper: { readonly reused: number; layerIn(tree: Tree): Layer } | undefined;
  private readonly steps: StepCache;

  constructor(folder: string) {
    this.trees = new ConfiguredTrees(path.join(folder, 'trees'));
    this.steps = new StepCache(path.join(folder, 'steps'));
  }

  /** Grows each time that a build reuses something. */
  get count(): number {
    return this.trees.reused + this.steps.reused + (this.linkSkipper?.reused ?? 0);
  }

  layers({ spec, profile }: BuildPlan, tree: Tree): ReuseLayers {
    const isFinalCode =
      spec.purpose !== 'instrumented' || AFTER_LINKING.includes(spec.group.refinement?.name ?? '');
    const formats = Object.entries(profile?.counts ?? {});
    const counts = formats.flatMap(([name, each]) =>
      AFTER_LINKING.includes(name) ? [] : countsDigest(each),
    );
    // Such a refinement runs the same link twice: once to instrument it, and once to optimize it.
    const linksTwice = isFinalCode && formats.some(([name]) => AFTER_LINKING.includes(name));
    const caching = this.steps.layersIn(tree);
    const skipping: Layer = this.linkSkipper?.layerIn(tree) ?? ((job, next) => next(job));
    return {
      lean: (job, next) => skipping(isFinalCode ? job : forTrainingOnly(job, !profile), next),
      compiles: caching(({ step }) => (step.purpose ? [] : isFinalCode && !step.link ? counts : undefined)),
      links: caching(({ step }) => (linksTwice && step.link && !step.purpose ? counts : undefined)),
    };
  }
}
