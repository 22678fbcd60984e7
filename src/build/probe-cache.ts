// Runs the probe once for each compiler and target, and caches the result.
import { remember } from '../base/collections.js';
import { Failure, note, type Report } from '../base/diagnostic.js';
import type { Context } from '../context/context.js';
import type { ProbeOutcome, ProbeResult, CompilerProbe } from '../formats/profilable.js';
import { saverDigest } from '../formats/runtime/savers.js';
import { userStore } from '../store/store.js';
import { isFile } from '../system/files.js';
import { runnableFolder, withTemporaryFolder } from '../system/host.js';
import { toolchainLabel, type Toolchain } from '../toolchains/family.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { runsNatively } from '../toolchains/emulators.js';
import { parseTriple, targetName, type Target } from '../toolchains/target.js';
import { Probe } from './probe.js';

/** Increase this whenever the probe finds out something new. */
const PROBE_VERSION = 2;

/** Only complete results are stored, so that installing a missing package helps at once. `fresh` ignores the stored ones. */
export function cachedProbe(
  toolchains: ToolchainRegistry,
  signal: AbortSignal,
  report: Report,
  fresh = false,
): CompilerProbe {
  const outcomes = new Map<string, Promise<ProbeOutcome>>();
  const probeCompiler: CompilerProbe = (toolchain, given) => {
    const step = given && !toolchain.family.profiling?.fitsEveryTarget ? given : ownTarget(toolchain);
    return remember(outcomes, JSON.stringify([toolchain.id, step.targetArgs]), async () => {
      const key = {
        name: `probe of ${toolchain.id}`,
        inputs: {
          'the target': step.targetArgs,
          LLVM_PROFDATA: toolchain.env.LLVM_PROFDATA,
          pgokit: [PROBE_VERSION, saverDigest()],
        },
      };
      const stored = userStore().get<ProbeResult>(key);
      if (!fresh && 'facts' in stored && hasItsTools(stored.facts)) return stored.facts;
      const { profiling } = toolchain.family;
      if (!profiling)
        return {
          unusable: `${toolchainLabel(toolchain)} has no profile-guided optimization that pgokit can use`,
        };
      const probe = (tried: typeof step) =>
        inScratch((folder) =>
          new Probe(toolchain, profiling, tried, folder, toolchains, signal).run(() =>
            probeNatively(probeCompiler, toolchain),
          ),
        );
      const outcome = await probe(step).catch(async (cause: unknown) => {
        // Zig's linker, for one, rejects the options that link a profile runtime.
        const linker = profiling.usualLinker?.(step);
        if (!linker || !(cause instanceof Failure) || cause.diagnostic.id !== 'probe-failed') throw cause;
        const relinked = await probe({ ...step, targetArgs: [...step.targetArgs, ...linker] });
        if ('unusable' in relinked) throw cause;
        return { ...relinked, linker };
      });
      if ('unusable' in outcome) return outcome;
      if (outcome.unrun === undefined) userStore().put(key, {}, outcome);
      else report(notProven(toolchain, step.target, outcome.unrun));
      return outcome;
    });
  };
  return probeCompiler;
}

const inScratch = <T>(work: (folder: string) => Promise<T>) =>
  withTemporaryFolder('probe', work, runnableFolder);

const ownTarget = ({ triple }: Toolchain) => ({ target: parseTriple(triple), targetArgs: [] });

const isNative = ({ triple }: Toolchain) => runsNatively(parseTriple(triple));

const probeNatively = async (probeCompiler: CompilerProbe, toolchain: Toolchain) =>
  isNative(toolchain) ? ifItInstruments(probeCompiler(toolchain)) : undefined;

async function ifItInstruments(probing: Promise<ProbeOutcome>): Promise<ProbeResult | undefined> {
  try {
    const outcome = await probing;
    return 'unusable' in outcome ? undefined : outcome;
  } catch (cause) {
    // A compiler may have been installed with only the runtime of another target, or with none.
    if (cause instanceof Failure && cause.diagnostic.id !== 'profile-ignored') return undefined;
    throw cause;
  }
}

/**
 * For a command that applies a profile and instruments nothing. A compiler applies profiles in the same way for every
 * target, so one that can build for this machine is probed for it. If it cannot instrument, the probe links nothing.
 */
export function forApplying(context: Context): Context {
  const { probeCompiler, toolchains, signal } = context;
  const withoutLinking = (toolchain: Toolchain, { profiling } = toolchain.family) =>
    profiling &&
    inScratch((folder) =>
      new Probe(toolchain, profiling, ownTarget(toolchain), folder, toolchains, signal).forApplying(),
    );
  const outcomes = new Map<string, Promise<ProbeOutcome>>();
  return {
    ...context,
    probeCompiler: (toolchain, step) =>
      remember(outcomes, toolchain.id, async () => {
        const whole = probeCompiler(toolchain, isNative(toolchain) ? undefined : step);
        return (await ifItInstruments(whole)) ?? (await withoutLinking(toolchain)) ?? whole;
      }),
  };
}

const hasItsTools = ({ runtime, merger }: ProbeResult) =>
  isFile(runtime) && (merger === undefined || isFile(merger));

const notProven = (toolchain: Toolchain, target: Target, obstacle: string) =>
  note(
    'probe-incomplete',
    `No ${targetName(target)} program runs here: ${obstacle}. So the probe has proven that ${toolchainLabel(toolchain)} links an instrumented program, but not that it writes counts or that the compiler applies them.`,
    'Train on another machine, with PGOKIT_COUNTS. The training then shows the first, and `match` the second.',
  );
