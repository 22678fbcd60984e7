/** Something that the user should know. Every id has an entry in docs/diagnostics.md. */
export interface Diagnostic {
  id: string;
  severity: 'error' | 'warning' | 'note';
  message: string;
  fix: string;
  /** The telling part of a log, or a list of files. */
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

/** Ends a command with its cause. */
export class Failure extends Error {
  readonly diagnostic: Diagnostic;

  constructor(id: string, message: string, fix: string, detail?: string) {
    super(message);
    this.diagnostic = error(id, message, fix, detail);
  }
}

/** A failure that the command line or the config caused. */
export class UsageFailure extends Failure {}
