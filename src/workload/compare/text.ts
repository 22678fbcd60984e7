// Compares text. Each line of the baseline's first run is paired with its counterpart in every other run. The baseline's
// other runs show which tokens change, which lines come and go, and which change places. The candidate may do only that.
import { remember, unique } from '../../base/collections.js';
import type { Pace } from '../../system/pace.js';
import type { Difference, Finding } from './finding.js';
import type { Line } from './lines.js';
import { outOfOrder, pairingFor, shapeOf, steadyIn } from './pairing.js';
import { classOf, learn, newEdits, rowOf, type Row } from './pattern.js';

type Pair = Record<'expected' | 'actual', Row>;

/** Lines that come from one `printf` have as many fields, with numbers in the same places. */
export const kindOf = ({ text }: Line): string =>
  (text.match(/\S+/g) ?? [])
    .map((field) => (/[a-z]/i.test(field) ? 'w' : /\d/.test(field) ? 0 : ''))
    .join('');
const wordsOf = ({ tokens }: Row) => tokens.filter((token) => classOf(token) === 'w');
const charactersOf = (rows: Row[]) => String(Buffer.from(rows.map(({ text }) => text).join('')).sort());
const isShuffled = ({ expected: { tokens: from }, actual: { tokens: to } }: Pair) =>
  String(from) !== String(to) && String(from.toSorted()) === String(to.toSorted());
const isResult = ({ tokens, seen }: Row) =>
  tokens.some((token, at) => !seen || (/\d/.test(token) && !seen.has(`${at}`)));

/** The candidate's lines come last. */
export async function compareLines(runs: readonly Line[][], pace: Pace): Promise<Finding> {
  const baseline = runs.map((lines) => lines.map(rowOf));
  const [candidate = [], first = [], pair] = [baseline.pop(), baseline[0], pairingFor(baseline)];
  // `optional` has one pattern for each shape of line of which some runs have more than others.
  const [optional, movedKinds] = [new Map<string, Row>(), new Set<string>()];
  let reorders = false;
  for (const rows of baseline.slice(1)) {
    await pace.rest();
    const { pairs, extra, missing } = pair(rows);
    for (const { expected, actual } of pairs) learn(expected, actual);
    const patternFor = (row: Row) => remember(optional, shapeOf(row), () => ({ ...row, seen: undefined }));
    for (const row of [...extra, ...missing]) learn(patternFor(row), row);
    for (const row of outOfOrder(pairs.map(({ expected }) => expected))) movedKinds.add(kindOf(row));
    reorders ||= movedKinds.size > 0 || pairs.some(isShuffled);
  }

  const { pairs, extra, missing } = pair(candidate);
  const isOptional = (row: Row) =>
    optional.has(shapeOf(row)) && newEdits(optional.get(shapeOf(row)) as Row, row).length === 0;
  const unequal = pairs.filter(({ expected, actual }) => expected.text !== actual.text);
  const changed = new Set(unequal.filter(({ expected, actual }) => newEdits(expected, actual).length > 0));
  const wrong = [
    ...[...changed].filter(({ expected, actual }) => !isOptional(expected) || !isOptional(actual)),
    ...[...missing].flatMap((expected) => (isOptional(expected) ? [] : { expected })),
    ...[...extra].flatMap((actual) => (isOptional(actual) ? [] : { actual })),
  ][0];
  /** Whether the lines that differ have the baseline's characters, apart from those that hold a varying value. */
  function isMixed(): boolean {
    const known = new Set(first.flatMap(wordsOf));
    const isRewritten = ({ expected, actual }: Pair) =>
      kindOf(expected) !== kindOf(actual) || wordsOf(actual).every((word) => known.has(word));
    const odd = unequal.filter((each) => changed.has(each) || isRewritten(each));
    const side = (name: keyof Pair, rest: Set<Row>) =>
      charactersOf([...rest, ...odd.map((each) => each[name])]);
    return side('expected', missing) === side('actual', extra);
  }
  // A word that every run has must not be lost, even if it has no fixed place, as the members of a hash set have none.
  const words = baseline.map((rows) => rows.flatMap(wordsOf));
  const due = new Map([...steadyIn(words.map(unique)), ...steadyIn(words)]);
  const counts = steadyIn([candidate.flatMap(wordsOf)]);
  const lost = first.find((row) =>
    wordsOf(row).some((word) => (counts.get(word) ?? 0) < (due.get(word) ?? 0)),
  );
  const fixed = pairs.filter(({ expected }) => !movedKinds.has(kindOf(expected)));
  const sorted = fixed.toSorted((a, b) => a.expected.index - b.expected.index);
  const at = fixed.findIndex((each, index) => each !== sorted[index]);
  const differences: (Difference | undefined)[] = [
    wrong && { kind: isMixed() ? 'order' : 'content', ...wrong },
    lost && { kind: 'content', expected: lost, ...pairs.find(({ expected }) => expected === lost) },
    fixed[at] && { kind: 'order', expected: sorted[at]?.expected, actual: fixed[at].actual },
  ];
  const example = unequal[0]?.actual ?? [...extra, ...missing][0];
  const hasResults = pairs.some(({ expected }) => isResult(expected));
  return { difference: differences.find(Boolean), hasResults, varies: Boolean(example), reorders, example };
}
