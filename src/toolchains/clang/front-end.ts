// Clang's front-end instrumentation, which places counters by the source's AST instead of by the IR.
import type { LlvmProfiling } from '../llvm/profiling.js';

/** `spell` translates a flag of the clang driver into this driver's dialect. */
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
