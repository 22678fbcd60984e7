// The failures that refuse a build.
import path from 'node:path';
import { unique } from '../base/collections.js';
import { Failure, composeDetail, type Excerpt } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { listSome } from '../base/wording.js';
import { workloadName, type Workload } from '../config/schema.js';
import { isInside } from '../system/files.js';
import { excerptOf } from '../system/logs.js';
import { withSlashes } from '../system/platform.js';
import type { Difference } from '../workload/compare/finding.js';
import type { Line } from '../workload/compare/lines.js';
import type { Output } from '../workload/compare/observation.js';
import { withRootAsDot } from '../workload/compare/store.js';
import { workloadFolder } from '../workload/commands.js';
import type { Build } from '../build/builder.js';

interface LoggedRun {
  status: number;
  /** The path of its logs, without a suffix. */
  log: string;
}

const SHOWN_CHARACTERS = 200;
const FIND_UNDEFINED_BEHAVIOUR = 'Look for undefined behaviour with -fsanitize=undefined,address.';

const decoded = ({ text }: Line) =>
  redact(withRootAsDot(Buffer.from(text, 'latin1').toString())).replace(/\r?\n$|\r$/, '');

/** A long line is shown from shortly before the place where it first differs from `other`. */
export function shownLine(line: Line, other?: Line): Excerpt {
  const [text, otherText] = [decoded(line), other && decoded(other)];
  const parting =
    otherText === undefined ? 0 : text.split('').findIndex((letter, at) => letter !== otherText[at]);
  const start = text.length > SHOWN_CHARACTERS ? Math.max(0, parting - SHOWN_CHARACTERS / 2) : 0;
  return excerptOf(`${start > 0 ? '…' : ''}${text.slice(start, start + SHOWN_CHARACTERS)}`);
}

const outputName = ({ kind, name }: Output): string => (kind === 'stream' ? `its ${name}` : redact(name));

export function differenceFailure(
  workload: Workload,
  build: Build,
  expected: LoggedRun,
  actual: LoggedRun,
  output: Output | undefined,
  difference: Difference,
): Failure {
  const name = `\`${workloadName(workload)}\``;
  if (!output) {
    const message = `${name} ended with status ${actual.status} in ${build.title}, and with ${expected.status} in the baseline.`;
    return new Failure(
      'output-differs',
      `${message} Its log is ${actual.log}.log.`,
      FIND_UNDEFINED_BEHAVIOUR,
    );
  }
  const suffix = output.name === 'stdout' ? 'out' : 'log';
  const logs =
    output.kind === 'stream' ? [`Compare ${expected.log}.${suffix} and ${actual.log}.${suffix}.`] : [];
  const folder = workloadFolder(workload, build.root);
  const file = redact(
    withSlashes(
      path.isAbsolute(output.name) ? output.name : path.relative(folder, build.tree.path(output.name)),
    ),
  );
  const setting = ignoreSetting(workload, difference);
  const others = output.kind === 'stream' ? 'set `verify = "status"`' : `add "!${file}" to its \`outputs\``;
  const leaveOut =
    setting.length > 0 ? `give the workload an \`ignore\` pattern for the line, or ${others}` : others;
  const detail = composeDetail((text) => [...excerpt(difference, build.name, text), ...logs].join('\n'));
  return new Failure(
    'output-differs',
    `${name} does not give the baseline's result in ${build.title}: ${outputName(output)} differs${difference.kind === 'order' ? ' in its order' : ''}.`,
    `${FIND_UNDEFINED_BEHAVIOUR} If builds are expected to differ there, ${leaveOut}.`,
    // The pattern holds the line's words, so it stays out of shared files.
    { ...detail, local: [detail.local, ...setting].join('\n') },
  );
}

const SUGGESTED_FIELDS = 16;

/** A pattern for the whole line, in which any number may change, and any field that `other` has in another form. */
export function patternFor(line: Line, other = line): string {
  const fieldsOf = ({ text }: Line) => Buffer.from(text, 'latin1').toString().match(/\S+/g) ?? [];
  const generalized = (field = '') =>
    field
      .split(/\d+(?:[.,]\d+)*/)
      .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replace(/['\p{Cc}]/gu, '.'))
      .join('\\d[\\d.,]*');
  const [fields, others] = [fieldsOf(line), fieldsOf(other)];
  const shown = redact(fields.join(' ')).split(' ');
  const parts = fields.slice(0, SUGGESTED_FIELDS).map((field, at) => {
    const differs = others.length === fields.length && generalized(field) !== generalized(others[at]);
    return differs || !shown.includes(field) || field.length > SHOWN_CHARACTERS ? '\\S+' : generalized(field);
  });
  return `^\\s*${parts.join('\\s+')}${fields.length > SUGGESTED_FIELDS ? '.*' : '\\s*$'}`;
}

/** The line of TOML that would accept a difference, if it is one of lines. */
function ignoreSetting({ ignore }: Workload, { expected, actual }: Difference): string[] {
  const patterns = [expected && patternFor(expected, actual), actual && patternFor(actual, expected)];
  const quoted = unique([...ignore, ...patterns.filter((each) => each !== undefined)]).map((pattern) =>
    pattern.includes("'") ? JSON.stringify(pattern) : `'${pattern}'`,
  );
  return expected || actual ? [`To accept this, add to the workload: ignore = [${quoted.join(', ')}]`] : [];
}

function excerpt(difference: Difference, buildName: string, text: (line: Excerpt) => string): string[] {
  if (difference.kind === 'missing') return ['Only the baseline writes it.'];
  if (difference.kind === 'extra') return ['The baseline does not write it.'];
  const { expected, actual, offset } = difference;
  if (offset !== undefined) return [`The first difference is at byte ${offset}.`];
  const row = (label: string, line: Line | undefined, other: Line | undefined) =>
    `line ${(line ?? other)?.number}, ${`${label}:`.padEnd(10)} ${line ? text(shownLine(line, other)) : '(no such line)'}`;
  return expected || actual ? [row('baseline', expected, actual), row(buildName, actual, expected)] : [];
}

export const serverCrashFailure = (workload: Workload, build: Build, status: number, log: string): Failure =>
  new Failure(
    'output-differs',
    `The server of \`${workloadName(workload)}\` crashed with status ${status} as it was stopped in ${build.title}, and not in the baseline. Its log is ${log}.log.`,
    FIND_UNDEFINED_BEHAVIOUR,
  );

export const substituteFailure = (who: string, build: Build, substitutes: readonly string[]): Failure =>
  new Failure(
    'other-program-ran',
    `${who} ran ${redact(listSome(substitutes))} instead of the file that ${build.title} made.`,
    substitutes.some((file) => isInside(build.root, file) && /\/debug\/[^/]+$/.test(file))
      ? 'That is a debug build. Give `cargo run` the profile that the build uses, as in `cargo run --release`, or name the release program by its path.'
      : "Name the program by a path relative to the root. If it must be installed, have `setup` replace the old copy, as pip's --force-reinstall does.",
  );
