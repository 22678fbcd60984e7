// What `pgokit slow` adds to its result. Times are processor seconds.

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
  /** Absent where the system does not say, or the compile was too short to be seen. */
  peakBytes?: number;
  sourceBytes: number;
  outputBytes: number;
  digest: string;
  /** What the build's other files of its kind would take at its size. */
  expectedSeconds?: number;
  /** In the last `run` or single steps. */
  builds?: Partial<Record<ProfiledBuild | 'baseline', number>>;
  /** In the result that `--against` names. */
  earlier?: { seconds: number; toolchain: string; sourceChanged: boolean };
}

/** Why a compile was looked into. `slowest` alone never makes it an outlier. */
export type Reason = 'named' | 'stopped' | 'size' | 'slower' | ProfiledBuild | 'slowest';

export interface Share {
  name: string;
  seconds: number;
  /** Of the compile, from 0 to 1. */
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

export interface Cure extends FlagChange {
  seconds: number;
  peakBytes?: number;
  /** As it goes into pgokit.toml. */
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
  cure: Cure | null;
  /** Its share of the profile's counts, or null without a profile. */
  heat: number | null;
}

export interface SlowFindings {
  totalSeconds: number;
  /** The slowest first. */
  compiles: CompileTime[];
  outliers: Outlier[];
  /** Of the files that both builds have. */
  against?: { seconds: number; earlierSeconds: number; slower: string[] };
  /** The config that `--write` added to. */
  written?: string;
}

export const describeChange = ({ without, add, pgo }: FlagChange): string =>
  [
    ...(without.length > 0 ? [`without ${without.join(', ')}`] : []),
    ...(add.length > 0 ? [`with ${add.join(' ')}`] : []),
    ...(pgo === false ? ['with pgo = false'] : []),
  ].join(' and ');
