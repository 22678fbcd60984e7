// Queries GCC for its optimization flags, and for which of them a command enables.
import { remember } from '../../base/collections.js';
import { withFlag } from '../arguments/arguments.js';
import { parseGnu } from '../gnu/flags.js';
import { withTemporaryFolder } from '../../system/host.js';
import { levelsBelow, type Optimizer, type Subject } from '../optimizer.js';
import { gccProgress, gccRemedies, gccTimers } from './pass-timers.js';

/** GCC lists these as optimizers too, but they control hardening, floating-point semantics or the ABI. */
const NOT_AN_OPTIMIZATION =
  /^-f(stack-(protector|clash|check)|harden|zero-call|trivial-auto|cf-protection|trapv|wrapv|math-errno|signed-zeros|(trapping|rounding)-math|signaling-nans|fp-|cx-|excess-precision|float-store|(non-call-)?exceptions|(asynchronous-)?unwind-tables|rtti|short-|pack-struct|reg-struct|threadsafe)/;

/** GCC's early passes, and the optimizations that change the front end's output. */
const BEFORE_PROFILING =
  /^-f(.*inlin|tree-(ccp|forwprop|sra|fre|vrp|dse|dce|pta|switch-conversion)$|thread-jumps|ssa-phiopt|optimize-sibling|ipa-(pure-const|modref)|strict-aliasing|devirtualize$)/;

const answers = new Map<string, Promise<Map<string, string>>>();

/** The state of each boolean optimizer flag under these flags. */
function statesUnder({ toolchain }: Subject, flags: readonly string[]): Promise<Map<string, string>> {
  return remember(answers, JSON.stringify([toolchain.id, flags]), async () => {
    const question = [...flags, '-Q', '--help=optimizers'];
    const { stdout } = await withTemporaryFolder('question', (folder) => toolchain.ask(question, folder));
    const rows = [...stdout.matchAll(/^ {2}(-f[\w-]+)(?:[ \t]+(.*))?$/gm)];
    return new Map(rows.map(([, flag = '', state = '']) => [flag, state]));
  });
}

const positive = (name: string) => `-f${name.replace(/^-f/, '').replace(/^no-/, '')}`;

/** The flag that disables an optimization. Undefined if the name is not purely an optimization. */
export const gccSwitch = (name: string): string | undefined =>
  NOT_AN_OPTIMIZATION.test(positive(name)) ? undefined : positive(name).replace('-f', '-fno-');

/** The flags of a command that decide which optimizations are enabled. */
async function decidingFlags(subject: Subject): Promise<string[]> {
  const known = await statesUnder(subject, []);
  return parseGnu(subject.args).flatMap(({ flag = '', value }) =>
    value === undefined &&
    (/^-(O.*|g\d?)$/.test(flag) || (flag.startsWith('-f') && known.has(positive(flag))))
      ? flag
      : [],
  );
}

export const gccOptimizer: Optimizer = {
  parse: parseGnu,
  noOptimization: '-O0',
  timers: gccTimers,
  progress: gccProgress,
  remediesFor: gccRemedies,
  runsBeforeProfiling: (name) => BEFORE_PROFILING.test(positive(name)),

  lowerLevels: (args) => levelsBelow(withFlag(parseGnu(args), /^-O/).at(-1)?.flag?.slice(2)),

  async without(name, subject) {
    const flag = positive(name);
    // Dropping unrelated -fno- flags lets one cached answer serve many names.
    const flags = (await decidingFlags(subject)).filter(
      (each) => !each.startsWith('-fno-') || positive(each) === flag,
    );
    const before = await statesUnder(subject, flags);
    const known = [...before.keys()].filter((each) => !NOT_AN_OPTIMIZATION.test(each));
    const negated = gccSwitch(name);
    if (negated === undefined)
      return {
        problem: `has ${flag} for hardening or for the rules of the language, not for speed`,
        known: [],
      };
    if (!before.has(flag)) return { problem: `has no optimization ${name}`, known };
    if (before.get(flag) !== '[disabled]') return { add: [negated] };
    // A flag such as -ftree-vectorize is listed as disabled, but its negation still disables others.
    const after = await statesUnder(subject, [...flags, negated]);
    const isUnchanged = [...before].every(([each, state]) => after.get(each) === state);
    // GCC decides on variable tracking only after it has printed the list.
    const tracksVariables =
      flag.startsWith('-fvar-tracking') && flags.some((each) => /^-g[1-3]?$/.test(each));
    // Add the flag even if it was off, because -fprofile-use enables more than the level does.
    return { add: [negated], wasOff: isUnchanged && !tracksVariables };
  },

  async otherRemedies(subject) {
    const [now, unoptimized, highest] = await Promise.all(
      [await decidingFlags(subject), ['-O0'], ['-O3']].map((flags) => statesUnder(subject, flags)),
    );
    // Only flags that -O3 enables, which excludes the floating-point flags of -Ofast.
    return [...(now ?? [])].flatMap(([flag, state]) =>
      state === '[enabled]' && highest?.get(flag) === state && unoptimized?.get(flag) !== state ? flag : [],
    );
  },
};
