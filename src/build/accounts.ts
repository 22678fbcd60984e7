// Reports how much of a profile each compile of a build used: the match, and the functions that lost their counts.
import { groupBy, sum, unique } from '../base/collections.js';
import { Failure, note, warning, type Diagnostic, type Report } from '../base/diagnostic.js';
import type { TimeProfile } from '../base/time-profile.js';
import { listSome, percent, roughPercent } from '../base/wording.js';
import { countsIn } from '../formats/format.js';
import { isSampled, refinementsOf } from '../formats/formats.js';
import { compilerOf, projectCompiles, type CompileEntry, type Entry } from '../intercept/ledger.js';
import { explainLosses } from '../profile/causes.js';
import { matchProfile, USUAL_SAMPLE_LOSS, type EntryMatch, type Match } from '../profile/match.js';
import type { Profile } from '../profile/profile.js';
import type { Environment } from '../system/host.js';
import { demangle } from '../toolchains/demangle.js';
import type { Language } from '../toolchains/family.js';
import { commitsSince } from '../workspace/git.js';
import { timeFunctions, totalTime, type TimedFunction, type TimedFunctions } from './function-times.js';
import { changedGeneratedSources } from './generated-sources.js';
import type { Build } from './builder.js';
import type { Context } from '../context/context.js';
import { accountForLinks } from '../recipe/link-ingredients.js';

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
  language: Language;
  toolchain: string;
  files: Partial<Record<UnitResult['profile'], number>>;
  /** Its share of all the training's counts. */
  share: number;
  match: number | null;
}

export interface FunctionResult extends Pick<TimedFunction, 'time' | 'where'> {
  function: string;
  source?: string;
  /** Its share of all the training's counts. */
  share: number;
}

export interface Accounts {
  match: number;
  units: UnitResult[];
  languages: LanguageResult[];
  /** Where the baseline's processor time goes, or else why it was not sampled. A command with no baseline has neither. */
  time?: TimeProfile['places'];
  unsampled?: string;
  /** The functions with the most time, or else counts, and those that lost their counts. */
  hottest: FunctionResult[];
  lost: FunctionResult[];
  /** What the profile was trained on. */
  workloads: Profile['workloads'];
}

/** Without an inventory, every compile counts as delivered. */
export type AccountedBuild = Pick<Build, 'ledger' | 'tree' | 'snapshot' | 'title' | 'tookFlags'> &
  Partial<Pick<Build, 'inventory'>>;

const LISTED_FUNCTIONS = 20;
const NAMED_LOSSES = 5;
/** Below this, the profile counts as unused: a function or two may match by chance. */
export const LEAST_MATCH = 0.01;
const NOTABLE_LOSS = 0.01;

export function unitResults(
  entry: Entry,
  details: Pick<UnitResult, 'profile' | 'match' | 'causes'>,
): UnitResult[] {
  return entry.sources.map(({ path, language }) => ({
    source: path,
    output: entry.partOf ?? entry.output,
    language,
    toolchain: compilerOf(entry),
    ...details,
    ...(entry.skip && { reason: entry.skip.reason }),
  }));
}

/** Names each kind of code that gets no profile, and warns of a build that is not optimized at all. */
export function reportSkipped(report: Report, compiles: readonly Entry[]): void {
  const skipped = compiles.flatMap(({ skip, purpose, sources }) =>
    skip && skip.code !== 'unused' && !purpose ? { ...skip, sources } : [],
  );
  for (const [reason, group] of groupBy(skipped, (each) => each.reason)) {
    const message = `Not profiled, ${listSome(unique(group.flatMap(({ sources }) => sources.map(({ path }) => path))))}: ${reason}.`;
    report(
      group[0].code === 'rejected'
        ? warning(
            'profile-flags-rejected',
            message,
            'These files were compiled without the profile flags. `pgokit explain FILE` shows the flags.',
          )
        : note(
            'not-profiled',
            message,
            'If that code is hot, remove the cause. `pgokit explain FILE` shows its flags.',
          ),
    );
  }
  const profiled = compiles.filter(({ rawFormat }) => rawFormat);
  if (profiled.length > 0 && !profiled.some(({ optimized }) => optimized)) {
    report(
      warning(
        'not-optimized',
        'No file is compiled with optimization, so a profile can do little.',
        'Make a release build: -O2, --release or CMAKE_BUILD_TYPE=Release.',
      ),
    );
  }
}

