// What `tune --resume` needs of a search. It is saved after each recipe.
import { note } from '../base/diagnostic.js';
import { plural } from '../base/wording.js';
import { workloadInputs, type Resumption } from '../build/resume.js';
import type { Context } from '../context/context.js';
import { Store, type CacheKey } from '../store/store.js';
import { ProfileCache } from './profile-cache.js';
import { isAllowed, type Wishes } from './search.js';
import type { Verdict } from './tournament.js';

interface SavedSearch {
  verdicts: readonly Verdict[];
  /** The names of the workloads that were measured. */
  workloads: string[];
}

export class SearchRecord {
  /** The earlier search, without the verdicts of the recipes that have to be tried again. */
  readonly earlier: SavedSearch | undefined;
  readonly profiles: ProfileCache;
  private readonly store: Store;
  private readonly key: CacheKey;

  constructor(context: Context, resumption: Resumption, wishes: Wishes, resume = false) {
    const inputs = { ...workloadInputs(context), '`change_compiler`': context.config.tune.change_compiler };
    this.store = new Store(context.state.privateFolder('search'));
    this.key = resumption.keyOf('search', inputs);
    this.profiles = new ProfileCache(this.store, (name) => ({ ...this.key, name }));
    const saved = resume ? this.load(context, wishes) : undefined;
    if (!saved) {
      this.store.deleteAllBut([]);
      return;
    }
    // What is allowed may have changed either way, as when `--write` has replaced a recipe that lost.
    const isOpenAgain = ({ isUnfinished, isUnavailable, preview, standing, row }: Verdict) =>
      isUnfinished ?? isUnavailable ?? (isAllowed(row.recipe, wishes) ? preview : standing);
    this.earlier = { ...saved, verdicts: saved.verdicts.filter((verdict) => !isOpenAgain(verdict)) };
    context.reuseStage(`the search of ${plural(this.earlier.verdicts.length, 'recipe')}`);
  }

  save(verdicts: readonly Verdict[], workloads: string[]): void {
    this.store.put<SavedSearch>(this.key, {}, { verdicts, workloads });
  }

  private load({ report }: Context, wishes: Wishes): SavedSearch | undefined {
    const found = this.store.get<SavedSearch>(this.key);
    const stillCounts = ({ standing, row }: Verdict) => !standing?.hasLed || isAllowed(row.recipe, wishes);
    if ('facts' in found && found.facts.verdicts.every(stillCounts)) return found.facts;
    const reason = 'miss' in found ? found.miss : 'a leader had ingredients that are no longer allowed';
    report(
      note('search-restarted', `The search starts from the beginning, because ${reason}.`, 'Nothing to do.'),
    );
    return undefined;
  }
}
