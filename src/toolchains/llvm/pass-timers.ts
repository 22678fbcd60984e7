// Parses LLVM's pass timers and progress output.
import type { PassTime, CompilerProgress } from '../optimizer.js';

/** These hold other passes, whose time older versions count again. */
const HOLDER = /^(Total|ModuleInlinerWrapperPass|DevirtSCCRepeatedPass)$|PassManager|PassAdaptor/;

/** The other tables of `-time-passes` break some of these rows down further. */
export function readPassTimers(report: string): PassTime[] {
  const times = new Map<string, number>();
  let [isPassTable, column] = [false, 0];
  const lines = report.split('\n');
  for (const [index, line] of lines.entries()) {
    if (line.startsWith('===-') && lines[index + 2]?.startsWith('===-'))
      isPassTable = /(Pass|Analysis) execution timing/.test(lines[index + 1] ?? '');
    // A column is left out when it is all zeros.
    if (line.includes('--- Name ---'))
      column = Math.max(0, line.match(/-+[A-Z][\w +]+-+/g)?.findIndex((title) => title.includes('+')) ?? 0);
    const figures = [...line.matchAll(/(\d+\.\d+) \( *[\d.]+%\)/g)];
    if (!isPassTable || figures.length === 0) continue;
    const name = line
      .slice(line.lastIndexOf('%)') + 2)
      .replace(/^ +(\d+ +)*| #\d+\s*$/g, '')
      .trim();
    if (!HOLDER.test(name)) times.set(name, (times.get(name) ?? 0) + Number(figures[column]?.[1] ?? 0));
  }
  return [...times].map(([name, seconds]) => ({ name, seconds }));
}

export const GATE_LINE = /^(?:BISECT|OptDisable): running pass (?:\(\d+\) )?(.+?) on (.*)$/;
const CODEGEN_LINE = /Executing Pass '(.+?)' on (\w+) '(.*)'\.\.\.$/;

/** Parses the pass gate's lines, and those of `-debug-pass=Executions`, which also covers required passes. */
export function positionInLlvm(output: string): CompilerProgress | undefined {
  const lines = output.split('\n').slice(0, -1).reverse();
  for (const [index, line] of lines.entries()) {
    const [, gated, subject = ''] = GATE_LINE.exec(line) ?? [];
    // A code generator pass is printed by both, so use only one of the lines.
    const isEcho = gated !== undefined && CODEGEN_LINE.test(lines[index + 1] ?? '');
    if (gated !== undefined && !isEcho) {
      // Older versions do not name a loop's function, but the preceding function pass does.
      const subjects = /^(loop |Loop at|Parallel Loop|<unnamed)/.test(subject)
        ? lines.slice(index).map((earlier) => GATE_LINE.exec(earlier)?.[2] ?? '')
        : [subject];
      return { pass: gated, function: subjects.map(functionIn).find(Boolean) };
    }
    // Time after the last pass, such as rustc's link, is not attributed to that pass.
    if (line.includes(" Freeing Pass '")) return {};
    const [, pass, kind, name] = CODEGEN_LINE.exec(line) ?? [];
    if (pass !== undefined) return { pass, function: kind === 'Function' ? name : undefined };
  }
  return undefined;
}

/** A subject is `f`, `(f, g)`, `function (f)`, `loop %x in function f`, `[module]` or a loop with no function. */
const functionIn = (subject: string): string | undefined =>
  /(?:^| in function |^function |^SCC )\(?(?!loop\b|Loop at|module\b)([^\s(),[\]%<]+)(?:\)|,.*)?$/.exec(
    subject,
  )?.[1];
