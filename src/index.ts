// The library. Each function returns its result, also when it fails, and neither prints nor exits.
import { coverage as findCoverage } from './insight/coverage/coverage.js';
import { size as compareSizes } from './insight/size/size.js';
import { slow as findSlowFiles } from './insight/slow/slow.js';
import { stats as gatherStats } from './insight/stats/stats.js';
import { run as runPipeline } from './pipeline/run.js';
import * as steps from './pipeline/steps.js';
import * as training from './pipeline/train.js';
import { reported } from './report/report.js';
import { tune as searchRecipes } from './tune/tune.js';

export const run = reported(runPipeline);
export const tune = reported(searchRecipes);
export const instrument = reported(steps.instrument);
export const train = reported(training.train);
export const optimize = reported(steps.optimize);
export const stats = reported(gatherStats);
export const slow = reported(findSlowFiles);
export const size = reported(compareSizes);
export const coverage = reported(findCoverage);

export { configJsonSchema } from './config/schema.js';
export { init, type InitOptions } from './init/init.js';
export { clean } from './pipeline/clean.js';
export { doctor, type Checkup, type DoctorOptions } from './pipeline/doctor.js';
export { explain, type ExplainOptions, type Explanation } from './pipeline/explain.js';
export { exportCmake, type ExportOptions } from './pipeline/export.js';
export { flags, type Flags, type FlagsOptions } from './pipeline/flags.js';
export { merge, type MergeOptions } from './pipeline/merge.js';
export { exec } from './pipeline/steps.js';
export { report } from './report/report.js';

export type { Diagnostic } from './base/diagnostic.js';
export type { Event } from './base/events.js';
export type { Recipe } from './config/recipe.js';
export type { Coverage, CoverageOptions } from './insight/coverage/coverage.js';
export { MODE_NAMES, type SizeOptions, type Sizes } from './insight/size/size.js';
export type { SlowFindings } from './insight/slow/findings.js';
export type { SlowOptions } from './insight/slow/slow.js';
export type { Comparison } from './insight/stats/comparison.js';
export type { StatsOptions } from './insight/stats/stats.js';
export type { FunctionResult, LanguageResult, Result, UnitResult } from './pipeline/result.js';
export type { RunOptions } from './pipeline/run.js';
export type { Options } from './pipeline/session.js';
export type { InstrumentOptions, OptimizeOptions, StepOptions } from './pipeline/steps.js';
export type { TrainOptions } from './pipeline/train.js';
export type { RecipeResult, TuneOptions, Tuning } from './tune/tune.js';
