// What `tune --resume` needs of a search, kept after each recipe.
import path from 'node:path';
import { note } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { plural } from '../base/wording.js';
import type { Context } from '../context/context.js';
import type { Resumption } from '../build/resume.js';
import type { Profile } from '../profile/profile.js';
import { intactProfile, saveProfile } from '../profile/saved.js';
import { remove } from '../system/files.js';
import type { Recipe } from '../ingredients/recipe.js';
import { Lender, type Loan } from './lender.js';
import { isAllowed, type Wishes } from './search.js';
import type { Verdict } from './tournament.js';

interface Saved {
  verdicts: readonly Verdict[];
  workloads: string[];
  matches: [key: string, match: number][];
  cured: Recipe[];
}

const STAGE = 'search';

export class SearchRecord {
  /** Those of the earlier search that still stand, and the workloads that gave them. */
  readonly earlier: Pick<Saved, 'verdicts' | 'workloads'> | undefined;
  readonly lender: Lender = new Lender();
  private readonly written = new WeakSet<Profile>();

  constructor(
    private readonly context: Context,
    private readonly resumption: Resumption,
    wishes: Wishes,
    resume = false,
  ) {
    const saved = resume ? this.recall(wishes) : undefined;
    if (!saved) {
      resumption.forget(STAGE);
      remove(this.folderOf());
      return;
    }
    const loans = saved.matches.flatMap(([key, match]): [string, Loan][] => {
      const profile = intactProfile(this.folderOf(key), () => undefined);
      if (profile) this.written.add(profile);
      return profile ? [[key, { profile, match }]] : [];
    });
    this.lender = new Lender(new Map(loans), saved.cured);
    // What is allowed may have changed either way, as when `--write` has replaced a recipe that lost.
    const isOpenAgain = ({ isUnfinished, isUnavailable, preview, standing, row }: Verdict) =>
      isUnfinished ?? isUnavailable ?? (isAllowed(row.recipe, wishes) ? preview : standing);
    this.earlier = { ...saved, verdicts: saved.verdicts.filter((verdict) => !isOpenAgain(verdict)) };
    context.reuseStage(`the search of ${plural(this.earlier.verdicts.length, 'recipe')}`);
  }

  save(verdicts: readonly Verdict[], workloads: string[]): void {
    const { loans, cured } = this.lender;
    for (const [key, { profile }] of loans) {
      if (!this.written.has(profile)) saveProfile(profile, this.folderOf(key));
      this.written.add(profile);
    }
    const matches = [...loans].map(([key, { match }]): [string, number] => [key, match]);
    this.resumption.keep(STAGE, STAGE, this.inputs(), {
      verdicts,
      workloads,
      matches,
      cured,
    } satisfies Saved);
  }

  private recall(wishes: Wishes): Saved | undefined {
    const kept = this.resumption.recall(STAGE, STAGE, this.inputs());
    const saved = 'product' in kept ? (kept.product as Saved) : undefined;
    if (saved?.verdicts.every(({ standing, row }) => !standing?.hasLed || isAllowed(row.recipe, wishes)))
      return saved;
    const reason = 'reason' in kept ? kept.reason : 'a leader had ingredients that are no longer allowed';
    this.context.report(
      note('search-restarted', `The search starts from the beginning, because ${reason}.`, 'Nothing to do.'),
    );
    return undefined;
  }

  private inputs() {
    const { config, input } = this.context;
    return {
      'the workloads': [config.train, config.bench, config.test, config.artifacts],
      'the standard input': input,
      '`change_compiler`': config.tune.change_compiler,
    };
  }

  private folderOf(key?: string): string {
    return path.join(this.context.state.privateFolder('searched'), key === undefined ? '' : shortDigest(key));
  }
}
