// Remembers what the probe has proven.
import path from 'node:path';
import { remember } from '../base/collections.js';
import { Failure, note, type Report } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import type { ProbeOutcome, Proof, Prover } from '../formats/proof.js';
import { saverDigest } from '../formats/runtime/savers.js';
import { isFile, readNote, remove, writeJson } from '../system/files.js';
import { cacheFolder, runnableFolder } from '../system/host.js';
import { toolchainLabel, type Toolchain } from '../toolchains/family.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { runsNatively } from '../toolchains/runners.js';
import { parseTriple, targetName, type Target } from '../toolchains/target.js';
import { Probe } from './probe.js';

/** Raised whenever a probe would prove something new. */
const PROBE_VERSION = 2;

/** Probes each compiler once for each target. Only whole proofs are kept on disk, so that installing a package helps at once. */
export function cachingProver(
  toolchains: ToolchainRegistry,
  signal: AbortSignal,
  report: Report,
  fresh = false,
): Prover {
  const outcomes = new Map<string, Promise<ProbeOutcome>>();
  async function proveNatively(toolchain: Toolchain): Promise<Proof | undefined> {
    if (!runsNatively(parseTriple(toolchain.triple))) return undefined;
    try {
      const outcome = await prove(toolchain);
      return 'unusable' in outcome ? undefined : outcome;
    } catch (cause) {
      // A compiler may have been installed with only the runtime of its target.
      if (cause instanceof Failure) return undefined;
      throw cause;
    }
  }
  const prove: Prover = (toolchain, given) => {
    const own = { target: parseTriple(toolchain.triple), targetArgs: [] };
    const step = given && !toolchain.family.profiling?.fitsEveryTarget ? given : own;
    return remember(outcomes, JSON.stringify([toolchain.id, step.targetArgs]), async () => {
      const key = shortDigest(
        PROBE_VERSION,
        toolchain.id,
        step.targetArgs,
        toolchain.env.LLVM_PROFDATA,
        saverDigest(),
      );
      const file = path.join(cacheFolder('probes'), `${key}.json`);
      const stored = fresh ? undefined : (readNote(file) as Proof | undefined);
      if (stored && isFile(stored.runtime) && (stored.merger === undefined || isFile(stored.merger)))
        return stored;
      const { profiling } = toolchain.family;
      if (!profiling)
        return {
          unusable: `${toolchainLabel(toolchain)} has no profile-guided optimization that pgokit can use`,
        };
      const folder = runnableFolder('probe');
      try {
        const outcome = await new Probe(toolchain, profiling, step, folder, toolchains, signal).run(() =>
          proveNatively(toolchain),
        );
        if ('unusable' in outcome) return outcome;
        if (outcome.unrun === undefined) writeJson(file, outcome);
        else report(notProven(toolchain, step.target, outcome.unrun));
        return outcome;
      } finally {
        remove(folder);
      }
    });
  };
  return prove;
}

const notProven = (toolchain: Toolchain, target: Target, obstacle: string) =>
  note(
    'probe-incomplete',
    `No ${targetName(target)} program runs here: ${obstacle}. So the probe has proven that ${toolchainLabel(toolchain)} links an instrumented program, but not that it writes counts or that the compiler applies them.`,
    'Train on another machine, with PGOKIT_COUNTS. The training then shows the first, and `match` the second.',
  );
