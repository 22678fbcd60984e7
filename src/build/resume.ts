// Lets `--resume` skip each stage whose inputs have not changed since it last finished.
import { createRequire } from 'node:module';
import type { Context } from '../context/context.js';
import { Store, type CacheKey, type NewFiles, type StoreEntry } from '../store/store.js';

/** What a stage's product depends on, under names that read well before "changed". */
export type StageInputs = Record<string, unknown>;

export interface ResumableStage<Product, Facts> {
  name: string;
  /** In addition to those of every stage. A stage without inputs always runs. */
  inputs: StageInputs | undefined;
  /** `reason` says why the saved product could not be used. */
  make(reason: string | undefined): Promise<Product>;
  /** Returns undefined for a product that cannot be restored. */
  save(product: Product): Promise<SavedStage<Facts>> | SavedStage<Facts>;
  /** Checks what a key cannot hold. Returns the reason if the saved product is out of date. */
  whyStale?(facts: Facts): Promise<string | undefined>;
  restore(entry: StoreEntry<Facts>): Promise<Product> | Product;
}

type SavedStage<Facts> = { facts: Facts; files?: NewFiles } | undefined;

const { version } = createRequire(import.meta.url)('pgokit/package.json') as { version: string };

/** Variables that differ from one shell or one CI attempt to the next, and that no build should read. */
const VOLATILE =
  /^(_|SHLVL|OLDPWD|PWD|TERM\w*|COLUMNS|LINES|WINDOWID|(SSH|TMUX|GITHUB|RUNNER|CI|XDG_SESSION)(_\w+)?)$/;

const SETTINGS_AFTER_THE_BUILD = 'train bench test artifacts measure tune recipe package cure_budget'.split(
  ' ',
);

export class Resumption {
  private readonly store: Store;
  private readonly common: StageInputs;

  /** `mode` is whether stages are neither saved nor restored, only saved, or both. */
  constructor(
    { state, config, env }: Context,
    sourcesDigest: string,
    private readonly mode: 'off' | 'save' | 'resume',
  ) {
    this.store = new Store(state.privateFolder('resume'));
    this.common = {
      pgokit: version,
      'the sources': sourcesDigest,
      'the build settings': Object.entries(config).filter(([key]) => !SETTINGS_AFTER_THE_BUILD.includes(key)),
      'the environment': Object.entries(env)
        .filter(([name]) => !VOLATILE.test(name))
        .sort(),
    };
  }

  /** Adds an input to every later stage. Only the baseline build shows which compilers the project uses. */
  dependOn(inputs: StageInputs): void {
    Object.assign(this.common, inputs);
  }

  keyOf(name: string, inputs: StageInputs): CacheKey {
    return { name, inputs: { ...this.common, ...inputs } };
  }

  stage<Product, Facts>(context: Context, stage: ResumableStage<Product, Facts>): Promise<Product> {
    return this.product(context, {
      ...stage,
      make: (reason) => context.stage(stage.name, () => stage.make(reason), reason),
    });
  }

  /** Like `stage`, for work that announces stages of its own. */
  async product<Product, Facts>(context: Context, stage: ResumableStage<Product, Facts>): Promise<Product> {
    if (this.mode === 'off') return stage.make(undefined);
    const key = stage.inputs && this.keyOf(stage.name, stage.inputs);
    let reason: string | undefined;
    if (this.mode === 'resume') {
      const found = key ? this.store.get<Facts>(key) : { miss: 'this stage always runs again' };
      reason = 'miss' in found ? found.miss : await stage.whyStale?.(found.facts);
      if ('facts' in found && reason === undefined) {
        context.reuseStage(stage.name);
        return stage.restore(found);
      }
    }
    if (!key) return stage.make(reason);
    this.store.deleteNamed(stage.name);
    const product = await stage.make(reason);
    const saved = await stage.save(product);
    if (saved) this.store.put(key, saved.files ?? {}, saved.facts);
    return product;
  }
}

/** The inputs of a stage that runs the test and the workloads. */
export const workloadInputs = ({ config, input }: Context): StageInputs => ({
  'the workloads': [config.train, config.bench, config.test, config.artifacts],
  'the standard input': input,
});
