// Compares text. Each line of the baseline's first run is paired with its counterpart in every other run. The baseline's
// other runs show which tokens change, which lines come and go, and which change places. The candidate may do only that.
import { groupBy, unique } from '../../base/collections.js';
import type { Pace } from '../../system/pace.js';
import type { Difference, Finding } from './finding.js';
import type { Line } from './lines.js';
import { optionalLines, outOfOrder, pairingFor, shapeOf, steadyIn } from './pairing.js';
import { classOf, learn, newEdits, rowOf, type Row } from './pattern.js';

type LinePair = Record<'expected' | 'actual', Row>;

/** Lines that come from one `printf` have as many fields, with numbers in the same places. */
export const kindOf = ({ text }: Line): string =>
  (text.match(/\S+/g) ?? [])
    .map((field) => (/[a-z]/i.test(field) ? 'w' : /\d/.test(field) ? 0 : ''))
    .join('');
const wordsOf = ({ tokens }: Row) => tokens.filter((token) => classOf(token) === 'w');
/** The items that both lists have, as often as both have them. */
function common(items: readonly string[], others: readonly string[]): string[] {
  const left = groupBy(others, (item) => item);
  return items.filter((item) => left.get(item)?.pop() !== undefined);
}
const charactersOf = (rows: Row[]) => String(Buffer.from(rows.map(({ text }) => text).join('')).sort());
const isResult = ({ tokens, seen }: Row) =>
  tokens.some((token, at) => !seen || (/\d/.test(token) && !seen.has(`${at}`)));

/** The candidate's lines come last. */
export async function compareLines(runs: readonly Line[][], pace: Pace): Promise<Finding> {
  const baseline = runs.map((lines) => lines.map(rowOf));
  const [candidate = [], first = [], pair] = [baseline.pop(), baseline[0], pairingFor(baseline)];
  // `optional` has the shapes of line of which some runs have more than others.
  const [optional, movedKinds] = [new Set<string>(), new Set<string>()];
  const words = baseline.map((rows) => rows.flatMap(wordsOf));
  const steady = steadyIn(words);
  /** The columns, by kind of line, whose steady words move from line to line, as a count of finished jobs does. */
  const counters = new Set<string>();
  function compareWords({ expected, actual }: LinePair): void {
    const [from, to] = [expected.tokens, actual.tokens];
    const { tokens: kept, most } = expected.kept ?? { tokens: from, most: from.length };
    expected.kept = { tokens: common(kept, to), most: Math.max(most, to.length) };
    const shared = steadyIn([from, to]);
    const landmarks = to.filter((word) => steady.has(word) && shared.get(word) === 1);
    expected.isShuffled ||= outOfOrder(landmarks.map((word) => ({ index: from.indexOf(word) }))).length > 0;
    const hasMoved = (token: string, other = '') => token !== other && steady.has(token) && steady.has(other);
    for (const [at, token] of from.length === to.length ? from.entries() : [])
      if (hasMoved(token, to[at])) counters.add(`${kindOf(expected)} ${at}`);
  }
  for (const rows of baseline.slice(1)) {
    await pace.rest();
    const { pairs, extra, missing } = pair(rows);
    for (const each of pairs.filter(({ expected, actual }) => expected.text !== actual.text)) {
      compareWords(each);
      if (!each.expected.isShuffled) learn(each.expected, each.actual);
    }
    for (const row of [...extra, ...missing]) optional.add(shapeOf(row));
    for (const row of outOfOrder(pairs.map(({ expected }) => expected))) movedKinds.add(kindOf(row));
  }

  const { pairs, extra, missing } = pair(candidate);
  const isOptional = optionalLines(baseline, optional);
  const unequal = pairs.filter(({ expected, actual }) => expected.text !== actual.text);
  function isChanged({ expected, actual }: LinePair): boolean {
    const [{ kept, isShuffled }, kind, own] = [expected, kindOf(expected), actual.tokens];
    if (kept && isShuffled)
      return common(kept.tokens, own).length < kept.tokens.length || own.length > kept.most;
    const isCounter = (edit: string) =>
      movedKinds.has(kind) &&
      counters.has(`${kind} ${edit}`) &&
      steady.has(actual.tokens[Number(edit)] ?? '');
    return !newEdits(expected, actual).every(isCounter);
  }
  const changed = new Set(unequal.filter(isChanged));
  const wrong: Partial<LinePair>[] = [
    ...[...changed].filter(({ expected, actual }) => !isOptional(expected) || !isOptional(actual)),
    ...[...missing].flatMap((expected) => (isOptional(expected) ? [] : { expected })),
    ...[...extra].flatMap((actual) => (isOptional(actual) ? [] : { actual })),
  ];
  /** Whether the lines that differ have the baseline's characters, apart from those that hold a varying value. */
  function isMixed(): boolean {
    const known = new Set(first.flatMap(wordsOf));
    const isRewritten = ({ expected, actual }: LinePair) =>
      kindOf(expected) !== kindOf(actual) || wordsOf(actual).every((word) => known.has(word));
    const odd = unequal.filter((each) => changed.has(each) || isRewritten(each));
    const side = (name: keyof LinePair, rest: Set<Row>) =>
      charactersOf([...rest, ...odd.map((each) => each[name])]);
    return side('expected', missing) === side('actual', extra);
  }
  // A word that every run has must not be lost, even if it has no fixed place, as the members of a hash set have none.
  const due = new Map([...steadyIn(words.map(unique)), ...steady]);
  const counts = steadyIn([candidate.flatMap(wordsOf)]);
  const lost = first.filter((row) =>
    wordsOf(row).some((word) => (counts.get(word) ?? 0) < (due.get(word) ?? 0)),
  );
  const fixed = pairs.filter(({ expected }) => !movedKinds.has(kindOf(expected)));
  const sorted = fixed.toSorted((a, b) => a.expected.index - b.expected.index);
  const at = fixed.findIndex((each, index) => each !== sorted[index]);
  const misplaced = [...outOfOrder(fixed.map(({ expected }) => expected)), ...lost].map(({ index }) => index);
  const places = [...misplaced, ...wrong.map((each) => each.expected?.index ?? shapeOf(each.actual as Row))];
  const differences: (Difference | undefined)[] = [
    wrong[0] && { kind: isMixed() ? 'order' : 'content', places, ...wrong[0] },
    lost[0] && { kind: 'content', expected: lost[0], ...pairs.find(({ expected }) => expected === lost[0]) },
    fixed[at] && { kind: 'order', places, expected: sorted[at]?.expected, actual: fixed[at].actual },
  ];
  const reorders = movedKinds.size > 0 || first.some(({ isShuffled }) => isShuffled);
  const example = unequal[0]?.actual ?? [...extra, ...missing][0];
  const hasResults = pairs.some(({ expected }) => isResult(expected));
  return { difference: differences.find(Boolean), hasResults, varies: Boolean(example), reorders, example };
}
