// Turns whatever ended a command into its diagnostic.
import fs from 'node:fs';
import path from 'node:path';
import {
  error,
  Failure,
  isSystemError,
  UsageFailure,
  type Diagnostic,
  localText,
} from '../base/diagnostic.js';
import { cacheFolder, scratchFolder, type Environment } from '../system/host.js';
import { isLinux } from '../system/platform.js';

const FULL_BELOW_BYTES = 1 << 20;
const FREE_SPACE =
  'Free some disk space. `pgokit clean` removes the private copies of a project, and XDG_CACHE_HOME moves them.';

export const interruption = (command: string): Diagnostic =>
  error(
    'interrupted',
    'Stopped before the end.',
    command === 'tune' ? '`pgokit tune --resume` goes on with the search.' : 'Run the same command again.',
  );

/** The errors that the guard can cause, through its mount namespace, its seccomp filter or no_new_privs. */
const GUARD_ERRORS =
  /Operation not permitted|Interrupted system call|cross-device link|Read-only file system|resource busy|no new privileges/i;
const GUARD_ADVICE =
  'If the command works without pgokit, its guard is the likely cause: try PGOKIT_GUARD=off.';

export function diagnose(cause: unknown, stateFolder: string, env: Environment): Diagnostic {
  const { code, message } = cause as NodeJS.ErrnoException;
  if (cause instanceof UsageFailure) return cause.diagnostic;
  if (!(cause instanceof Failure) && !isSystemError(cause)) {
    return error(
      'internal-error',
      `pgokit failed unexpectedly: ${message}`,
      'Run the command again with --verbose for a stack trace, and report that with the output of `pgokit doctor`.',
    );
  }
  const fix =
    code === 'EACCES'
      ? 'Change its permissions, or leave it out with `exclude`.'
      : 'Correct that, and run again.';
  const diagnostic = cause instanceof Failure ? cause.diagnostic : error('system-error', message, fix);
  // A full disk makes any step fail, and the step's own advice would mislead.
  const full = [() => path.dirname(stateFolder), cacheFolder, scratchFolder].flatMap(ifFull)[0];
  if (full !== undefined) return { ...diagnostic, fix: `The disk that holds ${full} is full. ${FREE_SPACE}` };
  const output = localText(diagnostic.detail ?? '');
  if (code === 'ENOSPC' || output.includes('No space left on device'))
    return { ...diagnostic, fix: FREE_SPACE };
  const mayBeGuard = isLinux && env.PGOKIT_GUARD !== 'off' && GUARD_ERRORS.test(output);
  return mayBeGuard ? { ...diagnostic, fix: `${diagnostic.fix} ${GUARD_ADVICE}` } : diagnostic;
}

function ifFull(find: () => string): string[] {
  try {
    const folder = find();
    const { blocks, bavail, bsize } = fs.statfsSync(folder);
    // Some file systems report no size.
    return blocks > 0 && bavail * bsize < FULL_BELOW_BYTES ? [folder] : [];
  } catch {
    return [];
  }
}
