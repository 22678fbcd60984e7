// The library. Each function returns its result, also when it fails, and neither prints nor exits.
import { coverage as findCoverage } from './commands/coverage/coverage.js';
import { size as compareSizes } from './commands/size/size.js';
import { slow as findSlowFiles } from './commands/slow/slow.js';
import { stats as gatherStats } from './commands/stats/stats.js';
import { run as runPipeline } from './commands/run.js';
import * as steps from './commands/steps/build.js';
import * as training from './commands/steps/train.js';
import { reported } from './report/report.js';
import { tune as searchRecipes } from './commands/tune/tune.js';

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
export { init, type InitOptions } from './commands/init/init.js';
export { clean } from './commands/clean.js';
export { doctor, type Checkup, type DoctorOptions } from './commands/doctor.js';
export { explain, type ExplainOptions, type Explanation } from './commands/explain.js';
export { exportCmake, type ExportOptions } from './commands/export.js';
export { flags, type Flags, type FlagsOptions } from './commands/steps/flags.js';
export { merge, type MergeOptions } from './commands/merge.js';
export { exec } from './commands/steps/build.js';
export { report } from './report/report.js';

export type { Diagnostic } from './base/diagnostic.js';
export type { Event } from './base/events.js';
export type { Recipe } from './toolchains/recipe.js';
export type { Coverage, CoverageOptions } from './commands/coverage/coverage.js';
export { MODE_NAMES, type SizeOptions, type Sizes } from './commands/size/size.js';
export type { SlowFindings } from './commands/slow/findings.js';
export type { SlowOptions } from './commands/slow/slow.js';
export type { Comparison } from './commands/stats/comparison.js';
export type { StatsOptions } from './commands/stats/stats.js';
export type { Result } from './commands/result.js';
export type { FunctionResult, LanguageResult, UnitResult } from './engine/accounts.js';
export type { RunOptions } from './commands/run.js';
export type { Options } from './commands/operate.js';
export type { InstrumentOptions, OptimizeOptions, StepOptions } from './commands/steps/build.js';
export type { TrainOptions } from './commands/steps/train.js';
export type { RecipeResult } from './commands/tune/tournament.js';
export type { TuneOptions, Tuning } from './commands/tune/tune.js';
