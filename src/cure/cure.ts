// Makes a verified build, and searches for a cure each time that one on the way to it breaks.
import fs from 'node:fs';
import path from 'node:path';
import { join as joinWords } from 'shlex';
import { Failure } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { duration, percent, plural } from '../base/wording.js';
import { configFileOf } from '../config/project.js';
import { COMPILER_FORMATS } from '../formats/formats.js';
import { narrowedTo, type Profile } from '../profile/profile.js';
import { saveProfile } from '../profile/saved.js';
import { isFile, listFolder } from '../system/files.js';
import type { Recipe } from '../ingredients/recipe.js';
import { buildName } from '../build/builder.js';
import { makeCandidate, type Candidate, type Reference } from '../verify/candidate.js';
import { trialContext, type Context } from '../context/context.js';
import { recipeOf } from '../build/layers.js';
import {
  carriedNote,
  curedWarning,
  describeCures,
  describeFindings,
  symptomOf,
  uncured,
  type Treatment,
} from './describe.js';
import { Fault } from '../build/fault.js';
import { searchCure, type Findings } from './search.js';
import { Trials } from './trials.js';

export interface Course {
  recipe: Recipe;
  known?: Profile;
  /** Gives the recipe's profile. `known` has counts that still hold. */
  train(recipe: Recipe, known: Profile | undefined): Promise<Profile>;
  /** In seconds, for all searches together. 0 allows none. */
  budget?: number;
}

const BUDGET = { inFailedAttempts: 20, shortest: 600 };
/** A build that has lost nearly all its counts is no optimized build. */
const LEAST_MATCH = 0.1;
/** These change what a compile counts, so a file that does without them needs new counts. */
const SHAPES_COUNTS = ['level', 'cpu', 'codegen_units', 'rust_lto'];

export async function makeCuredCandidate(
  context: Context,
  reference: Reference,
  course: Course,
): Promise<Candidate> {
  const started = performance.now();
  let { recipe, known } = course;
  let patient: Patient | undefined;
  for (;;) {
    try {
      const candidate = await makeCandidate(context, reference, await course.train(recipe, known));
      if (course.recipe.cures) context.report(carriedNote(course.recipe));
      return patient?.discharge(candidate) ?? candidate;
    } catch (cause) {
      if (!(cause instanceof Fault) || course.budget === 0 || context.signal.aborted) throw cause;
      const usual = Math.max(
        BUDGET.shortest,
        (BUDGET.inFailedAttempts * (performance.now() - started)) / 1000,
      );
      patient ??= new Patient(context, reference, course.budget ?? usual);
      ({ recipe, known } = await patient.treat(cause));
    }
  }
}

/** The searches on the way to one build. */
class Patient {
  private readonly treatments: (Treatment & { reproduce(): string; wasCached: boolean })[] = [];
  private secondsLeft: number;
  private faults = 0;

  constructor(
    private readonly context: Context,
    private readonly reference: Reference,
    private readonly budget: number,
  ) {
    this.secondsLeft = budget;
  }

  async treat(given: Fault): Promise<{ recipe: Recipe; known: Profile | undefined }> {
    const fault = withLogsKept(this.context, given, ++this.faults);
    // A cure that held only with reused compiles is withdrawn.
    const last = this.treatments.at(-1);
    const isRelapse =
      last?.wasCached && symptomOf(last.fault) === symptomOf(fault) && !recipeOf(fault.spec).bolt;
    if (isRelapse) {
      this.treatments.pop();
      const text = 'That cure does not hold in a fresh build, so the search starts again.';
      this.context.emit({ type: 'finding', text });
    }
    const treated = isRelapse ? last.fault : fault;
    const { recipe, ingredient } = await this.context.stage('cure', () => this.search(treated, !isRelapse));
    const { spec } = treated;
    if (!spec.profile || SHAPES_COUNTS.includes(ingredient)) return { recipe, known: undefined };
    // The later rounds counted code that the cure changes, unless it only keeps BOLT away.
    const keepsAll = ingredient === 'bolt' && spec.purpose === 'optimized';
    return { recipe, known: keepsAll ? spec.profile : narrowedTo(spec.profile, COMPILER_FORMATS) };
  }

