// What a command did. `.pgokit/result.json` and `--json` hold this.
import type { Diagnostic } from '../base/diagnostic.js';
import type { Measurement } from '../workloads/measure/measurement.js';
import type { Speedup } from '../workloads/measure/statistics.js';
import type { EntryMatch } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import type { Language } from '../toolchains/family.js';
import type { Artifact } from '../workspace/delivery.js';

export interface UnitResult {
  source: string;
  output: string;
  language: Language;
  toolchain: string;
  /** `instrumented` is what `pgokit instrument` reports. */
  profile: EntryMatch['status'] | 'instrumented';
  reason?: string;
  /** The share of its own counts that it could use. Absent if it has none. */
  match?: number;
  /** The ids of the diagnostics that explain a loss. */
  causes?: string[];
}

export interface LanguageResult {
  language: string;
  toolchain: string;
  files: Partial<Record<UnitResult['profile'], number>>;
  /** Of all the training's counts. */
  share: number;
  match: number | null;
}

export interface FunctionResult {
  function: string;
  source?: string;
  /** Of all the training's counts. */
  share: number;
}

export interface Result {
  version: 1;
  command: string;
  status: 'ok' | 'failed';
  /** 1 if a build, workload, check or gate failed, 2 for wrong usage or config, 130 if interrupted. */
  exitStatus: number;
  delivered: 'optimized' | 'baseline' | null;
  artifacts: Artifact[];
  /** `.pgokit/out` holds what an earlier run delivered. */
  earlierDelivery?: boolean;
  match: number | null;
  units: UnitResult[];
  languages: LanguageResult[];
  /** The functions with the most counts, and those of them that lost their counts. */
  hottest: FunctionResult[];
  lost: FunctionResult[];
  /** What the profile was trained on. */
  workloads: Profile['workloads'];
  speedup: Speedup | null;
  measurements: Measurement[];
  stages: { name: string; seconds: number; reused?: boolean; reason?: string }[];
  diagnostics: Diagnostic[];
}

export const newResult = (command: string): Result => ({
  version: 1,
  command,
  status: 'ok',
  exitStatus: 0,
  delivered: null,
  artifacts: [],
  match: null,
  units: [],
  languages: [],
  hottest: [],
  lost: [],
  workloads: [],
  speedup: null,
  measurements: [],
  stages: [],
  diagnostics: [],
});
