// The single steps that build in place: instrument, optimize and exec.
import { UsageFailure, warning } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { unique } from '../base/collections.js';
import type { Pass } from '../phases/instrument.js';
import { settingsFor } from '../phases/modes.js';
import { matchProfile } from '../profile/match.js';
import { compilerOf } from '../profile/units.js';
import { makeFolder, writeJson } from '../system/files.js';
import { RawFolder } from '../training/raw-folder.js';
import { accountForProfile, reportSkipped, unitsOf } from './accounting.js';
import { lastingCompiles, type Build } from './build.js';
import { trainingItems } from './counting.js';
import { refuseOversized } from './fitting.js';
import { InPlace } from './in-place.js';
import { instrumenting, optimizing } from './layers.js';
import { checkInstrumentSettings } from './own-settings.js';
import { nothingToProfile } from './passes.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';
import { addCounts } from './train.js';
import { openProfile } from './supplied-profile.js';
import { refuseInstrumented } from './verify.js';

export interface StepOptions extends Options {
  /** A program and its arguments, or one shell line. Default: what the config has. */
  command?: string[];
}

function requireCommand({ config }: Session, command: readonly string[]): void {
  if (command.length > 0 || config.build !== undefined) return;
  throw new UsageFailure(
    'bad-usage',
    'There is no build command.',
    'Give one after --, or set `build` in pgokit.toml.',
  );
}

export const exec = ({ command = [], ...options }: StepOptions = {}): Promise<Result> =>
  operate('exec', options, async (session) => {
    requireCommand(session, command);
    const place = new InPlace(session);
    const build = await place.prepare({ name: 'plain', identity: '' }, { layers: [] });
    await place.run(build, command);
  });

/** With no baseline to learn from, counters are atomic unless the config says otherwise. */
export function openPass(session: Session, group: string | undefined): Pass {
  const formats =
    group === undefined
      ? {}
      : group.startsWith('gcov')
        ? { gcov: group, llvm: null }
        : { llvm: group, gcov: null };
  return {
    rawFolder: session.state.rawFolder(),
    settings: settingsFor(session.config.instrument, () => true),
    formats,
    runtimes: {},
  };
}

export interface InstrumentOptions extends StepOptions {
  /** The one raw format to instrument, for a build whose compilers cannot share a pass. */
  group?: string;
}

export const instrument = ({ command = [], group, ...options }: InstrumentOptions = {}): Promise<Result> =>
  operate('instrument', options, async (session) => {
    requireCommand(session, command);
    const place = new InPlace(session);
    const fresh = openPass(session, group);
    const identity = shortDigest(fresh, session.config.recipe);
    const last = place.lastRecord();
    const pass = (last?.identity === identity && last.pass) || fresh;
    const build = await place.prepare(
      { name: 'instrumented', identity, pass },
      instrumenting(session, place.tree, pass),
    );
    new RawFolder(pass.rawFolder).clear();
    await place.run(build, command);
    place.refuseLeftovers(build);
    accountForPass(session, build, pass);
    refuseOversized(session, build);
    const asWorkload = trainingItems(session).filter(({ workload }) => !workload);
    if (asWorkload.length > 0) await addCounts(session, build, pass, asWorkload, undefined);
  });

function accountForPass(session: Session, build: Build, pass: Pass): void {
  const compiles = lastingCompiles(build);
  const formats = Object.values(pass.formats);
  const waiting = compiles.filter(({ format }) => format !== undefined && !formats.includes(format));
  const isInstrumented = ({ format, skip }: (typeof compiles)[number]) =>
    skip === undefined && formats.includes(format ?? '');
  session.result.units = compiles.flatMap((entry) => {
    const skip = waiting.includes(entry) ? 'needs a pass of its own' : entry.skip;
    return unitsOf({ ...entry, skip }, { profile: isInstrumented(entry) ? 'instrumented' : 'skipped' });
  });
  reportSkipped(session, compiles);
  checkInstrumentSettings(session, compiles);
  for (const [compiler, format] of new Map(waiting.map((entry) => [compilerOf(entry), entry.format ?? '']))) {
    const fix = `After this training, run \`pgokit instrument --group '${format}'\` and train again. \`pgokit run\` does every pass itself.`;
    session.report(
      warning(
        'another-pass-needed',
        `Code from ${compiler} cannot be instrumented in the same program as the rest.`,
        fix,
      ),
    );
  }
  if (!compiles.some(isInstrumented)) throw nothingToProfile(compiles);
}

export interface OptimizeOptions extends StepOptions {
  /** A saved profile or a .profdata file. Default: `.pgokit/profile`. */
  profile?: string;
  minMatch?: number;
}

/** Its files are named after what they hold, and stay: cargo lists them among a crate's inputs. */
export const inPlaceUseFolder = (session: Session): string =>
  makeFolder(session.state.privateFolder('in-place-caches', 'use'));

export const optimize = ({ command = [], minMatch, ...options }: OptimizeOptions = {}): Promise<Result> =>
  operate('optimize', options, async (session) => {
    requireCommand(session, command);
    const profile = await openProfile(session, options.profile);
    const place = new InPlace(session);
    const use = optimizing(session, place.tree, profile, inPlaceUseFolder(session));
    const build = await place.prepare(
      { name: 'optimized', identity: shortDigest(profile, session.config.recipe) },
      use.phase,
    );
    await place.run(build, command);
    place.refuseLeftovers(
      build,
      matchProfile(profile, build.ledger.compiles()).unbuilt.map(({ output }) => output),
    );
    const links = build.ledger.succeeded().filter(({ link }) => link);
    refuseInstrumented(session, unique(links.map(({ output }) => place.tree.path(output))));
    await accountForProfile(session, build, profile, { minMatch, tookFlags: use.tookFlags() }).finally(() =>
      writeJson(place.file('units.json'), session.result.units),
    );
  });