export const matchOf = async (build: AccountedBuild, profile: Profile): Promise<Match> =>
  matchProfile(profile, projectCompiles(build), {
    onlySeen: build.tookFlags(),
    delivered: build.inventory && (await deliveredUnits(build.inventory)),
  });

export async function accountFor(
  { report, env, root }: Context,
  build: AccountedBuild,
  profile: Profile,
  time?: TimeProfile | string,
): Promise<Accounts> {
  accountForLinks(report, profile.recipe, build);
  const compiles = projectCompiles(build);
  const match = await matchOf(build, profile);
  const { diagnostics, causes } = explainLosses(match);
  const units = match.entries.flatMap((each) => {
    const ids = causes.get(each)?.map(({ id }) => id) ?? [];
    return unitResults(each.entry, {
      profile: each.status,
      match: each.match,
      ...(ids.length > 0 && { causes: ids }),
    });
  });
  const timed = timeFunctions(match, typeof time === 'string' ? undefined : time);
  const lost = await listFunctions(timed.lost, match.total, env);
  reportSkipped(report, compiles);
  const losses = lost.length > 0 ? [staleFunctions(match, timed, lost, await ageOf(profile, root, env))] : [];
  losses.push(...diagnostics);
  // Nothing is stale if the only loss is that of an untrained variant, so a small one needs no warning.
  const isHarmless = isSampled(profile)
    ? match.match >= 1 - USUAL_SAMPLE_LOSS
    : match.match >= 1 - NOTABLE_LOSS &&
      diagnostics.length === 1 &&
      diagnostics[0]?.id === 'variant-untrained';
  [
    ...losses.map((loss): Diagnostic => (isHarmless ? { ...loss, severity: 'note' } : loss)),
    ...changedGeneratedSources(build, profile, match),
    ...staleRefinements(build, profile),
  ].forEach(report);
  if (build.tookFlags()) {
    const message =
      'The build took its flags from `pgokit flags`, so `match` covers only the compiles that passed a shim.';
    report(note('match-partial', message, 'Use $PGOKIT_LAUNCHER where the build allows it.'));
  }
  return {
    match: match.match,
    units: units.sort((a, b) => a.source.localeCompare(b.source) || a.output.localeCompare(b.output)),
    languages: languagesOf(match),
    ...(typeof time === 'string' ? { unsampled: time } : time && { time: time.places }),
    hottest: await listFunctions(timed.all, match.total, env),
    lost,
    workloads: profile.workloads,
  };
}

/** Undefined if the ledger cannot say what went into each delivered binary. */
async function deliveredUnits(inventory: Build['inventory']): Promise<string[][] | undefined> {
  await inventory.list();
  const units = inventory.shippable.map((binary) => binary.units);
  const isKnown =
    units.length > 0 && units.every(({ length }) => length > 0) && inventory.unopened.length === 0;
  return isKnown ? units : undefined;
}

async function ageOf({ commit }: Profile, root: string, env: Environment): Promise<string> {
  if (commit === undefined) return '';
  const since = await commitsSince(commit, root, env);
  const age = since ? `, ${since} commit${since === 1 ? '' : 's'} ago` : '';
  return ` The profile was trained at commit ${commit.slice(0, 12)}${age}.`;
}

/** Fails if the build made no use of the profile, or too little. */
export function requireMatch(build: AccountedBuild, { match, lost, units }: Accounts, minMatch = 0): void {
  const compiles = projectCompiles(build);
  if (!compiles.some(({ rawFormat }) => rawFormat)) throw nothingToProfile(compiles);
  if (!compiles.some(({ usage }) => usage?.used.length || usage?.mismatched.length) && !build.tookFlags()) {
    const fix = 'Check that it is the profile of this project, and of this kind of compiler.';
    throw new Failure('profile-unused', `Nothing in ${build.title} could use the profile.`, fix);
  }
  const fix = units.some(({ causes }) => causes?.includes('trained-unoptimized'))
    ? 'Train on a release build, as with `cargo test --release`.'
    : lost.length > 0
      ? 'Train or record again, and save the new profile.'
      : 'Train on a workload that runs the delivered code.';
  if (match < LEAST_MATCH && match >= minMatch && !build.tookFlags()) {
    const message = `The match is ${percent(match)}, so ${build.title} is effectively not optimized.`;
    throw new Failure('profile-unused', message, fix);
  }
  if (match >= minMatch) return;
  const message = `The match is ${percent(match)}, below the ${percent(minMatch)} that --min-match asks for.`;
  throw new Failure('match-too-low', message, fix);
}

