// `zig cc` and `zig c++`. Their commands are recorded and get overrides, but no profile: Zig silently links an
// instrumented program without a runtime, and rejects the linker options with which pgokit would add Clang's.
import { programName } from '../../system/platform.js';
import { clang } from '../clang/family.js';
import { unsupported, type Family } from '../family.js';
import { gnuDriver } from '../gnu/driver.js';

const COMMANDS = /^([\w.]+-){0,4}zig$/;

const NOT_PROFILED = unsupported(
  'compiled by zig cc, a Clang that has no profile runtime and refuses the linker options that would add one (clang itself can be profiled)',
);

/** The identity of Zig's other commands, such as `zig build`, which run unchanged. */
const NO_C_COMPILER = { version: '', triple: '' };

export const zig: Family = {
  ...gnuDriver,
  name: 'zig-clang',
  commands: COMMANDS,
  selector: /^(cc|c\+\+)$/,
  languages: clang.languages,
  optimizer: clang.optimizer,
  reproduce: (...given) => clang.reproduce?.(...given) ?? [],
  // pgokit adds none of its own code to Zig's links.
  compileC: undefined,
  // Its linker is built in, and its libraries are compiled on demand.
  compilesAtLink: undefined,

  // A wrapper may have any name, and only the help text distinguishes it from Clang.
  async identify(ask, file) {
    const identity = await clang.identify(ask, file);
    if (!identity) return COMMANDS.test(programName(file)) ? NO_C_COMPILER : undefined;
    return /^USAGE: \S*zig /m.test((await ask(['--help'])).stdout) ? identity : undefined;
  },

  plan: (call) =>
    call.toolchain.triple === NO_C_COMPILER.triple
      ? []
      : clang.plan(call).map((step) => ({ ...step, skip: NOT_PROFILED })),
};
