// Compares text files of any size in bounded memory and in a few passes. The lines that all runs share are sieved out by
// their hashes, and only the others are compared as text, a window at a time.
import { remember, sum, unique } from '../../base/collections.js';
import type { Pace } from '../../system/pace.js';
import type { Finding } from './finding.js';
import type { Line } from './lines.js';
import { compareLines, kindOf } from './text.js';

/** A window holds this many lines or bytes of each run. Output that varies in more `windows` is not compared in full. */
const LIMITS = { lines: 10_000, bytes: 1 << 20, windows: 30, buckets: 1 << 20 };

/** FNV-1a, with a last step that spreads its high bits. */
function hash(text: string, seed = 0x811c9dc5): number {
  let value = seed;
  for (let at = 0; at < text.length; at++) value = Math.imul(value ^ text.charCodeAt(at), 0x01000193);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  return value ^ (value >>> 13);
}

/** Each of `runs` reads one run's lines from the start. The candidate comes last. */
export async function compareText(
  runs: (() => Iterator<Line>)[],
  pace: Pace,
  limits = LIMITS,
): Promise<Finding> {
  /** Reads the next window of each run. The first run decides its length, so that the runs stay in step. */
  async function windowsOf(readers: Iterator<Line>[], isWanted: (line: Line, run: number) => boolean) {
    let [most, isLast] = [limits.lines, true];
    const windows = readers.map((): Line[] => []);
    for (const [run, window] of windows.entries()) {
      for (let room = limits.bytes * (run > 0 ? 2 : 1); ;) {
        if (pace.isDue()) await pace.rest();
        const next = (readers[run] as Iterator<Line>).next();
        if (next.done) break;
        if (!isWanted(next.value, run)) continue;
        // A slice of a string would keep its whole chunk in memory.
        window.push({ ...next.value, text: Buffer.from(next.value.text, 'latin1').toString('latin1') });
        if (window.length < most && (room -= next.value.text.length) > 0) continue;
        [most, isLast] = [run > 0 ? most : window.length, false];
        break;
      }
    }
    return { windows, isLast };
  }
  const open = () => runs.map((run) => run());
  const whole = await windowsOf(open(), () => true);
  if (whole.isLast) return compareLines(whole.windows, pace);

  const sums = runs.map(() => new Int32Array(limits.buckets));
  const bucketOf = ({ text }: Line) => hash(text) & (limits.buckets - 1);
  await windowsOf(open(), (line, run) => {
    Atomics.add(sums[run] as Int32Array, bucketOf(line), hash(line.text, 1) | 1);
    return false;
  });
  // For each bucket, the first run that differs from the baseline's first, or -1.
  const dissenters = (sums[0] as Int32Array).map((value, at) => sums.findIndex((each) => each[at] !== value));
  // The order of the shared lines is hashed for each kind of line, and under '*' for all of them.
  const [readers, orders, found] = [open(), new Map<string, number[]>(), [] as Finding[]];
  function isOdd(line: Line, run: number): boolean {
    if (dissenters[bucketOf(line)] !== -1) return true;
    for (const order of ['*', kindOf(line).slice(0, 12)].map((kind) => remember(orders, kind, () => [])))
      order[run] = hash(line.text, order[run]);
    return false;
  }
  for (let isDone = false; !isDone;) {
    const { windows, isLast } = await windowsOf(readers, isOdd);
    const finding = await compareLines(windows, pace);
    const isInStep = !finding.reorders && unique(windows.slice(0, -1).map(({ length }) => length)).length < 2;
    isDone = isLast;
    if (found.push(finding) > limits.windows || !(isInStep || (isLast && found.length === 1))) {
      // The lines cannot be paired. But a candidate that spoils far more buckets than the baseline does is wrong.
      const excess = sum(dissenters, (run) => (run < 0 ? 0 : run === runs.length - 1 ? 1 : -4));
      return excess > 0 ? { difference: finding.difference ?? { kind: 'content' } } : { isIncomplete: true };
    }
    if (finding.difference) return finding;
  }
  const kept = [...orders.values()].filter((order) => unique(order.slice(0, -1)).length === 1);
  if (kept.some((order) => order.at(-1) !== order[0])) return { difference: { kind: 'order' } };
  const hasResults = orders.size > 0 || found.some((each) => each.hasResults);
  return { ...found[0], hasResults, reorders: found[0]?.reorders === true || kept.length < orders.size };
}
