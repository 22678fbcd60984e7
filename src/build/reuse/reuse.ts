// What the builds of a search reuse from each other: configured trees and compiles.
import path from 'node:path';
import { REFINEMENTS } from '../../formats/formats.js';
import { AFTER_COUNTING } from '../../ingredients/recipe.js';
import type { Job } from '../../toolchains/family.js';
import { withSpared, type Layer } from '../../toolchains/job.js';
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

  constructor(folder: string) {
    this.trees = new ConfiguredTrees(path.join(folder, 'trees'));
  }

  /** Grows each time that a build reuses something. */
  get count(): number {
    return this.trees.reused + this.steps;
  }

  /** `caching` makes a layer of the cache of compiles. */
  layers({ spec, profile }: BuildPlan, caching: (scope: TrialScope) => Layer): ReuseLayers {
    const isFinalCode =
      spec.purpose !== 'instrumented' || AFTER_LINKING.includes(spec.group.refinement?.name ?? '');
    const counts = Object.entries(profile?.counts ?? {}).flatMap(([name, each]) =>
      AFTER_LINKING.includes(name) ? [] : countsDigest(each),
    );
    return {
      lean: (job, next) => next(isFinalCode || profile ? job : forCounting(job)),
      compiles: caching({
        onReuse: () => this.steps++,
        inputsOf: ({ step, skip }) =>
          isFinalCode && !step.link && !step.purpose
            ? { 'the counts': [counts, profile?.settings, skip] }
            : undefined,
      }),
    };
  }
}
