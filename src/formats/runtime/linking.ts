// Adds the profile runtimes and the count saver to every link of an instrumented build. Every link gets them, because
// instrumented objects may be inside archives, and may be linked by another compiler or by a bare linker.
import path from 'node:path';
import { runtimeFile } from '../../system/runtime-files.js';
import type { Job } from '../../toolchains/family.js';
import { withLinkerWords, type Layer } from '../../toolchains/job.js';
import { targetName } from '../../toolchains/target.js';
import type { Savers } from './savers.js';
import { msvcLibraries, namingItsRuntimes, withWindowsRuntimes } from './windows-linking.js';

/** The archive of each format's runtime. */
export type Runtimes = Record<string, string>;

/** The libc functions that runtime/save-counts.c wraps. On macOS it overrides them, with no help from the linker. */
const WRAPPED = `_exit _Exit quick_exit execl execle execlp execv execve execvp execvpe fexecve
  sigaction signal __sysv_signal raise kill`.split(/\s+/);

/** The functions that it wraps in each profile runtime, or that the runtime calls. */
const WRAPPED_IN_RUNTIME: Record<string, string[]> = {
  llvm: ['__llvm_profile_initialize'],
  gcov: [
    ...['exit', 'execl', 'execle', 'execlp', 'execv', 'execve', 'execvp'].map((name) => `__gcov_${name}`),
    'getenv',
    'open',
  ],
};

/** rustc's link line ends in `-Bdynamic`, where a plain `-lc` would add the shared libc too. */
export const STATIC_LIBC = [
  '-Bstatic',
  '--start-group',
  '-lpthread',
  '-lc',
  '-lgcc_eh',
  '-lgcc',
  '--end-group',
  '-Bdynamic',
];

/**
 * Dead code may name an undefined symbol. LLVM's record of each function points to it, which keeps it through LTO, and GNU
 * ld keeps all records because the runtime refers to their section's bounds. rustc also omits its own `--gc-sections`.
 */
const DROP_DEAD_CODE = ['--gc-sections', '-z', 'start-stop-gc'];

const SAVES = 'saves counts however the process ends';
const HIDES = "keeps the runtime's symbols out of the exports";

const INSTRUMENTS = /^-[fC](profile-(instr-)?generate|instrument-coverage)/;

/** What the links of one instrumented build need, by target. */
export interface LinkNeeds {
  runtimes: Record<string, Runtimes>;
  /** Built at the first compile, because the link may bypass the shims. */
  windowsSavers?: Record<string, string>;
}

export function runtimeLayer(needs: LinkNeeds, savers: Savers): Layer {
  return async (given, next) => {
    const { step } = given;
    const target = targetName(step.target);
    const runtimes = { ...needs.runtimes[target] };
    const archives = Object.values(runtimes);
    if (archives.length === 0 || given.toolchain.family.driver) return next(given);

    let job = given;
    const isInstrumented = job.changes.some(({ flags }) => flags.some((flag) => INSTRUMENTS.test(flag)));
    if (step.target.os === 'windows' && isInstrumented) {
      const saver = await savers.forWindows(job, Object.keys(runtimes));
      if (saver) {
        (needs.windowsSavers ??= {})[target] = saver;
        job = namingItsRuntimes(job, [saver, ...archives]);
      }
    }
    if (!step.link || step.link === 'partial' || step.freestanding) return next(job);

    const captured = { ...job, captureStderr: true };
    const linking =
      step.target.os === 'windows'
        ? withWindowsRuntimes(captured, needs.windowsSavers?.[target], archives)
        : await withUnixRuntimes(captured, runtimes, savers);
    const hiding = runtimes.llvm ? withBoundsHidden(linking) : linking;
    let outcome = await next(hiding);
    if (outcome.status !== 0 && hiding !== linking) outcome = await next(linking);
    if (outcome.status === 0) return outcome;
    // Retry without the runtime: a link with no instrumented input may not accept one, as with a custom linker script.
    const without = await next(captured);
    if (without.status === 0) return without;
    if (step.target.os !== 'linux' || step.purpose) return outcome;
    const pruned = await next(withLinkerWords(linking, DROP_DEAD_CODE, 'counters keep dead code alive'));
    return pruned.status === 0 ? pruned : outcome;
  };
}

/** For an lld-link that the build calls by its full path. */
export function wordsForUnseenLinks({ runtimes, windowsSavers }: LinkNeeds): string[] {
  const archives = Object.entries(runtimes).flatMap(([target, { llvm }]) =>
    target.endsWith('-msvc') ? [windowsSavers?.[target] ?? [], llvm ?? []].flat() : [],
  );
  return archives.length > 0 ? msvcLibraries(archives) : [];
}

/** Hides LLVM's section bounds. Skipped if the link has a version script, as rustc's do: only one can be anonymous. */
function withBoundsHidden(job: Job): Job {
  const { step, toolchain, args } = job;
  const hasOwn = toolchain.family.name === 'rustc' || args.some((word) => word.includes('-version-script'));
  if (step.target.os !== 'linux' || step.link !== 'shared' || step.purpose || hasOwn) return job;
  return withLinkerWords(job, [`--version-script=${runtimeFile('hidden-symbols.map')}`], HIDES);
}

async function withUnixRuntimes(job: Job, runtimes: Runtimes, savers: Savers) {
  const { step } = job;
  const isLinux = step.target.os === 'linux';
  const isLibrary = isLinux && step.link === 'shared' && !step.staticLibc;
  const features = [
    ...Object.keys(runtimes),
    ...(isLibrary ? ['dlsym'] : []),
    ...(isLinux ? [] : ['overrides']),
  ];
  // Configure checks and build tools only have to link. A link with its own profile flags saves counts in its own way.
  const saver =
    step.target.os === 'other' || step.purpose || step.skip ? undefined : await savers.forUnix(job, features);
  let linking = job;
  if (saver && !isLinux) linking = withLinkerWords(linking, [saver.object], SAVES);
  else if (saver) {
    const wrapped = [...WRAPPED, ...Object.keys(runtimes).flatMap((name) => WRAPPED_IN_RUNTIME[name] ?? [])];
    if (isLibrary) wrapped.push('exit');
    const words = [...wrapped.map((name) => `--wrap=${name}`), saver.object];
    linking = withLinkerWords(linking, words, SAVES);
    const hidden = Object.values(runtimes).map((archive) => `--exclude-libs=${path.basename(archive)}`);
    linking = withLinkerWords(linking, hidden, HIDES);
  } else if (runtimes.llvm && !step.purpose) {
    // Mach-O puts an underscore before each C name.
    const symbol = `${step.target.os === 'macos' ? '_' : ''}__llvm_profile_runtime`;
    linking = withLinkerWords(linking, ['-u', symbol], 'without it the program writes no profile');
  }
  // rustc puts these arguments after its own -lc, and a bare linker may not know where libc is.
  const folders = isLinux && saver && !job.toolchain.family.profiling ? [`-L${saver.libcFolder}`] : [];
  const needsLibc = isLinux && (saver ?? job.toolchain.family.name === 'rustc');
  const libraries = !needsLibc ? [] : step.staticLibc ? STATIC_LIBC : ['-lpthread', '-lc'];
  return withLinkerWords(
    linking,
    [...Object.values(runtimes), ...folders, ...(saver && isLibrary ? ['-ldl'] : []), ...libraries],
    'the profile runtime',
  );
}
