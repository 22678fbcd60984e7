// Decides whether a build may be called verified, and states the evidence in one line. It is verified if a workload ran
// delivered code and gave the baseline's results, or if the test ran delivered code and passed. No I/O.
import { unique } from '../base/collections.js';
import { composeDetail, note, NOTHING_TO_DO, warning, type Diagnostic } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { listSome, plural } from '../base/wording.js';
import { workloadName, type Workload } from '../config/schema.js';
import type { Finding } from '../workload/compare/finding.js';
import type { Output } from '../workload/compare/observation.js';
import { shownLine } from './failures.js';
import { labelOf, type Inventory } from '../build/inventory.js';
import type { LoadedCode } from './loaded-code.js';

export interface WorkloadCheck {
  workload: Workload;
  loaded: LoadedCode | undefined;
  hidesWrites?: boolean;
  findings: (Finding & { output: Output })[];
}

export interface Verification {
  checks: WorkloadCheck[];
  /** Present if there is a test, which has then passed. */
  test: { loaded: LoadedCode | undefined } | undefined;
}

export interface Claim {
  verified: boolean;
  /** What was compared, or why the build is not verified. It follows "verified: " or "not verified: ". */
  verification: string;
}

const LEFT_OUT = [
  ['varies', 'what varies between runs of the baseline'],
  ['reorders', 'the order of lines'],
  ['ignores', 'text that matches `ignore`'],
] as const;

const inWords = (items: readonly string[]) =>
  items.length > 1 ? `${items.slice(0, -1).join(', ')} and ${items.at(-1)}` : items.join('');
const describeIgnored = (findings: readonly Finding[]) =>
  inWords(LEFT_OUT.flatMap(([key, words]) => (findings.some((finding) => finding[key]) ? words : [])));
const isResult = ({ hasResults, output }: WorkloadCheck['findings'][number]) =>
  hasResults === true && output.kind !== 'untouched';
const quoted = ({ workload }: WorkloadCheck) => `\`${workloadName(workload)}\``;

/** Where no guard sees what is loaded, the `trained` workloads count: their counts show that they run the build's code. */
export function claimFor(
  { checks, test }: Verification,
  inventory: Inventory,
  trained: readonly Workload[],
): Claim & { diagnostics: Diagnostic[] } {
  const ranDelivered = ({ loaded, workload }: WorkloadCheck) =>
    loaded ? loaded.delivered.length > 0 : trained.includes(workload) && inventory.deliversEveryProgram();
  const hasResults = ({ findings }: WorkloadCheck) => findings.some(isResult);
  const proofs = checks.filter((check) => ranDelivered(check) && hasResults(check));
  const isTested = Boolean(test?.loaded?.delivered.length);
  const diagnostics = checks.flatMap(variationNote);
  const idle = checks.filter(({ loaded }) => loaded?.ranOwnCode === false);

  const gap = checks.flatMap(whyIncomplete)[0];
  const { delivered } = inventory;
  const isRustLibrary = delivered.length > 0 && delivered.every(({ path }) => path.endsWith('.rlib'));
  if (isRustLibrary) diagnostics.push(RUST_LIBRARY);
  if (isRustLibrary && proofs.length === 0 && !isTested)
    return { verified: false, verification: 'each user of a Rust library compiles it again', diagnostics };
  if (gap || (proofs.length === 0 && !isTested)) {
    const [verification, fix] = gap ?? whyNot({ checks, test }, inventory, checks.some(ranDelivered));
    diagnostics.push(warning('not-verified', `The build is not verified: ${verification}.`, fix));
    return { verified: false, verification, diagnostics };
  }
  const isElsewhere = proofs.some(({ loaded }) => loaded?.ranElsewhere);
  if (idle.length > 0 && isElsewhere) {
    const message = `${listSome(idle.map(quoted))} ran none of this build's code on this machine, and no counts show what it ran elsewhere, so it does not count as evidence.`;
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
  const allLoaded = [...checks, ...(test ? [test] : [])].map(({ loaded }) => loaded);
  const ran = new Set(allLoaded.flatMap((loaded) => loaded?.delivered ?? []));
  const unrun = [
    ...inventory.delivered.map(labelOf).filter((label) => !ran.has(label)),
    ...inventory.unopened,
  ];
  if (unrun.length > 0 && allLoaded.every(Boolean)) {
    const message = `No workload or test was seen to run ${listSome(unrun)}, so the verification does not cover it.`;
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

function describeProofs(proofs: readonly WorkloadCheck[], total: number): string {
  const findings = proofs.flatMap((check) => check.findings);
  const compared = findings.filter(isResult).map(({ output }) => output);
  const streams = unique(compared.flatMap(({ kind, name }) => (kind === 'stream' ? name : [])))
    .sort()
    .reverse();
  const files = compared.filter(({ kind }) => kind !== 'stream').length;
  const what = inWords(['exit status', ...streams, ...(files > 0 ? [plural(files, 'file')] : [])]);
  const ignored = describeIgnored(findings);
  const others =
    total > proofs.length
      ? `; ${total - proofs.length} more ran no delivered code, or printed and wrote nothing to compare`
      : '';
  return `${plural(proofs.length, 'workload')} gave the baseline's ${what}${ignored ? `, apart from ${ignored}` : ''}${others}`;
}

const RUST_LIBRARY = note(
  'rust-library',
  'The build made only a Rust library, which is published as source, so its .rlib is of no use to others. What it can ship is its profile.',
  'Keep the profile with --save-profile or `pgokit export profile`. For an optimized program, run pgokit in the project that builds the program.',
);

const RUN_IT =
  'Have a workload or `test` run the delivered program, by a path relative to the root. One that runs it elsewhere has to copy it there in every build.';

function whyIncomplete(check: WorkloadCheck): [string, string][] {
  if (check.hidesWrites && !check.workload.outputs)
    return [
      [
        `pgokit could not see whether ${quoted(check)} writes files outside the project`,
        'List such files in its `outputs`, or set `outputs = []` if there are none.',
      ],
    ];
  const outputs = check.findings.flatMap(({ isIncomplete, output }) =>
    isIncomplete ? redact(output.name) : [],
  );
  const cause = `${listSome(outputs, 3)} of ${quoted(check)} varies too much between runs of the baseline to be compared`;
  const fix =
    'Make the workload write the same each time. If that output holds no result, leave it out with `ignore`, or with "!file" in `outputs`.';
  return outputs.length > 0 ? [[cause, fix]] : [];
}

function whyNot(
  { checks, test }: Verification,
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
  if ([...checks, ...(test ? [test] : [])].some(({ loaded }) => !loaded))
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

function variationNote(check: WorkloadCheck): Diagnostic[] {
  const masked = check.findings.filter((finding) => describeIgnored([finding]) !== '');
  if (masked.length === 0) return [];
  const outputs = listSome(
    masked.map(({ output }) => redact(output.name)),
    3,
  );
  const example = masked.find((each) => each.example)?.example;
  return [
    note(
      'output-varies',
      `These parts of the output of ${quoted(check)} (${outputs}) were not compared: ${describeIgnored(masked)}.`,
      NOTHING_TO_DO,
      example && composeDetail((text) => `For example: ${text(shownLine(example)).trim()}`),
    ),
  ];
}
