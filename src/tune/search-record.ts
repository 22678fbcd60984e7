// What `tune --resume` needs of a search. It is saved after each recipe.
import { createRequire } from 'node:module';
import { unique } from '../base/collections.js';
import { note, NOTHING_TO_DO } from '../base/diagnostic.js';
import { plural } from '../base/wording.js';
import type { Build } from '../build/builder.js';
import { countsDigest } from '../build/spec.js';
import type { Context } from '../context/context.js';
import { Store, type CacheKey } from '../store/store.js';
import { lastingVariables } from '../system/host.js';
import { ProfileCache } from './profile-cache.js';
import { isAllowed, type SearchSettings } from './search.js';
import type { SearchScope } from './search-space.js';
import type { RecipeRecord } from './tournament.js';

interface SavedSearch {
  records: readonly RecipeRecord[];
  /** The names of the workloads that were measured. */
  workloads: string[];
}

const { version } = createRequire(import.meta.url)('pgokit/package.json') as { version: string };

const SETTINGS_AFTER_THE_BUILD = 'train bench test artifacts measure tune recipe package cure_budget'.split(
  ' ',
);

const projectInputs = ({ config, env, input }: Context, { snapshot, ledger }: Build) => ({
  pgokit: version,
  'the sources': snapshot?.digest,
  'the build settings': Object.entries(config).filter(([key]) => !SETTINGS_AFTER_THE_BUILD.includes(key)),
  'the environment': lastingVariables(env),
  // A compiler that the build itself made has no file version, and follows from the sources.
  'a compiler': unique(ledger.compiles().flatMap(({ toolchain }) => toolchain.fileVersion ?? [])).sort(),
  'the workloads': [config.train, config.bench, config.test, config.artifacts],
  'the standard input': input,
});

export class SearchRecord {
  /** The earlier search, without the records of the recipes that have to be tried again. */
  readonly earlier: SavedSearch | undefined;
  readonly profiles: ProfileCache;
  private readonly store: Store;
  private readonly key: CacheKey;

  constructor(context: Context, baseline: Build, settings: SearchSettings & SearchScope, resume = false) {
    const inputs = {
      ...projectInputs(context, baseline),
      '`change_compiler`': context.config.tune.change_compiler,
      '--shard': settings.shard ?? null,
      '--from': settings.finalists.map(countsDigest),
    };
    this.store = new Store(context.state.privateFolder('search'));
    this.key = { name: 'search', inputs };
    this.profiles = new ProfileCache(this.store, (name) => ({ ...this.key, name }), settings.finalists);
    const saved = resume ? this.load(context, settings) : undefined;
    if (!saved) {
      this.store.deleteAllBut([]);
      return;
    }
    // What is allowed may have changed either way, as when `--write` has replaced a recipe that lost.
    const isOpenAgain = ({ isUnfinished, isUnavailable, preview, standing, row }: RecipeRecord) =>
      isUnfinished ?? isUnavailable ?? (isAllowed(row.recipe, settings) ? preview : standing);
    this.earlier = { ...saved, records: saved.records.filter((record) => !isOpenAgain(record)) };
    context.reuseStage(`the search of ${plural(this.earlier.records.length, 'recipe')}`);
  }

  save(records: readonly RecipeRecord[], workloads: string[]): void {
    this.store.put<SavedSearch>(this.key, {}, { records, workloads });
  }

  private load({ report }: Context, settings: SearchSettings): SavedSearch | undefined {
    const found = this.store.get<SavedSearch>(this.key);
    const stillCounts = ({ standing, row }: RecipeRecord) =>
      !standing?.hasLed || isAllowed(row.recipe, settings);
    if ('facts' in found && found.facts.records.every(stillCounts)) return found.facts;
    const reason = 'miss' in found ? found.miss : 'a leader had ingredients that are no longer allowed';
    report(
      note('search-restarted', `The search starts from the beginning, because ${reason}.`, NOTHING_TO_DO),
    );
    return undefined;
  }
}
