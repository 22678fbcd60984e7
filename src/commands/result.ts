// The result of a command, as written to `.pgokit/result.json` and printed by `--json`.
import type { ReportedDiagnostic } from '../base/diagnostic.js';
import type { Accounts } from '../build/accounts.js';
import type { ReuseTotals } from '../build/reuse/compile-cache.js';
import type { CureResult } from '../recipe/cures.js';
import type { Measurement } from '../workload/measure/measurement.js';
import type { Speedup } from '../workload/measure/statistics.js';
import type { Artifact } from '../workspace/delivery.js';

export interface Result extends Omit<Accounts, 'match'> {
  version: 1;
  command: string;
  status: 'ok' | 'failed';
  /** 1 if a build, workload, check or gate failed, 2 for wrong usage or config, 130 if interrupted. */
  exitStatus: number;
  delivered: 'optimized' | 'baseline' | null;
  /** Whether the delivered code was seen to run, and to give the baseline's results or pass the test. */
  verified: boolean;
  /** What was compared, or why the delivery is not verified. */
  verification?: string;
  artifacts: Artifact[];
  /** The folder that `--out` named. Without it, the artifacts are in `.pgokit/out`. */
  out?: string;
  /** The files in that folder are from an earlier run. */
  earlierDelivery?: boolean;
  match: number | null;
  cures: CureResult[];
  speedup: Speedup | null;
  measurements: Measurement[];
  /** Workloads that were not measured, because they always run for the same time. */
  unmeasured: string[];
  /** What the cache of compiles saved in the builds of a delivery. */
  reuse?: ReuseTotals;
  stages: { name: string; seconds: number; reused?: boolean }[];
  diagnostics: ReportedDiagnostic[];
}

export const outFolderOf = ({ out }: Pick<Result, 'out'>): string =>
  out?.replace(/(?<=.)\/+$/, '') ?? '.pgokit/out';

export const newResult = (command: string): Result => ({
  version: 1,
  command,
  status: 'ok',
  exitStatus: 0,
  delivered: null,
  verified: false,
  artifacts: [],
  match: null,
  units: [],
  languages: [],
  hottest: [],
  lost: [],
  workloads: [],
  cures: [],
  speedup: null,
  measurements: [],
  unmeasured: [],
  stages: [],
  diagnostics: [],
});
