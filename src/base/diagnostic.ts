/** Captured output, which may hold secrets. It is not a string, so that it cannot be put into a message by accident. */
export interface Excerpt {
  /** For the terminal: as it was printed, with known secrets masked. */
  local: string;
  /** For results and reports: only its harmless words. */
  shared: string;
}

/** A plain string is pgokit's own text. */
export type Detail = string | Excerpt;

export const localText = (detail: Detail): string => (typeof detail === 'string' ? detail : detail.local);
export const sharedText = (detail: Detail): string => (typeof detail === 'string' ? detail : detail.shared);

/** Builds text around excerpts, once for the terminal and once for shared files. */
export const composeDetail = (compose: (text: (detail: Detail) => string) => string): Excerpt => ({
  local: compose(localText),
  shared: compose(sharedText),
});

/** Something that the user should know. Every id has an entry in docs/diagnostics.md. */
export interface Diagnostic<D extends Detail = Detail> {
  id: string;
  severity: 'error' | 'warning' | 'note';
  message: string;
  fix: string;
  /** The relevant lines of a log, or a list of files. */
  detail?: D;
}

/** As the library's users get it: in an event with the local text of an excerpt, and in a result with the shared text. */
export type ReportedDiagnostic = Diagnostic<string>;

export type Report = (diagnostic: Diagnostic) => void;

const withSeverity =
  (severity: Diagnostic['severity']) =>
  <D extends Detail = string>(id: string, message: string, fix: string, detail?: D): Diagnostic<D> => ({
    id,
    severity,
    message,
    fix,
    ...(detail && localText(detail) ? { detail } : {}),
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

  constructor(id: string, message: string, fix: string, detail?: Detail) {
    super(message);
    this.diagnostic = error(id, message, fix, detail);
  }
}

/** An error of a system call, such as a full disk, as Node reports it. */
export const isSystemError = (cause: unknown): cause is NodeJS.ErrnoException =>
  cause instanceof Error && 'code' in cause && 'syscall' in cause;

/** A failure caused by the command line or the config. The exit status is 2. */
export class UsageFailure extends Failure {}

export const badUsage = (message: string, fix: string): Failure =>
  new UsageFailure('bad-usage', message, fix);
