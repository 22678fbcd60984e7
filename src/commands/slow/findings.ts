// What `pgokit slow` adds to its result. Times are seconds of CPU time.
import { duration } from '../../base/wording.js';

export type ProfiledBuild = 'instrumented' | 'optimized';

export interface CompileTime {
  source: string;
  crate?: string;
  output: string;
  language: string;
  toolchain: string;
  optimized: boolean;
  seconds: number;
  /** It reached the limit, so `seconds` is only a lower bound. */
  stopped?: boolean;
  /** Absent if the system does not report it, or the compile was too short to sample. */
  peakBytes?: number;
  sourceBytes: number;
  outputBytes: number;
  digest: string;
  /** Predicted from its size, and from the build's other files of the same language and compiler. */
  expectedSeconds?: number;
  /** Its time in each build of the last `run`, `instrument` or `optimize`. */
  builds?: Partial<Record<ProfiledBuild | 'baseline', number>>;
  /** In the result that `--against` names. */
  earlier?: { seconds: number; toolchain: string; sourceChanged: boolean };
}

/** Why a compile was examined. Being among the `slowest` does not by itself make it an outlier. */
export type Reason = 'named' | 'stopped' | 'size' | 'slower' | ProfiledBuild | 'slowest';

export interface Share {
  name: string;
  seconds: number;
  /** A fraction of the compile's time. */
  share: number;
}

export interface FlagChange {
  without: string[];
  add: string[];
  pgo?: false;
}

export interface CureTrial extends FlagChange {
  outcome: 'finished' | 'stopped' | 'failed';
  seconds: number;
  peakBytes?: number;
}

export interface CompileCure extends FlagChange {
  seconds: number;
  peakBytes?: number;
  /** The [[override]] table, as TOML. */
  override: string;
}

export interface Outlier extends Pick<
  CompileTime,
  'source' | 'crate' | 'output' | 'toolchain' | 'seconds' | 'stopped'
> {
  /** The build whose command was replayed. */
  build: ProfiledBuild | 'baseline';
  reasons: Reason[];
  passes: Share[];
  functions: Share[];
  trials: CureTrial[];
  cure: CompileCure | null;
  /** Its share of the profile's counts, or null without a profile. */
  heat: number | null;
}

export interface SlowFindings {
  totalSeconds: number;
  /** The slowest first. */
  compiles: CompileTime[];
  outliers: Outlier[];
  /** Totals over the files that both builds have. */
  against?: { seconds: number; earlierSeconds: number; slower: string[] };
  /** The config that `--write` added to. */
  written?: string;
}

export const describeTime = ({ seconds, stopped }: Pick<CompileTime, 'seconds' | 'stopped'>): string =>
  `${stopped ? 'over ' : ''}${duration(seconds)}`;

export const describeChange = ({ without, add, pgo }: FlagChange): string =>
  [
    ...(without.length > 0 ? [`without ${without.join(', ')}`] : []),
    ...(add.length > 0 ? [`with ${add.join(' ')}`] : []),
    ...(pgo === false ? ['with pgo = false'] : []),
  ].join(' and ');
