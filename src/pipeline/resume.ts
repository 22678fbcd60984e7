// Lets `run --resume` skip the stages whose inputs have not changed.
import type { Entry } from '../intercept/ledger.js';
import { fileStamp } from '../intercept/recording.js';
import { Stages, type StageInputs } from '../workspace/stages.js';
import type { Session } from './session.js';

export interface Resumable<T> {
  name: string;
  /** Where its product lies. A stage that uses the same place undoes this one. */
  place: string;
  /** Asked before and after, since some are only known once the stage has run. */
  inputs(): StageInputs;
  /** `reason` says why an earlier product would not do. */
  make(reason: string | undefined): Promise<T>;
  /** What `restore` will need, as JSON. */
  save?(product: T): unknown;
  restore(saved: unknown): Promise<T>;
}

/** Variables that differ from one shell or one CI attempt to the next, and that no build should read. */
const VOLATILE =
  /^(_|SHLVL|OLDPWD|PWD|TERM\w*|COLUMNS|LINES|WINDOWID|(SSH|TMUX|GITHUB|RUNNER|CI|XDG_SESSION)(_\w+)?)$/;

const AFTER_THE_BUILD = ['train', 'bench', 'test', 'artifacts', 'measure', 'tune', 'package'];

export class Resumption {
  private readonly stages: Stages;

  constructor(
    private readonly session: Session,
    private readonly enabled: boolean,
  ) {
    this.stages = new Stages(session.state);
  }

  /** What every build depends on. */
  buildInputs(sources: string): StageInputs {
    const { env, config } = this.session;
    return {
      'the sources': sources,
      'the build settings': Object.entries(config).filter(([key]) => !AFTER_THE_BUILD.includes(key)),
      'the environment': Object.entries(env)
        .filter(([name]) => !VOLATILE.test(name))
        .sort(),
    };
  }

  stage<T>(stage: Resumable<T>): Promise<T> {
    return this.product({
      ...stage,
      make: (reason) => this.session.stage(stage.name, () => stage.make(reason), reason),
    });
  }

  /** Like `stage`, for work that announces stages of its own. */
  async product<T>(stage: Resumable<T>): Promise<T> {
    const { name, place } = stage;
    const recalled = this.enabled ? this.stages.recall(place, name, stage.inputs()) : { reason: undefined };
    if ('product' in recalled) {
      this.session.reuseStage(name);
      return stage.restore(recalled.product);
    }
    this.forget(place);
    const product = await stage.make(recalled.reason);
    this.stages.record(place, name, stage.inputs(), stage.save?.(product));
    return product;
  }

  forget(place: string): void {
    this.stages.forget(place);
  }

  /** For a stage that always runs. */
  redo<T>(name: string, place: string, make: () => Promise<T>): Promise<T> {
    this.forget(place);
    return this.session.stage(name, make, this.enabled ? 'the last build always runs' : undefined);
  }
}

/** The compilers that a ledger used, as they are on disk now. */
export const compilerStamps = (entries: readonly Entry[]): unknown =>
  [...new Set(entries.flatMap(({ toolchain }) => (toolchain.stamp ? toolchain.path : [])))]
    .sort()
    .map((file) => [file, fileStamp(file)]);
