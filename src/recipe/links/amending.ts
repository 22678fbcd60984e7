// How an ingredient whose scope is `link` is applied. Each link runs with the change, and the linked file is then examined.
// If the link failed or the file shows an obstacle, it runs again without the change, so the usual cost is one link.
import { groupBy } from '../../base/collections.js';
import { note, NOTHING_TO_DO, type Report } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import { isElfImage, linkageOf, type Linkage } from '../../binary/linkage.js';
import type { Context } from '../../context/context.js';
import { ingredientsIn, wordsFor, type ListedIngredient, type Recipe } from '../../ingredients/recipe.js';
import type { LinkIngredient } from '../../ingredients/table.js';
import type { Ledger } from '../../intercept/ledger.js';
import { errorExcerpt, firstErrorLine, withRustRendered } from '../../system/logs.js';
import type { Job } from '../../toolchains/family.js';
import { linksImage, withFacts, type Layer, type Outcome, type RunJob } from '../../toolchains/job.js';
import type { Tree } from '../../workspace/tree.js';
import { UnusableIngredient } from '../failure-kinds.js';

/** What is the same for all the links of one build. */
export interface LinkSetting {
  context: Context;
  recipe: Recipe;
  tree: Tree;
}

/** Returns an obstacle, which completes "Linked without it, because ...". */
type Examination = (linked: Linkage, file: string) => string | undefined;

export interface Amendment {
  job: Job;
  /** Why the file that this job linked is not acceptable. */
  obstacleIn?: Examination;
  /** Why this job failed, if the file from the unchanged link shows a reason. */
  causeOfFailure?: Examination;
}

/** The changed link, or the reason why there can be none, or nothing for a link that the ingredient does not concern. */
export type Amended = Amendment | string | undefined;

export type Amend = (job: Job, setting: LinkSetting, next: RunJob) => Promise<Amended> | Amended;

export const linkIngredientsIn = (recipe: Recipe) =>
  ingredientsIn(recipe).filter(({ scope }) => scope === 'link') as (ListedIngredient & {
    key: LinkIngredient;
  })[];

export function amending(
  amend: Amend,
  asked: ReturnType<typeof linkIngredientsIn>,
  setting: LinkSetting,
): Layer {
  return async (job, next) => {
    const { step } = job;
    const isEligible =
      linksImage(job) && asked.some(({ links }) => links?.kind === step.link) && step.target.os === 'linux';
    const amendment =
      isEligible && !step.purpose && !step.freestanding && !job.isUnamended
        ? await amend(job, setting, next)
        : undefined;
    if (amendment === undefined) return next(job);
    const withObstacle = (outcome: Outcome, obstacle: string | null) => {
      const own = Object.fromEntries(asked.map(({ key }) => [key, obstacle]));
      return withFacts(outcome, { obstacles: { ...outcome.facts.obstacles, ...own } });
    };
    if (typeof amendment === 'string') return withObstacle(await next(job), amendment);
    const file = setting.tree.locate(job.cwd, step.output);
    const examined = (outcome: Outcome, examine: Examination | undefined) =>
      examine && outcome.status === 0 && isElfImage(file) ? examine(linkageOf(file), file) : undefined;

    const amended = await next({ ...amendment.job, captureStderr: true });
    const obstacle = examined(amended, amendment.obstacleIn);
    if (amended.status === 0 && obstacle === undefined) return withObstacle(amended, null);
    const plain = await next(job);
    const cause = obstacle ?? examined(plain, amendment.causeOfFailure);
    return withObstacle(plain, cause ?? `the link fails with it: ${linkerError(amended.stderr)}`);
  };
}

function linkerError(stderr: string): string {
  const lines = withRustRendered(stderr).split('\n');
  return firstErrorLine(
    errorExcerpt(lines.find((line) => /(multiple|duplicate|undefined) \w+/.test(line)) ?? stderr),
  ).trim();
}

/** Fails if no file took one of these ingredients, and names the files that do without. */
export function reportObstacles(report: Report, recipe: Recipe, ledger: Ledger): void {
  const links = ledger.links();
  for (const ingredient of linkIngredientsIn(recipe)) {
    const { key, mayFailWith = '' } = ingredient;
    const title = wordsFor(recipe, ingredient).join();
    const reasons = [...groupBy(links, ({ obstacles }) => obstacles?.[key])].flatMap(([obstacle, group]) =>
      obstacle ? `${listSome(group.map(({ output }) => output))}, because ${obstacle}` : [],
    );
    if (links.some(({ obstacles }) => obstacles?.[key] === null)) {
      for (const reason of reasons)
        report(note('ingredient-left-out', `Linked without ${title}: ${reason}.`, NOTHING_TO_DO));
      continue;
    }
    const why =
      reasons.length > 0
        ? `It was left out of ${reasons.join('; and of ')}.`
        : `The build links no ${ingredient.links?.noun ?? 'file'} for Linux.`;
    const otherwise = mayFailWith in recipe ? ` It may also work without \`${mayFailWith}\`.` : '';
    throw new UnusableIngredient(
      key,
      `No file could be linked with ${title}. ${why}`,
      `Take \`${key}\` out of the recipe.${otherwise}`,
    );
  }
}
