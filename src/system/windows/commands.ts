// Builds Windows command lines. A process receives one string instead of a list of arguments, and cmd.exe parses that
// string by rules of its own.
import { windowsWord } from '../../base/windows-words.js';

const SHELL_FLAGS = ['/d', '/s', '/c'];

const shellProgram = (): string => process.env.ComSpec ?? 'cmd.exe';

/**
 * cmd.exe stops at the first line break, and reads `build/app` as `build /app`. So lines are chained, and the first
 * word of each command gets backslashes.
 */
export function cmdCommand(text: string): string[] {
  const line = text
    .trim()
    .replace(
      /(&&|\|\||[&|(])[ \t]*\r?\n\s*|\^\r?\n|\s*\n\s*(\))?/g,
      (found, operator?: string, closing?: string) =>
        operator ? `${operator} ` : found.startsWith('^') ? '' : (closing ?? ' && '),
    )
    .replace(/"[^"]*"|(?:^|(?<![>^])[&|])\s*[\w.][\w./-]*/g, (found) =>
      found.startsWith('"') ? found : found.replaceAll('/', '\\'),
    );
  return [shellProgram(), ...SHELL_FLAGS, line];
}

/** The command line that passes these arguments. A batch file is run through cmd.exe. */
export function commandLine([program = '', ...args]: readonly string[]): string {
  if (args.length === 4 && SHELL_FLAGS.every((flag, index) => args[index] === flag))
    return `"${program}" ${SHELL_FLAGS.join(' ')} "${args[3] ?? ''}"`;
  if (!/\.(cmd|bat)$/i.test(program)) return [`"${program}"`, ...args.map(windowsWord)].join(' ');
  // Inside quotes cmd.exe ignores its operators, and a doubled quote does not end the quoting.
  const forBatch = (word: string) =>
    /^[\w./\\:+-]+$/.test(word) ? word : `"${word.replace(/(\\*)"/g, '$1$1""').replace(/\\+$/, '$&$&')}"`;
  return commandLine([shellProgram(), ...SHELL_FLAGS, [program, ...args].map(forBatch).join(' ')]);
}

/** Splits a command line into the program, in which backslashes escape nothing, and the rest. */
export function splitProgram(line: string): [string, string] {
  const [, program = '', rest = ''] = /^\s*((?:"[^"]*"?|[^\s"])*)\s*(.*)$/s.exec(line) ?? [];
  return [program.replaceAll('"', ''), rest];
}
