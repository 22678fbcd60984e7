// Finds the richest way to instrument that stays within `max_size`.
import { Failure, note, warning } from '../base/diagnostic.js';
import type { Entry } from '../intercept/ledger.js';
import { allowedModes, MODES, spelledMode, type Mode } from '../phases/modes.js';
import { FAMILIES } from '../toolchains/families.js';
import type { Snapshot } from '../workspace/snapshot.js';
import { lastingCompiles, type Build } from './build.js';
import type { Session } from './session.js';
import { binaryArtifacts, describeLimit, measureLimits, overflowed } from './size-limits.js';
import { describeBytes } from '../base/wording.js';

/** The front-end kind is on offer only where it would leave no LLVM compiler out. */
export function availableModes(compiles: readonly Entry[]): Mode[] {
  const names = new Set(compiles.flatMap(({ format, toolchain }) => (format ? toolchain.family : [])));
  const llvm = FAMILIES.flatMap(({ name, profiling }) =>
    names.has(name) && profiling?.kind === 'llvm' ? profiling : [],
  );
  const hasFrontEnd = llvm.length > 0 && llvm.every(({ frontEnd }) => frontEnd);
  return MODES.filter(({ kind }) => kind === 'ir' || hasFrontEnd);
}

class TooLarge extends Error {}

/** Runs an instrumented build, and gives up on the mode if its artifacts do not fit. */
export type Fit = <T extends { build: Build }>(name: string, make: () => Promise<T>) => Promise<T>;

/** Calls `attempt` with one mode after another, until none of its builds is too large. */
export async function inRichestMode<T>(
  session: Session,
  baseline: Build,
  snapshot: Snapshot,
  attempt: (mode: Mode, fit: Fit) => Promise<T>,
): Promise<T> {
  const { instrument } = session.config;
  const { max_size: limit } = instrument;
  const available = availableModes(lastingCompiles(baseline));
  const modes = allowedModes(instrument).filter(
    (mode) => instrument.kind !== undefined || available.includes(mode),
  );
  const measure = (build: Build) => measureLimits(build, binaryArtifacts(session, build, snapshot));
  const refuse = (problem: string, detail?: string) =>
    new Failure(
      'too-large',
      `${problem} the \`max_size\` of ${describeBytes(limit ?? 0)}.`,
      'Raise it, or leave sources out with `exclude` under [instrument]. `pgokit size` names the files that grow most.',
      detail,
    );
  const plain = measure(baseline).largest;
  if (limit !== undefined && plain.bytes > limit)
    throw refuse(
      `With no instrumentation ${plain.file} has ${describeBytes(plain.bytes)}, which is already above`,
    );

  const rejected: string[] = [];
  for (const mode of modes) {
    let largest = plain;
    const fit: Fit = async (name, make) => {
      const made = await make().catch((cause: unknown) => {
        const isOverflow =
          cause instanceof Failure && cause.diagnostic.id === 'build-failed' && overflowed(session, name);
        if (isOverflow && limit !== undefined) throw new TooLarge("it is past a limit of the file's format");
        if (isOverflow)
          session.report(
            warning(
              'near-size-limit',
              "Instrumented, the program is past a limit of its file's format.",
              leanerAdvice(mode, available),
            ),
          );
        throw cause;
      });
      const measured = measure(made.build);
      if (measured.largest.bytes > largest.bytes) largest = measured.largest;
      if (limit !== undefined && largest.bytes > limit) {
        made.build.close();
        throw new TooLarge(`${largest.file} has ${describeBytes(largest.bytes)}`);
      }
      for (const near of measured.near)
        session.report(
          warning('near-size-limit', `Instrumented, ${describeLimit(near)}.`, leanerAdvice(mode, available)),
        );
      return made;
    };
    try {
      const product = await attempt(mode, fit);
      if (limit === undefined) return product;
      const passedOver =
        rejected.length > 0 ? ` It gives up ${mode.givesUp}. Too large: ${rejected.join('; ')}.` : '';
      const message = `The mode ${mode.name} is the richest within ${describeBytes(limit)}: ${largest.file} has ${describeBytes(largest.bytes)}.${passedOver}`;
      const fix =
        rejected.length > 0
          ? `Set ${spelledMode(mode)} under [instrument] to skip the search.`
          : 'Nothing to do.';
      session.report(note('mode-chosen', message, fix));
      return product;
    } catch (cause) {
      if (!(cause instanceof TooLarge)) throw cause;
      rejected.push(`${mode.name}, where ${cause.message}`);
    }
  }
  throw refuse('No way to instrument stays within', rejected.join('\n'));
}

/** A build in place is made once, so there is no leaner mode to fall back on. */
export function refuseOversized({ config }: Session, build: Build): void {
  const { max_size: limit } = config.instrument;
  if (limit === undefined) return;
  const links = build.ledger
    .succeeded()
    .flatMap(({ link, purpose, output }) => (link && !purpose ? output : []));
  const { largest } = measureLimits(build, links);
  if (largest.bytes <= limit) return;
  throw new Failure(
    'too-large',
    `Instrumented, ${largest.file} has ${describeBytes(largest.bytes)}, which is above the \`max_size\` of ${describeBytes(limit)}.`,
    'Choose a leaner mode under [instrument]. `pgokit size` measures which would fit.',
  );
}

function leanerAdvice(mode: Mode, available: readonly Mode[]): string {
  const leaner = available.slice(available.indexOf(mode) + 1).find(({ valueProfiling }) => !valueProfiling);
  const choice =
    leaner === undefined
      ? 'Leave sources out with `exclude`'
      : `Set \`max_size\`, or choose the mode ${leaner.name} with ${spelledMode(leaner)},`;
  return `${choice} under [instrument]. \`pgokit size\` measures which mode would fit.`;
}