async function listFunctions(
  functions: readonly TimedFunction[],
  total: number,
  env: Environment,
): Promise<FunctionResult[]> {
  const hottest = functions.slice(0, LISTED_FUNCTIONS).filter(({ counts, time }) => counts > 0 || time);
  const names = await demangle(
    hottest.map(({ symbol }) => symbol),
    env,
  );
  return hottest.map(({ symbol, counts, ...known }, index) => ({
    function: names[index] ?? symbol,
    ...known,
    share: counts && counts / total,
  }));
}

function staleFunctions(
  { match }: Match,
  { lost, timeInStaleFiles }: TimedFunctions,
  hottest: readonly FunctionResult[],
  age: string,
): Diagnostic {
  const named = hottest
    .slice(0, NAMED_LOSSES)
    .map(({ function: name, source, share }) => `${name} (${source ? `${source}, ` : ''}${percent(share)})`);
  const more = lost.length > NAMED_LOSSES ? ` and ${lost.length - NAMED_LOSSES} more` : '';
  const byTime =
    lost[0]?.time === undefined
      ? ''
      : ` Where they are not inlined they take ${roughPercent(totalTime(lost))} of the baseline's time, and their files take ${roughPercent(timeInStaleFiles)} in all.`;
  const message = `The match is ${percent(match)}. These functions lost their counts: ${named.join(', ')}${more}.${byTime}${age}`;
  return warning('stale-function', message, '`pgokit explain FILE` shows the cause for one file.');
}

/** `match` covers only the first training cycle. This warns of the losses in later cycles. */
function staleRefinements({ ledger }: AccountedBuild, profile: Profile): Diagnostic[] {
  return refinementsOf(profile.recipe).flatMap((format) => {
    const losses = (format.losses?.(countsIn(profile, format), ledger.links()) ?? [])
      .filter(({ lost }) => lost >= NOTABLE_LOSS)
      .map(({ output, lost }) => `${percent(lost)} of its counts for ${output}`);
    const message = `${format.title} could not use ${listSome(losses)}.`;
    return losses.length > 0
      ? warning('stale-refinement', message, 'Train again, and save the new profile.')
      : [];
  });
}

function languagesOf({ entries, total }: Match): LanguageResult[] {
  const own = entries.filter(({ entry }) => !entry.purpose);
  return [...groupBy(own, ({ entry }) => `${entry.sources[0].language} ${compilerOf(entry)}`).values()]
    .map((group): LanguageResult => {
      const [used, lost] = [sum(group, ({ counts }) => counts.used), sum(group, ({ counts }) => counts.lost)];
      const files = [...groupBy(group, ({ status }) => status)].map(
        ([status, alike]) => [status, sum(alike, ({ entry }) => entry.sources.length)] as const,
      );
      return {
        language: group[0].entry.sources[0].language,
        toolchain: compilerOf(group[0].entry),
        files: Object.fromEntries(files),
        share: total > 0 ? (used + lost) / total : 0,
        match: used + lost > 0 ? used / (used + lost) : null,
      };
    })
    .sort((a, b) => b.share - a.share);
}

export function nothingToProfile(compiles: readonly CompileEntry[]): Failure {
  const detail = [...groupBy(compiles, ({ skip }) => skip?.reason ?? 'no reason')].map(
    ([reason, entries]) => {
      const files = entries.map(({ sources }) => sources[0].path);
      return `${listSome(files, 3)}: ${reason}`;
    },
  );
  const fix = 'Remove the obstacle that is named for each.';
  return new Failure('nothing-to-profile', 'None of the compiles can be profiled.', fix, detail.join('\n'));
}
