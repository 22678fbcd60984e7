/** Something that the user should know. Every id has an entry in docs/diagnostics.md. */
export interface Diagnostic {
  id: string;
  severity: 'error' | 'warning' | 'note';
  message: string;
  fix: string;
  /** The relevant lines of a log, or a list of files. */
  detail?: string;
}

export type Report = (diagnostic: Diagnostic) => void;

const withSeverity =
  (severity: Diagnostic['severity']) =>
  (id: string, message: string, fix: string, detail?: string): Diagnostic => ({
    id,
    severity,
    message,
    fix,
    ...(detail ? { detail } : {}),
  });

export const error = withSeverity('error');
export const warning = withSeverity('warning');
export const note = withSeverity('note');

/** The fix of a note that only records a fact. The terminal hides such notes; the result and the report keep them. */
export const NOTHING_TO_DO = 'Nothing to do.';

export const needsAction = ({ severity, fix }: Diagnostic): boolean =>
  severity !== 'note' || fix !== NOTHING_TO_DO;

/** An expected error, which ends the command with a diagnostic instead of a stack trace. */
export class Failure extends Error {
  readonly diagnostic: Diagnostic;

  constructor(id: string, message: string, fix: string, detail?: string) {
    super(message);
    this.diagnostic = error(id, message, fix, detail);
  }
}

/** A failure caused by the command line or the config. The exit status is 2. */
export class UsageFailure extends Failure {}
