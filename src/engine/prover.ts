// Remembers what the probe has proven.
import path from 'node:path';
import { remember } from '../base/collections.js';
import { shortDigest } from '../base/digest.js';
import type { ProbeOutcome, Proof, Prover } from '../formats/proof.js';
import { saverDigest } from '../formats/runtime/savers.js';
import { isFile, readNote, remove, writeJson } from '../system/files.js';
import { cacheFolder, runnableFolder } from '../system/host.js';
import { toolchainLabel } from '../toolchains/family.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { parseTriple } from '../toolchains/target.js';
import { Probe } from './probe.js';

/** Raised whenever a probe would prove something new. */
const PROBE_VERSION = 2;

/** Probes each compiler once for each target. Only successes are kept on disk, so that installing a package helps at once. */
export function cachingProver(toolchains: ToolchainRegistry, signal: AbortSignal, fresh = false): Prover {
  const outcomes = new Map<string, Promise<ProbeOutcome>>();
  return (toolchain, given) => {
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
        const outcome = await new Probe(toolchain, profiling, step, folder, toolchains, signal).run();
        if (!('unusable' in outcome)) writeJson(file, outcome);
        return outcome;
      } finally {
        remove(folder);
      }
    });
  };
}
