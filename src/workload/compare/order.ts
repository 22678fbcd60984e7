// Compares the order of lines, less those kinds of line that change places between the baseline's own runs.
import { groupBy } from '../../base/collections.js';
import type { Difference, Line } from './finding.js';
import { firstExpected, groupRuns, isSameEverywhere, mapRuns, steadyCount, type Runs } from './runs.js';

export interface Keyed {
  line: Line;
  /** Equal for the same line in any run. */
  key: string;
}

/** Lines that come from one `printf` have as many words, with numbers in the same places. */
const kindOf = ({ line }: Keyed): string =>
  line.text
    .trim()
    .split(/\s+/)
    .filter((word) => /\w/.test(word))
    .map((word) => (/[A-Za-z]/.test(word) ? 'w' : '0'))
    .join('');

export function compareOrder(all: Runs<Keyed>): Difference | 'same' | 'varies' {
  const groups = groupRuns(all, ({ key }) => key);
  const common = new Set([...groups].flatMap(([key, group]) => (isSameEverywhere(group) ? key : [])));
  const runs = mapRuns(all, (lines) => lines.filter(({ key }) => common.has(key)));
  const [first = [], ...others] = runs.baseline;
  const movedKinds = new Set(others.flatMap((other) => movedLines(first, other).map(kindOf)));
  const free = new Set(first.filter((each) => movedKinds.has(kindOf(each))).map(({ key }) => key));
  const [expected = [], actual = []] = [first, runs.candidate].map((lines) =>
    lines.filter(({ key }) => !free.has(key)),
  );
  const at = expected.findIndex(({ key }, index) => key !== actual[index]?.key);
  if (at >= 0) return { kind: 'order', expected: expected[at]?.line, actual: actual[at]?.line };
  return free.size > 0 ? 'varies' : 'same';
}

/**
 * The lines that list the same words in another order in each run, as `finished (3 jobs): b c a` does. Two words will often
 * keep their order by chance, so what one such line shows in the baseline holds for all with its label.
 */
export function shuffledLists(lines: Runs<Line>): Runs<Line>[] {
  const wordsOf = ({ text }: Line) => text.trim().split(/\s+/);
  const labelOf = ({ text }: Line) => /^[^:A-Za-z]*[A-Za-z][^:]*: /.exec(text)?.[0].replace(/\d+/g, '0');
  const byWords = groupRuns(lines, (line) => labelOf(line) && wordsOf(line).sort().join(' '));
  const lists = [...byWords.values()].filter((list) => steadyCount(list));
  const isShuffled = (list: Runs<Line>) =>
    [...groupRuns(list, (line) => wordsOf(line).join(' ')).values()].some(
      (each) => steadyCount(each) === undefined,
    );
  const labelOfList = (list: Runs<Line>) => labelOf(firstExpected(list) as Line);
  const labels = new Set(lists.filter(isShuffled).map(labelOfList));
  return lists.filter(
    (list) => isShuffled(list) || (labels.has(labelOfList(list)) && isSameEverywhere(list)),
  );
}

/** The fewest lines that must move to turn one order into the other: all but a longest rising subsequence. */
function movedLines(from: readonly Keyed[], to: readonly Keyed[]): Keyed[] {
  const places = groupBy([...from.keys()].reverse(), (index) => from[index]?.key);
  interface Link {
    place: number;
    before: Link | undefined;
  }
  const ends: Link[] = [];
  for (const { key } of to) {
    const place = places.get(key)?.pop() as number;
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] as Link).place < place) low = middle + 1;
      else high = middle;
    }
    ends[low] = { place, before: ends[low - 1] };
  }
  const staying = new Set<number>();
  for (let link = ends.at(-1); link; link = link.before) staying.add(link.place);
  return from.filter((_, place) => !staying.has(place));
}
