// Lets `run --resume` skip the stages whose inputs have not changed.
import { unique } from '../base/collections.js';
import { shortDigest } from '../base/digest.js';
import type { Entry } from '../intercept/ledger.js';
import { fileVersionAt } from '../system/file-version.js';
import { readNote, remove, writeJson } from '../system/files.js';
import type { Snapshot } from '../workspace/snapshot.js';
import type { State } from '../workspace/state.js';
import type { Context } from '../context/context.js';

/** What a stage's product depends on, under names that read well before "changed". */
export type StageInputs = Record<string, unknown>;

export interface Resumable<T> {
  name: string;
  /** Where its product lies. A stage that uses the same place undoes this one. */
  place: string;
  /** Beside what every build depends on. Asked before and after, as some are only known then. Undefined if it always runs. */
  inputs(): StageInputs | undefined;
  /** `reason` says why an earlier product would not do. */
  make(reason: string | undefined): Promise<T>;
  /** What `restore` will need, as JSON. */
  save(product: T): unknown;
  restore(saved: unknown): Promise<T>;
}

/** Variables that differ from one shell or one CI attempt to the next, and that no build should read. */
const VOLATILE =
  /^(_|SHLVL|OLDPWD|PWD|TERM\w*|COLUMNS|LINES|WINDOWID|(SSH|TMUX|GITHUB|RUNNER|CI|XDG_SESSION)(_\w+)?)$/;

const AFTER_THE_BUILD = [
  'train',
  'bench',
  'test',
  'artifacts',
  'measure',
  'tune',
  'recipe',
  'package',
  'cure_budget',
];

interface Fingerprint {
  stage: string;
  inputs: Record<string, string>;
  product: unknown;
}

export class Resumption {
  private readonly state: State;
  private readonly common: StageInputs;

  constructor(
    { state, config, env }: Context,
    { digest }: Snapshot,
    private readonly enabled: boolean,
  ) {
    this.state = state;
    this.common = {
      'the sources': digest,
      'the build settings': Object.entries(config).filter(([key]) => !AFTER_THE_BUILD.includes(key)),
      'the environment': Object.entries(env)
        .filter(([name]) => !VOLATILE.test(name))
        .sort(),
    };
  }

  /** For every stage after the baseline, which has shown what they are. */
  dependOnCompilers(entries: readonly Entry[]): void {
    this.common['a compiler'] = compilerStamps(entries);
  }

  stage<T>(context: Context, stage: Resumable<T>): Promise<T> {
    return this.product(context, {
      ...stage,
      make: (reason) => context.stage(stage.name, () => stage.make(reason), reason),
    });
  }

  /** Like `stage`, for work that announces stages of its own. */
  async product<T>({ reuseStage }: Context, stage: Resumable<T>): Promise<T> {
    const { name, place } = stage;
    const kept = this.enabled ? this.recall(name, place, stage.inputs()) : { reason: undefined };
    if ('product' in kept) {
      reuseStage(name);
      return stage.restore(kept.product);
    }
    this.forget(place);
    const product = await stage.make(kept.reason);
    const inputs = stage.inputs();
    if (inputs) this.keep(name, place, inputs, stage.save(product));
    return product;
  }

  /** What `keep` was last given for this stage, if its inputs were the same. */
  recall(
    name: string,
    place: string,
    inputs: StageInputs | undefined,
  ): { product: unknown } | { reason: string } {
    if (!inputs) return { reason: 'the last build always runs' };
    const last = readNote(this.file(place)) as Fingerprint | undefined;
    if (last?.stage !== name) return { reason: 'no finished one was kept' };
    const changed = this.digests(inputs).flatMap(([what, digest]) =>
      last.inputs[what] === digest ? [] : what,
    );
    return changed.length > 0 ? { reason: `${changed.join(' and ')} changed` } : { product: last.product };
  }

  keep(name: string, place: string, inputs: StageInputs, product: unknown): void {
    writeJson(this.file(place), { stage: name, inputs: Object.fromEntries(this.digests(inputs)), product });
  }

  /** Comes before the product is touched, so that a kill never leaves a fingerprint without its product. */
  forget(place: string): void {
    remove(this.file(place));
  }

  private digests(own: StageInputs): (readonly [string, string])[] {
    return Object.entries({ ...this.common, ...own }).map(([what, value]) => [what, shortDigest(value)]);
  }

  private file(place: string): string {
    return this.state.privateFolder('stages', `${place}.json`);
  }
}

/** The compilers that a ledger used, as they are on disk now. */
export const compilerStamps = (entries: readonly Entry[]): unknown =>
  unique(entries.flatMap(({ toolchain }) => (toolchain.fileVersion ? toolchain.path : [])))
    .sort()
    .map((file) => [file, fileVersionAt(file)]);
