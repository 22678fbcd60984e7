// Clang's front-end instrumentation, which counts the source's own statements.
import type { LlvmProfiling } from '../llvm/profiling.js';

/** `spell` gives a flag of Clang's own driver in the dialect of this one. */
export function clangFrontEnd(
  spell: (flag: string) => string,
): Pick<LlvmProfiling, 'frontEnd' | 'lineCounts'> {
  const generate = (folder: string) => [`-fprofile-instr-generate=${folder}/%m.profraw`];
  return {
    frontEnd: {
      generate,
      use: (profile) => [
        `-fprofile-instr-use=${profile}`,
        ...['out-of-date', 'unprofiled', 'missing'].map((warning) => `-Wno-profile-instr-${warning}`),
      ],
      emitIr: (file) => [
        ...['-S', '-emit-llvm', '-g0', `-o${file}`].map(spell),
        ...['-Xclang', '-disable-llvm-passes', '-Qunused-arguments', '-w'],
      ],
    },
    lineCounts: (folder) => [...generate(folder), '-fcoverage-mapping'],
  };
}
