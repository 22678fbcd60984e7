// The commands that build in the user's own tree: instrument, optimize and exec.
import { groupBy, unique } from '../../base/collections.js';
import { warning } from '../../base/diagnostic.js';
import { accountFor, nothingToProfile, reportSkipped, unitResults } from '../../build/accounts.js';
import { instrumentationOf } from '../../build/builder.js';
import { carriedNote } from '../../recipe/cures.js';
import { InPlaceBuilder } from '../../build/in-place-builder.js';
import { forApplying } from '../../build/probe-cache.js';
import { refuseOversized } from '../../train/mode-search.js';
import { openGroup } from '../../train/groups.js';
import { openProfile } from '../../train/supplied-profile.js';
import { trainingItems } from '../../train/accumulator.js';
import { refuseInstrumented } from '../../verify/binary-checks.js';
import { checkInstrumentSettings } from '../../formats/own-flags.js';
import { compilerOf, projectCompiles, type Entry } from '../../intercept/ledger.js';
import { matchProfile } from '../../profile/match.js';
import { unsupported } from '../../toolchains/family.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import { takeAccounts } from '../run.js';
import { addToProfile } from './train.js';

export interface StepOptions extends Options {
  /** A program and its arguments, or one shell command. Default: the config's `build`. */
  command?: string[];
}

export const exec = ({ command, ...options }: StepOptions = {}): Promise<Result> =>
  operate('exec', options, async (context) => {
    await new InPlaceBuilder(context, command).build(context, { purpose: 'plain' });
  });

export interface InstrumentOptions extends StepOptions {
  /** The one raw format to instrument, for a build whose compilers cannot share a profile group. */
  group?: string;
}

export const instrument = ({ command, group, ...options }: InstrumentOptions = {}): Promise<Result> =>
  operate('instrument', options, async (context, result) => {
    const { config, report } = context;
    const builder = new InPlaceBuilder(context, command);
    const build = await builder.build(context, {
      purpose: 'instrumented',
      recipe: config.recipe ?? {},
      group: openGroup(config, group),
    });
    builder.refuseLeftovers(context, build);

    const compiles = projectCompiles(build);
    const waitsFor = ({ rawFormat, skip }: Entry) =>
      rawFormat && !skip && !instrumentationOf(build).takes(rawFormat) ? rawFormat : undefined;
    result.units = compiles.flatMap((entry) => {
      const skip = waitsFor(entry) ? unsupported('needs a profile group of its own') : entry.skip;
      return unitResults({ ...entry, skip }, { profile: skip ? 'skipped' : 'instrumented' });
    });
    reportSkipped(report, compiles);
    checkInstrumentSettings(config.instrument, compiles, report);
    for (const [rawFormat, waiting] of groupBy(compiles, waitsFor)) {
      const message = `Code from ${unique(waiting.map(compilerOf)).join(' and ')} cannot be instrumented in the same program as the rest.`;
      const fix = `After this training, run \`pgokit instrument --group '${String(rawFormat)}'\` and train again. \`pgokit run\` trains every group by itself.`;
      if (rawFormat) report(warning('another-pass-needed', message, fix));
    }
    if (!result.units.some(({ profile }) => profile === 'instrumented')) throw nothingToProfile(compiles);
    refuseOversized(context, build);
    const asWorkload = trainingItems(config).filter(({ workload }) => !workload);
    if (asWorkload.length > 0) result.workloads = (await addToProfile(context, build, asWorkload)).workloads;
  });

export interface OptimizeOptions extends StepOptions {
  /** A saved profile or a .profdata file. Default: `.pgokit/profile`. */
  profile?: string;
  minMatch?: number;
}

export const optimize = ({ command, minMatch, ...options }: OptimizeOptions = {}): Promise<Result> =>
  operate('optimize', options, async (given, result) => {
    const context = forApplying(given);
    const profile = await openProfile(context, options.profile);
    if (profile.recipe.cures) context.report(carriedNote(profile.recipe));
    const builder = new InPlaceBuilder(context, command);
    const build = await builder.build(context, { purpose: 'optimized', profile });
    builder.refuseLeftovers(
      context,
      build,
      matchProfile(profile, build.ledger.compiles()).unbuilt.map(({ output }) => output),
    );
    const links = build.ledger.succeeded().filter(({ link }) => link);
    const outputs = unique(links.map(({ output }) => output));
    refuseInstrumented(
      context,
      outputs.map((label) => ({ label, file: build.tree.path(label) })),
    );
    takeAccounts(context, result, build, await accountFor(context, build, profile), minMatch);
  });
