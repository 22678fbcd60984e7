// Pass times from one of LLVM's time traces (llvm/lib/Support/TimeProfiler.cpp).
import { RUNS_OTHER_PASSES } from './reports.js';
import { addTo, type Figures } from '../reports/figures.js';

const EVENT =
  /\{"pid":\d+,"tid":(\d+),"ts":(\d+),"ph":"X","dur":(\d+),"name":"((?:[^"\\]|\\.)*)"(?:,"args":\{"detail":"((?:[^"\\]|\\.)*)")?/g;
const EVENT_START = '{"pid":';
/** Code generator passes all have this event name, with their own name in `detail`. */
const LEGACY_PASS = 'RunPass';
const NOT_A_PASS = /^(Total |OptModule$|OptFunction$|RunLoopPass$)/;

/**
 * Adds each pass's self time. A thread lists events in the order in which they end, so children directly precede their
 * parent. Returns the number of modules that the code generator ran on.
 */
export async function addTimeTrace(chunks: AsyncIterable<string>, { timings }: Figures): Promise<number> {
  let [unfinished, thread, modules] = ['', '', 0];
  let ended: { start: number; length: number }[] = [];
  const read = (text: string) => {
    for (const [, id = '', from, duration, name = '', detail = ''] of text.matchAll(EVENT)) {
      if (id !== thread) [thread, ended] = [id, []];
      const [start, length] = [Number(from), Number(duration)];
      let own = length;
      while ((ended.at(-1)?.start ?? -1) >= start) own -= ended.pop()?.length ?? 0;
      ended.push({ start, length });
      if (name === 'OptModule') modules++;
      const pass = name === LEGACY_PASS ? detail : name;
      if (!NOT_A_PASS.test(name) && !RUNS_OTHER_PASSES.test(pass))
        addTo(timings, pass, Math.max(0, own) / 1e6);
    }
  };
  for await (const chunk of chunks) {
    const text = unfinished + chunk;
    const end = Math.max(0, text.lastIndexOf(EVENT_START));
    read(text.slice(0, end));
    unfinished = text.slice(end);
  }
  read(unfinished);
  return modules;
}
