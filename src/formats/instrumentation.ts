// Instruments one build, and collects the counts that its programs write. The layers add each format's flags to the
// compiles of the profile group, link in the profile runtimes, and stamp each program.
import type { LayerStack } from '../intercept/interception.js';
import type { Entry } from '../intercept/ledger.js';
import type { Environment } from '../system/host.js';
import { skipping, withFlags, type Layer } from '../toolchains/job.js';
import { parseTriple, targetName, type Target } from '../toolchains/target.js';
import type { CountSource, Instrumenting, CollectedFormat, Refinement, Settings, Trained } from './format.js';
import { COMPILER_FORMATS, formatOf, REFINEMENTS } from './formats.js';
import { linesEnvironment } from './llvm/instrument.js';
import { pathFilter } from './path-filter.js';
import { whereProfilable, withFallbacks, type ProbeResult } from './profilable.js';
import type { RawFolder } from './raw-folder.js';
import { runtimeLayer, wordsForUnseenLinks, type LinkNeeds } from './runtime/linking.js';
import type { Savers } from './runtime/savers.js';
import { stampLayer } from './runtime/stamps.js';

/** What an instrumented build discovers as it runs. It is plain JSON, so that a later command can resume the build. */
export interface InstrumentationState extends LinkNeeds {
  /** For each format, the probe result of the first compiler that was instrumented. */
  probeResults: Partial<Record<string, ProbeResult>>;
  /** By target, the flags that replace a linker which cannot link instrumented programs. */
  linkers?: Record<string, string[]>;
}

export const emptyInstrumentationState = (): InstrumentationState => ({ probeResults: {}, runtimes: {} });

export class Instrumentation {
  readonly formats: readonly CollectedFormat[];
  readonly stack: LayerStack;
  readonly raw: RawFolder;
  /** Changes to the build's environment. */
  readonly env: Environment;
  private readonly refinement: { format: Refinement; way: string } | undefined;

  constructor(
    private readonly setting: Omit<Instrumenting, 'admit'>,
    savers: Savers,
    readonly instrumentationState = emptyInstrumentationState(),
  ) {
    const { group, raw } = setting;
    const format = REFINEMENTS.find(({ name }) => name === group.refinement?.name);
    this.refinement = format && group.refinement && { format, way: group.refinement.way };
    this.formats = format ? [format] : COMPILER_FORMATS;
    this.raw = raw;
    this.env = { ...raw.environment(), ...(group.countsLines && linesEnvironment(raw)) };
    const admitting = {
      ...setting,
      admit: (probed: ProbeResult, target: Target) => this.admit(probed, target),
    };
    const counting = this.refinement
      ? { layers: [this.refinement.format.instrument(admitting, this.refinement.way)] }
      : firstCycle(admitting);
    this.stack = {
      ...counting,
      layers: [
        ...counting.layers,
        linkerLayer(instrumentationState),
        stampLayer(setting.tree),
        runtimeLayer(instrumentationState, savers),
      ],
      forUnseenLinks: () => wordsForUnseenLinks(instrumentationState),
    };
  }

  get settings(): Settings {
    return this.setting.group.settings;
  }

  /** Whether this build has instrumented code of that raw format. */
  takes(rawFormat: string): boolean {
    return this.instrumentationState.probeResults[formatOf(rawFormat).name]?.rawFormat === rawFormat;
  }

  /** Call before each workload, because code generators and configure checks write counts during the build. */
  reset(entries: readonly Entry[]): void {
    this.raw.clear();
    this.raw.shareCounterFiles(COMPILER_FORMATS.flatMap((format) => format.counterFiles?.(entries) ?? []));
  }

  wrap(argv: readonly string[]): readonly string[] {
    return this.refinement?.format.wrap?.(argv, this.refinement.way) ?? argv;
  }

  async collect(
    entries: readonly Entry[],
    onDamaged: CountSource['onDamaged'],
    probeResults = this.instrumentationState.probeResults,
  ): Promise<Trained> {
    const counts: Trained['counts'] = {};
    for (const format of this.formats)
      counts[format.name] = await format.collect({ ...this.setting, entries, probeResults, onDamaged });
    return { settings: this.setting.group.settings, units: [], counts };
  }

  /** The input that `collect` gives a format, for reading counts from another machine. */
  source(entries: readonly Entry[], onDamaged: CountSource['onDamaged']): CountSource {
    return { ...this.setting, entries, probeResults: this.instrumentationState.probeResults, onDamaged };
  }

  private admit(probed: ProbeResult, target: Target): boolean {
    const { name, compilesItsRuntime } = formatOf(probed.rawFormat);
    const planned = this.setting.group.rawFormats[name];
    if (planned !== undefined && planned !== probed.rawFormat) return false;
    if ((this.instrumentationState.probeResults[name] ??= probed).rawFormat !== probed.rawFormat)
      return false;
    if (probed.linker) (this.instrumentationState.linkers ??= {})[targetName(target)] = probed.linker;
    if (!compilesItsRuntime)
      (this.instrumentationState.runtimes[targetName(target)] ??= {})[name] ??= probed.runtime;
    return true;
  }
}

/** Only the instrumented build changes its linker, so what is delivered still fits the systems that the build is for. */
const linkerLayer =
  (state: InstrumentationState): Layer =>
  (job, next) => {
    const { step, toolchain } = job;
    const flags = state.linkers?.[targetName(step.target)];
    if (!flags || !step.link || !toolchain.family.profiling?.usualLinker?.(step)) return next(job);
    const linking = withFlags(job, flags, "the build's linker cannot link an instrumented program");
    // The count saver is compiled with the linker that the target's arguments name.
    return next({ ...linking, step: { ...step, targetArgs: flags } });
  };

function firstCycle(setting: Instrumenting): LayerStack {
  const { group, tree, raw, probeCompiler } = setting;
  const instrumenterFor = ({ rawFormat }: ProbeResult) => formatOf(rawFormat).instrument(setting);
  const compileLayer = whereProfilable(probeCompiler, (job, probed, next) => {
    const lack = formatOf(probed.rawFormat).lacks?.(job.toolchain.family, group);
    if (lack) return next(skipping(job, lack));
    if (!setting.admit(probed, job.step.target)) return next(job);
    return withFallbacks(
      'instrumentation',
      job,
      (attempt) => instrumenterFor(probed).compile(attempt, next),
      next,
    );
  });
  return {
    layers: [pathFilter(group.settings, tree), compileLayer],
    isOwnFlag: (word) => /^-(f|C)profile-(instr-)?generate=/.test(word) && word.includes(raw.path),
    async flagsFor(toolchain, kind) {
      const probed = await probeCompiler(toolchain);
      const isTaken = !('unusable' in probed) && setting.admit(probed, parseTriple(toolchain.triple));
      return isTaken ? instrumenterFor(probed).flags(toolchain, kind) : [];
    },
  };
}
