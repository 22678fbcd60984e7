// Parses LLVM's pass timers and progress output.
import type { PassTime, CompilerProgress } from '../optimizer.js';
import { emptyFigures } from '../reports/figures.js';
import { takeLlvmReports } from './reports.js';

export function readPassTimers(report: string): PassTime[] {
  const figures = emptyFigures();
  takeLlvmReports(report, figures);
  return Object.entries(figures.timings).map(([name, seconds]) => ({ name, seconds }));
}

export const GATE_LINE = /^(?:BISECT|OptDisable): running pass (?:\(\d+\) )?(.+?) on (.*)$/;
const CODEGEN_LINE = /Executing Pass '(.+?)' on (\w+) '(.*)'\.\.\.$/;

/** Parses the pass gate's lines, and those of `-debug-pass=Executions`, which also covers required passes. */
export function positionInLlvm(output: string): CompilerProgress | undefined {
  const lines = output.split(/\r?\n/).slice(0, -1).reverse();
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
