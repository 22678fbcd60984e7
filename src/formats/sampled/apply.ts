// Applies a sampled profile, and decides from the compiler's report which functions could use their samples.
import fs from 'node:fs';
import path from 'node:path';
import { remember, sum } from '../../base/collections.js';
import { sha256 } from '../../base/digest.js';
import { isFile, makeFolder, remove, writeWhole } from '../../system/files.js';
import { LONG_AGO } from '../../workspace/build-output.js';
import { unsupported, type Family, type Job, type Toolchain } from '../../toolchains/family.js';
import {
  skipping,
  uncached,
  withFacts,
  withFlags,
  withLeadingFlags,
  type Facts,
  type Outcome,
  type RunJob,
} from '../../toolchains/job.js';
import type { Applier } from '../format.js';
import type { ProbeResult } from '../profilable.js';
import { countsByName, withInlinedCopies, type FunctionSamples } from './counts.js';
import { samplesFit, type AppliedLines } from './evidence.js';
import { readerFor } from './readers.js';

/** Why this compiler cannot take a sampled profile, if it cannot. */
export const whyNoSamples = ({ name, samples }: Family, version: string): string | undefined =>
  samples ? samples.lacks?.(version) : `pgokit cannot give ${name} a sampled profile of this kind`;

export class SampleApplier implements Applier {
  private readonly positions: Map<string, number>;
  private readonly prepared = new Map<string, ReturnType<SampleApplier['prepare']>>();

  constructor(
    private readonly functions: readonly FunctionSamples[],
    private readonly folder: string,
  ) {
    this.positions = new Map([...countsByName(functions).keys()].map((name, position) => [name, position]));
  }

  /** The file is named after its content and has an old date, as an indexed LLVM profile does, and for the same reasons. */
  private prepare(toolchain: Toolchain) {
    const reader = readerFor(toolchain, this.functions);
    const bytes = reader.print();
    const file = path.join(this.folder, `${sha256(bytes).slice(0, 16)}-${reader.fileName}`);
    if (!isFile(file)) writeWhole(file, bytes);
    fs.utimesSync(file, LONG_AGO, LONG_AGO);
    const flags = toolchain.family.samples?.use(file, toolchain) ?? [];
    return { reader, flags, counts: countsByName(reader.functions) };
  }

  private preparedFor(toolchain: Toolchain) {
    return remember(this.prepared, toolchain.id, () => this.prepare(toolchain));
  }

  flags(toolchain: Toolchain): Promise<string[]> {
    if (whyNoSamples(toolchain.family, toolchain.version)) return Promise.resolve([]);
    const { flags, reader } = this.preparedFor(toolchain);
    return Promise.resolve([...flags, ...reader.speedFlags]);
  }

  async ltoFlags({ toolchain, step }: Job): Promise<string[]> {
    // A step that also compiles has the flag already.
    return step.sources.length > 0 ? [] : (await this.flags(toolchain)).slice(0, 1);
  }

  async compile(job: Job, _probed: ProbeResult, next: RunJob): Promise<Outcome> {
    const { family, version } = job.toolchain;
    const lack = whyNoSamples(family, version);
    if (lack) return next(skipping(job, unsupported(lack)));
    const { reader, flags, counts } = this.preparedFor(job.toolchain);
    let using = withFlags(family.samples?.beforeUse?.(job) ?? job, flags, 'applies the sampled profile');
    // Older versions of LLVM reject an option that is given twice.
    if (!job.args.some((word) => word.includes('-pgso=')))
      using = withLeadingFlags(using, reader.speedFlags, 'keeps code with few samples optimized for speed');
    const scratch = fs.mkdtempSync(path.join(makeFolder(this.folder), 'report-'));
    try {
      const report = path.join(scratch, 'applied');
      const asked = await next(uncached(reader.ask(using, report)));
      const { applied, stderr } = reader.read(asked, report);
      const usage = this.usageOf(applied, counts);
      // Clang writes only one file of remarks, so a job that wants its own is run again.
      const wantsRemarks = job.args.some((word) => /^-f(save-)?optimization-record/.test(word));
      return withFacts(wantsRemarks ? await next(using) : { ...asked, stderr }, { usage });
    } finally {
      remove(scratch);
    }
  }

  /** A compile that has a function also answers for what was inlined into it, even if its report is silent on that. */
  private usageOf(applied: AppliedLines, counts: ReturnType<typeof countsByName>): Facts['usage'] {
    const found = this.functions.filter(({ name }) => applied.has(name));
    const usage = { used: [] as number[], mismatched: [] as number[], isSampled: true };
    for (const name of new Set([...applied.keys(), ...withInlinedCopies(found).map((fn) => fn.name)])) {
      const [own, position] = [counts.get(name), this.positions.get(name)];
      if (own && position !== undefined && sum(own.values(), Number) > 0)
        usage[samplesFit(own, applied.get(name) ?? new Set()) ? 'used' : 'mismatched'].push(position);
    }
    return usage;
  }
}
