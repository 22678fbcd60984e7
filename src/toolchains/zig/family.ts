// `zig cc` and `zig c++`. Their commands are recorded and get their overrides, but no profile: Zig links an instrumented
// program without a word and without a runtime, and refuses the linker options by which pgokit would add Clang's.
import { programName } from '../../system/platform.js';
import { clang } from '../clang/family.js';
import { unsupported, type Family } from '../family.js';
import { gnuDriver } from '../gnu/driver.js';

const COMMANDS = /^([\w.]+-){0,4}zig$/;

const NOT_PROFILED = unsupported(
  'compiled by zig cc, a Clang that has no profile runtime and refuses the linker options that would add one (clang itself can be profiled)',
);

/** Stands for Zig's other commands, such as `zig build`, which pass as they are. */
const NO_C_COMPILER = { version: '', triple: '' };

export const zig: Family = {
  ...gnuDriver,
  name: 'zig-clang',
  commands: COMMANDS,
  selector: /^(cc|c\+\+)$/,
  languages: clang.languages,
  optimizer: clang.optimizer,
  reproduce: (...given) => clang.reproduce?.(...given) ?? [],
  // Its link is not to be given pgokit's own code.
  compileC: undefined,

  // A wrapper may have any name, and only the help tells it from Clang.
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
