// The phase that makes programs count what they do.
import path from 'node:path';
import { shortDigest } from '../base/digest.js';
import type { Phase } from '../intercept/interception.js';
import { withFacts, withFlags, type Job, type Outcome, type RunJob } from '../intercept/job.js';
import { nameDigest, type Settings } from '../profile/profile.js';
import { definesIfunc } from '../system/elf.js';
import { fileHolds } from '../system/files.js';
import type { LlvmProfiling } from '../toolchains/family.js';
import { counterFile, gcovFlags } from '../toolchains/gcc/profile-flags.js';
import { instrumentedNames } from '../toolchains/llvm/function-names.js';
import { parseTriple, targetName, type Target } from '../toolchains/target.js';
import { RawFolder } from '../training/raw-folder.js';
import type { Tree } from '../workspace/tree.js';
import { compileWithNotes, namesOf } from './gcc-compile.js';
import { llvmProfilingOf, NO_FRONT_END, withLlvmOption, withValueProfiling } from './llvm-options.js';
import { pathFilter } from './path-filter.js';
import { whereProfilable, withFallbacks, type Proof, type Prover } from './proof.js';
import { runtimeLayer, wordsForUnseenLinks, type LinkNeeds, type SaverSource } from './runtimes.js';

/** One instrumented build. It fills up as the build goes, and is plain data, so that `train` can take it up later. */
export interface Pass extends LinkNeeds {
  settings: Settings;
  /** Counts lines for `pgokit coverage`, and makes no profile for the optimizer. */
  countsLines?: boolean;
  /** The one format of each kind that this pass instruments: the first that is seen, unless set, and none if null. */
  formats: Partial<Record<Proof['kind'], string | null>>;
  merger?: string;
}

export interface Instrumenting {
  pass: Pass;
  tree: Tree;
  prove: Prover;
  saver: SaverSource;
}

export function instrumentPhase({ pass, tree, prove, saver }: Instrumenting): Phase {
  const raw = new RawFolder(pass.rawFolder);

  function admit({ kind, format, runtime, merger }: Proof, target: Target): boolean {
    if (pass.formats[kind] === undefined) pass.formats[kind] = format;
    if (pass.formats[kind] !== format) return false;
    (pass.runtimes[targetName(target)] ??= {})[kind] ??= runtime;
    pass.merger ??= merger;
    return true;
  }

  /** Undefined if the compiler lacks this pass's kind of instrumentation. */
  function llvmFlags(profiling: LlvmProfiling): string[] | undefined {
    if (pass.countsLines) return profiling.lineCounts?.(raw.path);
    return (pass.settings.kind === 'front-end' ? profiling.frontEnd : profiling)?.generate(raw.path);
  }

  async function instrumentLlvm(job: Job, next: RunJob): Promise<Outcome> {
    let counting = withValueProfiling(
      withFlags(job, llvmFlags(llvmProfilingOf(job)) ?? [], 'instruments'),
      pass.settings,
    );
    counting = withLlvmOption(
      counting,
      '-vp-counters-per-site=8',
      'with fewer, the program runs out and says so on stderr',
    );
    if (pass.settings.atomic)
      counting = withLlvmOption(
        counting,
        '-instrprof-atomic-counter-update-all',
        'threads would lose counts',
      );
    const outcome = await next(counting);
    if (outcome.status !== 0) return outcome;
    const names = [job.step.output, ...(job.step.otherOutputs ?? [])].flatMap((file) =>
      instrumentedNames(tree.locate(job.cwd, file)),
    );
    return withFacts(outcome, { instrumentedNames: names.map((name) => nameDigest(tree.portable(name))) });
  }

  async function instrumentGcc(
    job: Job,
    next: RunJob,
    valueProfiling = pass.settings.valueProfiling,
  ): Promise<Outcome> {
    const { sources, output } = job.step;
    // A folder for each compile, so that GCC's own way to name counter files never has to tell two apart.
    const folder = raw.unitFolder(shortDigest(namesOf(job, tree).key));
    let counting = withFlags(
      job,
      [...gcovFlags.generate(folder), ...gcovFlags.relativeTo(job.cwd)],
      'instruments',
    );
    if (pass.settings.atomic) counting = withFlags(counting, gcovFlags.atomic, 'threads would lose counts');
    const { outcome, notes } = await compileWithNotes(counting, valueProfiling, next);
    if (outcome.status !== 0) return outcome;
    // A resolver runs before thread-local storage exists, and value profiling reads some in every function.
    const hasResolver = () =>
      job.step.lto
        ? fileHolds(tree.locate(job.cwd, sources[0]?.path ?? ''), ['ifunc', 'target_clones'])
        : definesIfunc(tree.locate(job.cwd, output));
    if (valueProfiling && hasResolver()) return instrumentGcc(job, next, false);
    return withFacts(outcome, {
      gcov: {
        counterFile: path.join(folder, counterFile(output)),
        valueProfiling,
        functions: notes,
      },
    });
  }

  const compileLayer = whereProfilable(prove, (job, proof, next) => {
    if (proof.kind === 'llvm' && !llvmFlags(llvmProfilingOf(job)))
      return next({
        ...job,
        skip: pass.countsLines ? 'its compiler has no line coverage that pgokit reads' : NO_FRONT_END,
      });
    if (!admit(proof, job.step.target)) return next(job);
    const instrument = proof.kind === 'llvm' ? instrumentLlvm : instrumentGcc;
    return withFallbacks(job, (attempt) => instrument(attempt, next), next);
  });

  return {
    layers: [pathFilter(pass.settings, tree), compileLayer, runtimeLayer(pass, saver)],
    forUnseenLinks: () => wordsForUnseenLinks(pass),
    isOwnFlag: (word) => /^-(f|C)profile-(instr-)?generate=/.test(word) && word.includes(raw.path),
    async flagsFor(toolchain, kind) {
      const { profiling } = toolchain.family;
      const target = parseTriple(toolchain.triple);
      const verdict = await prove(toolchain, { target, targetArgs: [] });
      if (!profiling || 'unusable' in verdict || !admit(verdict, target)) return [];
      if (profiling.kind === 'llvm') return llvmFlags(profiling) ?? [];
      return [
        ...gcovFlags.generate(raw.directFolder),
        ...(kind === 'compile' ? gcovFlags.relativeTo(tree.root) : []),
      ];
    },
  };
}
