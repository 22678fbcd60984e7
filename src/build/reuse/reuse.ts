// What the builds of a search take from each other, and at which layer.
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { REFINEMENTS } from '../../formats/formats.js';
import type { Job } from '../../toolchains/family.js';
import type { Layer } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import type { BuildSpec } from '../builder.js';
import type { Bystanders } from './bystanders.js';
import { ConfiguredTrees } from './configured-trees.js';
import { StepCache } from './step-cache.js';

/** These refinements rewrite linked files, and leave every compile as it is. */
const AFTER_LINKING = REFINEMENTS.flatMap((format) => (format.apply ? format.name : []));

/** The first counts are taken before these act, so they would only make that build slow to compile. Not so GCC's LTO. */
const AFTER_COUNTING = ['rust_lto', 'switches'] as const;

function onlyToCount(job: Job, isFirstRound: boolean): Job {
  if (job.step.purpose) return job;
  const lean = job.toolchain.family.recipes?.withLinesOnly?.(job) ?? job;
  return isFirstRound ? { ...lean, spared: [...(job.spared ?? []), ...AFTER_COUNTING] } : lean;
}

export class Reuse {
  readonly trees: ConfiguredTrees;
  /** Known once a first build has been verified. */
  bystanders: Bystanders | undefined;
  private readonly steps: StepCache;
  /** Counts that are lent are the same object. */
  private readonly countsNumbers = new Map<unknown, number>();

  constructor(folder: string) {
    this.trees = new ConfiguredTrees(path.join(folder, 'trees'));
    this.steps = new StepCache(path.join(folder, 'steps'));
  }

  /** Grows with each thing that a build has taken from another. */
  get count(): number {
    return this.trees.reused + this.steps.reused + (this.bystanders?.reused ?? 0);
  }

  /** `lean` goes outside the recipe's layers, `compiles` outside the profile's, whose files differ from copy to copy, and `links` inside all. */
  layers(spec: BuildSpec, tree: Tree): Record<'lean' | 'compiles' | 'links', Layer> {
    const profile = 'profile' in spec ? spec.profile : undefined;
    const isFinalCode =
      spec.purpose !== 'instrumented' || AFTER_LINKING.includes(spec.group.refinement?.name ?? '');
    const formats = Object.entries(profile?.counts ?? {});
    const counts = formats.flatMap(([name, value]) =>
      AFTER_LINKING.includes(name) ? [] : remember(this.countsNumbers, value, () => this.countsNumbers.size),
    );
    // Such a refinement links twice in the same way, once to count and once to apply.
    const linksTwice = isFinalCode && formats.some(([name]) => AFTER_LINKING.includes(name));
    const layer = this.steps.layersIn(tree);
    const sparing: Layer = this.bystanders?.layerIn(tree) ?? ((job, next) => next(job));
    return {
      lean: (job, next) => sparing(isFinalCode ? job : onlyToCount(job, !profile), next),
      compiles: layer(({ step }) => (step.purpose ? [] : isFinalCode && !step.link ? counts : undefined)),
      links: layer(({ step }) => (linksTwice && step.link && !step.purpose ? counts : undefined)),
    };
  }
}
