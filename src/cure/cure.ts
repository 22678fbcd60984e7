// Makes a verified build, and searches for a cure each time that a build on the way to it breaks.
//
// A cure is never trusted on the search's word: the training and the build start again with the cure in the recipe, and
// the result is verified like any other.
import fs from 'node:fs';
import path from 'node:path';
import { join as joinWords } from 'shlex';
import { localText, Failure, composeDetail, type Diagnostic } from '../base/diagnostic.js';
import { duration, percent, plural } from '../base/wording.js';
import { configFileOf } from '../config/project.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import { narrowedTo, type Profile } from '../profile/profile.js';
import { saveProfile } from '../profile/saved.js';
import { isFile, listFolder } from '../system/files.js';
import { hasScope, ingredientNamed, withCures, type AnyCure, type Recipe } from '../ingredients/recipe.js';
import { carriedNote, describeCures, titleOf } from '../recipe/cures.js';
import { shareCommand } from '../system/sharing.js';
import { unsafeText } from '../system/shell-line.js';
import type { Candidate, Reference } from '../verify/candidate.js';
import { trialContext, type Context } from '../context/context.js';
import { curedWarning, describeFindings, uncured } from './describe.js';
import { Fault } from '../build/fault.js';
import { makeFittingCandidate } from './refit.js';
import { searchCure, type CureFindings } from './search.js';
import { Trials } from './trials.js';

export interface CandidatePlan {
  recipe: Recipe;
  known?: Profile;
  /** Returns the recipe's profile. `known` has the counts that need not be taken again. */
  train(recipe: Recipe, known: Profile | undefined): Promise<Profile>;
  /** In seconds, for all searches together. 0 allows none. */
  budget?: number;
  /** The same, for training again if an unchanged file loses its counts. It is 0 where `train` cannot. */
  retrainingBudget?: number;
}

const BUDGET = { inFailedAttempts: 20, shortest: 600 };
/** A cure that leaves less of the counts in use is refused, since the build would hardly be optimized. */
const LEAST_MATCH = 0.1;

export async function makeCuredCandidate(
  context: Context,
  reference: Reference,
  plan: CandidatePlan,
): Promise<Candidate> {
  const started = performance.now();
  let { recipe, known } = plan;
  let searches: CureSearch | undefined;
  for (;;) {
    try {
      const profile = await plan.train(recipe, known);
      // Training again takes about as long as the work so far.
      const hasTime = (performance.now() - started) / 1000 < (plan.retrainingBudget ?? Infinity);
      const retrain = hasTime ? (changed: Recipe) => plan.train(changed, undefined) : undefined;
      const { candidate, cured } = await makeFittingCandidate(context, reference, profile, retrain);
      if (plan.recipe.cures) context.report(carriedNote(plan.recipe));
      if (cured) context.report(cured);
      return searches?.accept(candidate) ?? candidate;
    } catch (cause) {
      if (!(cause instanceof Fault) || plan.budget === 0 || context.signal.aborted) throw cause;
      const usual = Math.max(
        BUDGET.shortest,
        (BUDGET.inFailedAttempts * (performance.now() - started)) / 1000,
      );
      searches ??= new CureSearch(context, reference, plan.budget ?? usual);
      ({ recipe, known } = await searches.cure(cause));
    }
  }
}

interface FinishedSearch {
  fault: Fault;
  findings: CureFindings;
  cures: readonly AnyCure[];
  /** The warning to give once a build with its cure has passed. */
  warning: Diagnostic;
  /** The failure to give if its cure is refused after all. */
  refusal(ending: string): Failure;
}

