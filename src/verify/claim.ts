// Decides whether a build may be called verified, and says in a line what that rests on.
import { unique } from '../base/collections.js';
import { note, warning, type Diagnostic, composeDetail } from '../base/diagnostic.js';
import { listSome, plural } from '../base/wording.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Agreement, Excuse } from '../workload/compare/finding.js';
import type { Output } from '../workload/compare/observation.js';
import { outputName, shownLine } from './failures.js';
import { labelOf, type Inventory } from '../build/inventory.js';
import type { LoadedCode } from './loaded-code.js';

export interface Check {
  workload: Workload;
  sighting: LoadedCode | undefined;
  agreements: (Agreement & { output: Output })[];
}

export interface Findings {
  checks: Check[];
  /** Present if there is a test, which has then passed. */
  test: { sighting: LoadedCode | undefined } | undefined;
}

export interface Claim {
  verified: boolean;
  /** What was compared, or why the build is not verified. It follows "verified: " or "not verified: ". */
  verification: string;
}

const EXCUSES: Record<Excuse, string> = {
  times: 'times',
  varying: "what varies between the baseline's own runs",
  order: 'the order of lines',
  remark: 'a message on stderr that came only once',
  chance: 'logs in which no difference came again in every run',
  sizes: "what depends on the build's own files",
};

const inWords = (items: readonly string[]) =>
  items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('');
const excusesOf = (agreements: readonly Agreement[]) =>
  inWords(
    unique(agreements.flatMap(({ excuses }) => excuses))
      .sort()
      .map((excuse) => EXCUSES[excuse]),
  );
const isResult = ({ hasSubstance, output }: Check['agreements'][number]) =>
  hasSubstance && output.kind !== 'untouched';
const quoted = ({ workload }: Check) => `\`${workloadName(workload)}\``;

/** `trained` are the workloads whose counts, in this run, have shown that they run each new build's own code. */
export function claimFor(
  { checks, test }: Findings,
  inventory: Inventory,
  trained: readonly Workload[],
): Claim & { diagnostics: Diagnostic[] } {
  const ranDelivered = ({ sighting, workload }: Check) =>
    sighting ? sighting.delivered.length > 0 : trained.includes(workload) && inventory.deliversEveryProgram();
  const hasSubstance = ({ agreements }: Check) => agreements.some(isResult);
  const proofs = checks.filter((check) => ranDelivered(check) && hasSubstance(check));
  const isTested = Boolean(test?.sighting?.delivered.length);
  const diagnostics = checks.flatMap(variationNote);
  const idle = checks.filter(({ sighting }) => sighting?.ranOwnCode === false);

  if (proofs.length === 0 && !isTested) {
    const [verification, fix] = whyNot({ checks, test }, inventory, checks.some(ranDelivered));
    diagnostics.push(warning('not-verified', `The build is not verified: ${verification}.`, fix));
    return { verified: false, verification, diagnostics };
  }
  const isElsewhere = proofs.some(({ sighting }) => sighting?.ranElsewhere);
  if (idle.length > 0 && isElsewhere) {
    const message = `${listSome(idle.map(quoted))} ran none of this build's code on this machine, and no counts show what it ran elsewhere, so the verification does not rest on it.`;
    diagnostics.push(
      note(
        'workload-ran-nothing',
        message,
        'Check that it runs the program in the same way as the training does.',
      ),
    );
  } else if (idle.length > 0) {
    const message = `${listSome(idle.map(quoted))} ran none of this build's code on this machine, and so proves nothing.`;
    diagnostics.push(warning('workload-ran-nothing', message, RUN_IT));
  }
  const sightings = [...checks, ...(test ? [test] : [])].map(({ sighting }) => sighting);
  const ran = new Set(sightings.flatMap((sighting) => sighting?.delivered ?? []));
  const unrun = [
    ...inventory.delivered.map(labelOf).filter((label) => !ran.has(label)),
    ...inventory.unopened,
  ];
  if (unrun.length > 0 && sightings.every(Boolean)) {
    const message = `No workload or test was seen to run ${listSome(unrun)}, so the verification does not cover that.`;
    diagnostics.push(
      note('artifact-not-run', message, 'Add a workload that runs it, or leave it out of `artifacts`.'),
    );
  }
  const parts = [
    proofs.length > 0 ? describeProofs(proofs, checks.length) : [],
    isElsewhere ? 'the program ran on another machine, where pgokit cannot see which file was loaded' : [],
    isTested ? 'the test passed' : [],
  ];
  return { verified: true, verification: parts.flat().join('; '), diagnostics };
}

function describeProofs(proofs: readonly Check[], total: number): string {
  const agreements = proofs.flatMap((check) => check.agreements);
  const compared = agreements.filter(isResult).map(({ output }) => output);
  const streams = unique(compared.flatMap(({ kind, name }) => (kind === 'stream' ? name : [])))
    .sort()
    .reverse();
  const files = compared.filter(({ kind }) => kind !== 'stream').length;
  const what = inWords(['exit status', ...streams, ...(files > 0 ? [plural(files, 'file')] : [])]);
  const excuses = excusesOf(agreements);
  const others =
    total > proofs.length
      ? `; ${total - proofs.length} more had no results of the delivered code to compare`
      : '';
  return `${plural(proofs.length, 'workload')} gave the baseline's ${what}${excuses ? `, apart from ${excuses}` : ''}${others}`;
}

const RUN_IT =
  'Have a workload or `test` run the delivered program, by a path relative to the root. One that runs it elsewhere has to copy it there in every build.';

function whyNot(
  { checks, test }: Findings,
  { delivered, unopened }: Inventory,
  didRun: boolean,
): [string, string] {
  if (checks.length === 0 && !test)
    return ['there is no workload and no test', 'Add a [[bench]] or a `test`.'];
  if (didRun)
    return [
      'only exit statuses could be compared',
      'Have a workload print or write its results, or add a `test`.',
    ];
  if ([...checks, ...(test ? [test] : [])].some(({ sighting }) => !sighting))
    return [
      'pgokit cannot see here which programs a workload runs',
      'Check by hand that the workloads run the delivered program.',
    ];
  if (delivered.length === 0)
    return [
      unopened.length > 0
        ? `pgokit cannot look inside ${listSome(unopened)}`
        : 'no artifact is a program or a library',
      'List the program itself in `artifacts` too.',
    ];
  return [`no workload or test ran ${listSome(delivered.map(labelOf), 3)}`, RUN_IT];
}

function variationNote(check: Check): Diagnostic[] {
  const excused = check.agreements.filter(({ excuses }) => excuses.length > 0);
  if (excused.length === 0) return [];
  const outputs = listSome(
    excused.map(({ output }) => outputName(output)),
    3,
  );
  const example = excused.find((each) => each.example)?.example;
  return [
    note(
      'output-varies',
      `For ${quoted(check)}, the comparison of ${outputs} leaves out ${excusesOf(excused)}.`,
      'Nothing to do.',
      example && composeDetail((text) => `For example: ${text(shownLine(example)).trim()}`),
    ),
  ];
}
