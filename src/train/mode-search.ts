// Finds the most detailed instrumentation mode whose artifacts stay within `max_size`.
import { Failure, note, warning } from '../base/diagnostic.js';
import { describeBytes } from '../base/wording.js';
import { allowedModes, availableModes, spelledMode, type Mode } from '../formats/modes.js';
import { projectCompiles } from '../intercept/ledger.js';
import type { Build, Builder } from '../build/builder.js';
import type { BuildRequest } from '../build/spec.js';
import type { Context } from '../context/context.js';
import { describeLimit, measureLimits, overflowed } from '../build/size-limits.js';

class TooLarge extends Error {}

/** Runs an instrumented build, and gives up on the mode if its artifacts do not fit. */
export type FittedBuild = (builder: Builder, request: BuildRequest) => Promise<Build>;

/** Calls `attempt` with one mode after another, until none of its builds is too large. */
export async function inLargestFittingMode<T>(
  context: Context,
  baseline: Build,
  attempt: (mode: Mode, fit: FittedBuild) => Promise<T>,
): Promise<T> {
  const { instrument } = context.config;
  const { max_size: limit } = instrument;
  const available = availableModes(projectCompiles(baseline));
  const modes = allowedModes(instrument).filter(
    (mode) => instrument.kind !== undefined || available.includes(mode),
  );
  const refuse = (problem: string, detail?: string) =>
    new Failure(
      'too-large',
      `${problem} the \`max_size\` of ${describeBytes(limit ?? 0)}.`,
      'Raise it, or leave sources out with `exclude` under [instrument]. `pgokit size` names the files that grow most.',
      detail,
    );
  const plain = measureLimits(baseline).largest;
  if (limit !== undefined && plain.bytes > limit)
    throw refuse(
      `With no instrumentation ${plain.file} has ${describeBytes(plain.bytes)}, which is already above`,
    );

  const rejected: string[] = [];
  for (const mode of modes) {
    let largest = plain;
    const warn = (problem: string) =>
      context.report(warning('near-size-limit', `Instrumented, ${problem}.`, leanerAdvice(mode, available)));
    const fit: FittedBuild = async (builder, request) => {
      const made = await builder.build(context, request).catch((cause: unknown) => {
        if (!overflowed(context, request, cause)) throw cause;
        if (limit !== undefined) throw new TooLarge('the program exceeds a limit of its file format');
        warn('the program exceeds a limit of its file format');
        throw cause;
      });
      const measured = measureLimits(made);
      if (measured.largest.bytes > largest.bytes) largest = measured.largest;
      if (limit !== undefined && largest.bytes > limit) {
        made.close();
        throw new TooLarge(`${largest.file} has ${describeBytes(largest.bytes)}`);
      }
      measured.near.map(describeLimit).forEach(warn);
      return made;
    };
    try {
      const product = await attempt(mode, fit);
      if (limit === undefined) return product;
      const passedOver =
        rejected.length > 0 ? ` It gives up ${mode.givesUp}. Too large: ${rejected.join('; ')}.` : '';
      const message = `The mode ${mode.name} is the most detailed that stays within ${describeBytes(limit)}: ${largest.file} has ${describeBytes(largest.bytes)}.${passedOver}`;
      const fix = `Set ${spelledMode(mode)} under [instrument] to use it without a search.`;
      context.report(note('mode-chosen', message, fix));
      return product;
    } catch (cause) {
      if (!(cause instanceof TooLarge)) throw cause;
      rejected.push(`${mode.name}, where ${cause.message}`);
    }
  }
  throw refuse('No instrumentation mode stays within', rejected.join('\n'));
}

/** A build in the user's tree runs only once, so there is no fallback to a smaller mode. */
export function refuseOversized({ config }: Context, build: Build): void {
  const { max_size: limit } = config.instrument;
  if (limit === undefined) return;
  const { largest } = measureLimits(
    build,
    build.ledger.links().map(({ output }) => output),
  );
  if (largest.bytes <= limit) return;
  throw new Failure(
    'too-large',
    `Instrumented, ${largest.file} has ${describeBytes(largest.bytes)}, which is above the \`max_size\` of ${describeBytes(limit)}.`,
    'Choose a smaller mode under [instrument]. `pgokit size` measures which would fit.',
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
