import fs from 'node:fs';
import { isatty } from 'node:tty';
import { succeeds } from '../base/attempts.js';

/** Lets a command use pgokit's terminal. Each stream that is given goes straight to that descriptor, and is not logged. */
export interface Terminal {
  stdout?: number;
  stderr?: number;
}

/** Undefined if this process has no terminal. `stdout` is where a command's standard output is to be shown. */
export function ownTerminal(stdout: 1 | 2): Terminal | undefined {
  if (![0, 1, 2].some(isatty) && !hasControllingTerminal()) return undefined;
  return { stdout: isatty(stdout) ? stdout : undefined, stderr: isatty(2) ? 2 : undefined };
}

/** A password prompt opens /dev/tty even if all three streams are redirected. */
const hasControllingTerminal = () => succeeds(() => fs.closeSync(fs.openSync('/dev/tty', 'r')));