/** All the searches on the way to one verified build. They share one budget. */
class CureSearch {
  private readonly finished: FinishedSearch[] = [];
  private secondsLeft: number;
  private faults = 0;

  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    private readonly budget: number,
  ) {
    this.secondsLeft = budget;
  }

  /** Returns the recipe to try next, and the counts that still hold for it. */
  async cure(given: Fault): Promise<{ recipe: Recipe; known: Profile | undefined }> {
    const fault = withLogsKept(this.context, given, ++this.faults);
    const found = await this.context.stage('cure', () => this.search(fault));
    this.finished.push(found);
    const { spec, profile } = found.fault;
    const { ingredient = 'profile' } = found.findings;
    const recipe = withCures(spec.recipe, found.cures);
    if (!profile || ingredientNamed(ingredient)?.changesCounts === true) return { recipe, known: undefined };
    // The later training cycles counted code that the cure changes, unless the cure acts after the link.
    const keepsAll = hasScope(ingredient, 'post-link') && spec.purpose === 'optimized';
    return { recipe, known: keepsAll ? profile : narrowedTo(profile, COMPILER_FORMATS) };
  }

  /** Reports the cures of a build that has passed, or refuses it if they cost nearly all of the profile. */
  accept(candidate: Candidate): Candidate {
    const { match } = candidate.accounts;
    const costly = this.finished.find(
      ({ findings: { cure } }) => cure?.against === 'profile' && cure.spared.length > 0,
    );
    if (costly && match < LEAST_MATCH) {
      candidate.build.close();
      throw costly.refusal(
        `No flag fixes it, and building ${describeCures(costly.cures)} would leave only ${percent(match)} of the counts in use.`,
      );
    }
    for (const { warning } of this.finished) this.context.report(warning);
    return candidate;
  }

  private async search(fault: Fault): Promise<FinishedSearch> {
    const { context } = this;
    const started = performance.now();
    const timeUp = new AbortController();
    const timer = setTimeout(() => timeUp.abort(), Math.max(0, this.secondsLeft) * 1000);
    const said = new Set<string>();
    function say(text: string): void {
      if (!said.has(text)) context.emit({ type: 'finding', text });
      said.add(text);
    }
    let count = 0;
    const onTrial = () => context.emit({ type: 'progress', done: ++count, unit: 'trial' });
    const quiet: Context = {
      ...trialContext(context, 'cure', timeUp.signal, () => undefined),
      emit: (event) => event.type === 'detail' && context.emit(event),
    };
    const trials = new Trials(quiet, this.reference, fault, onTrial);
    const findings: CureFindings = { culprits: [] };
    const refusal = (ending?: string) =>
      uncured(fault.diagnostic, fault.spec.recipe, findings, reproduction(context, fault, trials), ending);
    const { id, message, detail } = fault.diagnostic;
    say(message);
    // The user may see from the two lines that the difference is harmless, and need not wait for the search.
    if (id === 'output-differs' && detail) say(localText(detail));
    try {
      await searchCure(trials, findings, () => describeFindings(findings).forEach(say));
    } catch (cause) {
      if (!timeUp.signal.aborted || context.signal.aborted) throw cause;
      const ending = `The search for a cure used up its ${duration(this.budget)} in ${plural(count, 'trial')}, and \`cure_budget\` gives it more.`;
      throw refusal(ending);
    } finally {
      clearTimeout(timer);
    }
    const seconds = (performance.now() - started) / 1000;
    this.secondsLeft -= seconds;
    const { cure } = findings;
    if (!cure) throw refusal();
    if (cure.spared.length === findings.suspects) {
      const noun = hasScope(cure.against, 'post-link') ? 'function' : 'file';
      throw refusal(
        `No flag fixes it, and every ${noun} would have to be built without ${titleOf(cure.against)}.`,
      );
    }
    const cures = trials.curesOf(cure);
    say(`It passes with this cure: ${describeCures(cures)}.`);
    const cost = `${plural(count, 'trial')} in ${duration(seconds)}`;
    const warning = curedWarning(fault.diagnostic, findings, cures, cost);
    return { fault, findings, cures, warning, refusal };
  }
}

/** Copies the logs aside, because the next build of the same name overwrites them. */
function withLogsKept({ logFile }: Context, fault: Fault, number: number): Fault {
  const name = fault.spec.name;
  const kept = (file: string) => logFile(path.join(`failure-${number}`, file));
  for (const file of listFolder(logFile('')))
    if (file.startsWith(name) && isFile(logFile(file))) fs.cpSync(logFile(file), kept(file));
  const moved = (text: string) => text.replaceAll(logFile(name), () => kept(name));
  const { id, message, fix, detail = '' } = fault.diagnostic;
  const movedDetail = composeDetail((text) => moved(text(detail)));
  return new Fault(new Failure(id, moved(message), fix, movedDetail), fault);
}

/** Tells the user how to see the failure without a search, and saves the profile if that command needs it. */
function reproduction(context: Context, { spec, profile }: Fault, { checks }: Trials): string {
  const { config, configFile, root, cwd, input, state } = context;
  const { recipe } = spec;
  const isConfigs = JSON.stringify(recipe) === JSON.stringify(config.recipe ?? {});
  // The command line alone would lack the stdin that was redirected into pgokit.
  const line = checks.length === 1 && input === undefined ? checks[0]?.line : undefined;
  const [build, check] = [shareCommand(config.build ?? ''), shareCommand(line ?? '')];
  const isElsewhere = configFile !== configFileOf({ cwd }) || root !== path.dirname(configFile);
  if (
    isElsewhere ||
    // A command with hidden words cannot be run.
    build !== unsafeText(config.build ?? '').trim() ||
    check !== unsafeText(line ?? '').trim() ||
    (checks.length > 0 && line === undefined) ||
    (spec.purpose === 'instrumented' && (profile ?? !isConfigs))
  )
    return 'To see it again, run this command with `--cure-budget 0`.';
  const folder = state.subfolder('failed');
  if (profile) saveProfile(profile, folder);
  const step = profile ? ['optimize', '--profile', folder] : ['instrument'];
  const command = joinWords(['pgokit', ...step, '--', build]);
  return `To see it in a clean tree: ${check === '' ? command : `${command} && ${asOneCommand(check)}`}`;
}

const asOneCommand = (line: string) => (/[;&|]/.test(line) ? joinWords(['sh', '-c', line]) : line);
