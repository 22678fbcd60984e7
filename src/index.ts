// The library. Each function returns its result, also when it fails, and neither prints nor exits.
export type { Diagnostic } from './base/diagnostic.js';
export type { Event } from './base/events.js';
export { coverage, type Coverage, type CoverageOptions } from './insight/coverage/coverage.js';
export { MODE_NAMES, size, type SizeOptions, type Sizes } from './insight/size/size.js';
export type { Comparison } from './insight/stats/comparison.js';
export { stats, type StatsOptions } from './insight/stats/stats.js';
export { clean } from './pipeline/clean.js';
export { doctor, type Checkup, type DoctorOptions } from './pipeline/doctor.js';
export { explain, type ExplainOptions, type Explanation } from './pipeline/explain.js';
export { flags, type Flags, type FlagsOptions } from './pipeline/flags.js';
export { merge, type MergeOptions } from './pipeline/merge.js';
export type { LanguageResult, Result, UnitResult } from './pipeline/result.js';
export { run, type RunOptions } from './pipeline/run.js';
export type { Options } from './pipeline/session.js';
export { exec, instrument, optimize, train } from './pipeline/steps.js';
export type { InstrumentOptions, OptimizeOptions, StepOptions, TrainOptions } from './pipeline/steps.js';