  discharge(candidate: Candidate): Candidate {
    const { match } = candidate.accounts;
    const sparing = this.treatments.find(({ added }) =>
      added.cures?.some(({ against, remedy }) => against === 'profile' && !remedy),
    );
    if (sparing && match < LEAST_MATCH) {
      candidate.build.close();
      const ending = `No flag cures it, and ${describeCures(sparing.added).join('; ')} would leave ${percent(match)} of the counts in use.`;
      throw uncured(sparing.fault, sparing.findings, [ending], sparing.reproduce());
    }
    for (const treatment of this.treatments) this.context.report(curedWarning(treatment));
    return candidate;
  }

  private async search(fault: Fault, isCached: boolean): Promise<{ recipe: Recipe; ingredient: string }> {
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
    const open = (withCache: boolean) =>
      new Trials(quiet, this.reference, fault, { isCached: withCache, onTrial });
    let [trials, findings]: [Trials, Findings] = [open(isCached), { culprits: [] }];
    const run = () => searchCure(trials, findings, () => describeFindings(findings).forEach(say));
    const reproduce = () => reproduction(context, fault, trials);
    say(symptomOf(fault));
    try {
      await run();
      // A build may need a file of a compile that the cache did not know of.
      if (findings.obstacle && findings.obstacle !== 'too-rare' && trials.reusedCompiles > 0) {
        [trials, findings] = [open(false), { culprits: [] }];
        await run();
      }
    } catch (cause) {
      if (!timeUp.signal.aborted || context.signal.aborted) throw cause;
      const ending = `The search for a cure used up its ${duration(this.budget)} in ${plural(count, 'trial')}, and \`cure_budget\` gives it more.`;
      throw uncured(fault, findings, [ending], reproduce());
    } finally {
      clearTimeout(timer);
    }
    const seconds = (performance.now() - started) / 1000;
    this.secondsLeft -= seconds;
    const { cure } = findings;
    if (!cure) throw uncured(fault, findings, [], reproduce());
    if (cure.spared.length === findings.suspects)
      throw uncured(
        fault,
        findings,
        ['No flag cures it, and nothing else would be left to have it.'],
        reproduce(),
      );
    const [before, recipe] = [recipeOf(fault.spec), trials.recipeFor(cure)];
    const added = {
      cures: recipe.cures?.slice(before.cures?.length ?? 0),
      bolt_skip: recipe.bolt_skip?.slice(before.bolt_skip?.length ?? 0),
    };
    say(`It passes with this cure: ${describeCures(added).join('; ')}.`);
    this.treatments.push({
      fault,
      findings,
      added,
      trials: count,
      seconds,
      reproduce,
      wasCached: trials.reusedCompiles > 0,
    });
    return { recipe, ingredient: cure.against };
  }
}

/** The next build of the same name writes its logs to the same files. */
function withLogsKept({ logFile }: Context, fault: Fault, number: number): Fault {
  const name = buildName(fault.spec);
  const kept = (file: string) => logFile(path.join(`failure-${number}`, file));
  for (const file of listFolder(logFile('')))
    if (file.startsWith(name) && isFile(logFile(file))) fs.cpSync(logFile(file), kept(file));
  const moved = (text: string) => text.replaceAll(logFile(name), () => kept(name));
  const { id, message, fix, detail = '' } = fault.diagnostic;
  return new Fault(new Failure(id, moved(message), fix, moved(detail)), fault.spec);
}

/** Saves what the command needs. */
function reproduction(context: Context, { spec }: Fault, { checks }: Trials): string {
  const { config, configFile, root, cwd, input, state } = context;
  const recipe = recipeOf(spec);
  const isConfigs = JSON.stringify(recipe) === JSON.stringify(config.recipe ?? {});
  // The line alone would lack the input that was redirected into pgokit.
  const line = checks.length === 1 && input === undefined ? checks[0]?.line : undefined;
  const isElsewhere = configFile !== configFileOf({ cwd }) || root !== path.dirname(configFile);
  if (
    isElsewhere ||
    (checks.length > 0 && line === undefined) ||
    (spec.purpose === 'instrumented' && (spec.profile ?? !isConfigs))
  )
    return 'To see it again, run this command with `--cure-budget 0`.';
  const folder = state.subfolder('failed');
  if (spec.profile) saveProfile(spec.profile, folder);
  const step = spec.profile ? ['optimize', '--profile', folder] : ['instrument'];
  const build = joinWords(['pgokit', ...step, '--', config.build ?? '']);
  const command = line === undefined ? build : `${build} && ${asOneCommand(line)}`;
  return `To see it in a clean tree: ${redact(command)}`;
}

const asOneCommand = (line: string) =>
  /[;&|\n]/.test(line.trim()) ? joinWords(['sh', '-c', line]) : line.trim();
