// The statistics and timer reports that LLVM prints (llvm/lib/Support/Statistic.cpp and Timer.cpp).
import { addTo, count, type Figures } from '../reports/figures.js';

const RULE = String.raw`===-{20,}===\r?\n`;
const STATISTICS = new RegExp(
  String.raw`${RULE} *\.\.\. Statistics Collected \.\.\.\r?\n${RULE}\r?\n((?: *\d+ \S+ +- .*\r?\n)*)(?:\r?\n)?`,
  'g',
);
const TIMERS = new RegExp(
  String.raw`${RULE}(.*)\r?\n${RULE}(?: *Total Execution Time.*\r?\n)?\r?\n(.*--- Name ---)\r?\n((?: +[\d-].*\r?\n)*)(?:\r?\n)?`,
  'g',
);
const TIMER_COLUMN = / *(?:(\d+\.\d+) \( *[\d.]+%\)|-----)/y;

/** These only run other passes, whose time they would count twice. */
export const RUNS_OTHER_PASSES =
  /PassManager\b|PassAdaptor|AnalysisManagerProxy|^(ModuleInlinerWrapperPass|DevirtSCCRepeatedPass)$/;

/** Reads the reports in a compiler's output, and returns the rest of it. */
export function takeLlvmReports(text: string, figures: Figures): string {
  return text
    .replace(STATISTICS, (_, rows: string) => {
      for (const [, amount, pass = '', name = ''] of rows.matchAll(/^ *(\d+) (\S+) +- (.*)/gm))
        count(figures.counters, pass, name.trimEnd(), Number(amount));
      return '';
    })
    .replace(TIMERS, (_, title: string, heading: string, rows: string) => {
      // The other timer groups are parts of one pass, or sums of many.
      if (title.includes('execution timing report')) addTimers(heading, rows, figures);
      return '';
    });
}

/** LLVM omits a column whose total is zero, so the columns are identified from the heading. */
function addTimers(heading: string, rows: string, { timings }: Figures): void {
  const columns: string[] = heading.match(/User Time|System Time|User\+System|Wall Time/g) ?? [];
  const wanted = columns.indexOf(columns.includes('User+System') ? 'User+System' : 'Wall Time');
  const integers = heading.match(/-(Mem|Instr)-/g)?.length ?? 0;
  for (const row of rows.split('\n')) {
    let end = (TIMER_COLUMN.lastIndex = 0);
    const seconds = columns.map(() => {
      const found = TIMER_COLUMN.exec(row);
      end = TIMER_COLUMN.lastIndex;
      return Number(found?.[1] ?? 0);
    });
    const words = row.slice(end).trim().split(' ').filter(Boolean);
    const name = words
      .slice(integers)
      .join(' ')
      .replace(/ #\d+$/, '');
    if (name && name !== 'Total' && !RUNS_OTHER_PASSES.test(name)) addTo(timings, name, seconds[wanted] ?? 0);
  }
}

/**
 * Reads entry by entry instead of with JSON.parse, because a counter defined in a header appears twice under one key.
 * Call it after `takeLlvmReports`: this file has timers too, and in newer LLVM only it has the optimizer's.
 */
export function addJsonStatistics(text: string, { counters, timings }: Figures): void {
  const inText = new Set(Object.keys(timings));
  for (const [, key = '', value] of text.matchAll(/"([^"\n]+)": *([-+.\de]+)/g)) {
    // Skip code generator passes, which the text report has. Here they have lower-case names such as `x86-isel`.
    const timed = /^time\.(?:pass|analysis)\.([A-Z]\w+(?:<.*>)?)\.(?:user|sys)$/.exec(key)?.[1];
    const dot = key.lastIndexOf('.');
    if (!key.startsWith('time.'))
      count(counters, key.slice(0, Math.max(0, dot)), key.slice(dot + 1), Number(value));
    else if (timed && !inText.has(timed) && !RUNS_OTHER_PASSES.test(timed))
      addTo(timings, timed, Number(value));
  }
}
