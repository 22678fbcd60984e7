// GCC lists its own optimizations, and says which of them a command turns on.
import { remember } from '../../base/collections.js';
import { withFlag } from '../arguments/arguments.js';
import { parseGnu } from '../gnu/flags.js';
import { inScratch, levelsBelow, type AskableCompiler, type Optimizer, type Subject } from '../optimizer.js';
import { gccNarration, gccRemedies, gccTimers } from './pass-timers.js';

/** GCC lists these among its optimizers too, but they are hardening, floating-point rules or the ABI. */
const NOT_AN_OPTIMIZATION =
  /^-f(stack-(protector|clash|check)|harden|zero-call|trivial-auto|cf-protection|trapv|wrapv|math-errno|signed-zeros|(trapping|rounding)-math|signaling-nans|fp-|cx-|excess-precision|float-store|(non-call-)?exceptions|(asynchronous-)?unwind-tables|rtti|short-|pack-struct|reg-struct|threadsafe)/;

/** The passes of GCC's early pipeline, and the optimizations that change what the front end hands to it. */
const BEFORE_PROFILING =
  /^-f(.*inlin|tree-(ccp|forwprop|sra|fre|vrp|dse|dce|pta|switch-conversion)$|thread-jumps|ssa-phiopt|optimize-sibling|ipa-(pure-const|modref)|strict-aliasing|devirtualize$)/;

const answers = new Map<string, Promise<Map<string, string>>>();

/** Each on-or-off optimizer flag, and its state under these flags. */
function statesUnder(compiler: AskableCompiler, flags: readonly string[]): Promise<Map<string, string>> {
  return remember(answers, JSON.stringify([compiler.id, flags]), async () => {
    const { stdout } = await inScratch((folder) =>
      compiler.ask([...flags, '-Q', '--help=optimizers'], folder),
    );
    return new Map(
      [...stdout.matchAll(/^ {2}(-f[\w-]+)(?:[ \t]+(.*))?$/gm)].map(([, flag = '', state = '']) => [
        flag,
        state,
      ]),
    );
  });
}

const positive = (name: string) => `-f${name.replace(/^-f/, '').replace(/^no-/, '')}`;

/** The flag that turns an optimization off. Undefined for what is more than an optimization. */
export const gccSwitch = (name: string): string | undefined =>
  NOT_AN_OPTIMIZATION.test(positive(name)) ? undefined : positive(name).replace('-f', '-fno-');

/** The part of a command that decides which optimizations are on. */
async function decidingFlags({ compiler, args }: Subject): Promise<string[]> {
  const known = await statesUnder(compiler, []);
  return parseGnu(args).flatMap(({ flag = '', value }) =>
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
  narration: gccNarration,
  remediesFor: gccRemedies,
  runsBeforeProfiling: (name) => BEFORE_PROFILING.test(positive(name)),

  lowerLevels: (args) =>
    levelsBelow(withFlag(parseGnu(args), /^-O/).at(-1)?.flag?.slice(2), (level) => `-O${level}`),

  async without(name, subject) {
    const flag = positive(name);
    // Leaving out what is turned off elsewhere lets one answer serve a long list of names.
    const flags = (await decidingFlags(subject)).filter(
      (each) => !each.startsWith('-fno-') || positive(each) === flag,
    );
    const before = await statesUnder(subject.compiler, flags);
    const known = [...before.keys()].filter((each) => !NOT_AN_OPTIMIZATION.test(each));
    const negated = gccSwitch(name);
    if (negated === undefined)
      return {
        problem: `has ${flag} for hardening or for the rules of the language, not for speed`,
        known: [],
      };
    if (!before.has(flag)) return { problem: `has no optimization ${name}`, known };
    if (before.get(flag) !== '[disabled]') return { add: [negated] };
    // A flag such as -ftree-vectorize reads as off, and yet turns others off.
    const after = await statesUnder(subject.compiler, [...flags, negated]);
    const isUnchanged = [...before].every(([each, state]) => after.get(each) === state);
    // GCC settles variable tracking only after it has answered.
    const tracksVariables =
      flag.startsWith('-fvar-tracking') && flags.some((each) => /^-g[1-3]?$/.test(each));
    // It is turned off all the same, because -fprofile-use turns more on than the level does.
    return { add: [negated], wasOff: isUnchanged && !tracksVariables };
  },

  async otherRemedies(subject) {
    const [now, unoptimized, highest] = await Promise.all(
      [await decidingFlags(subject), ['-O0'], ['-O3']].map((flags) => statesUnder(subject.compiler, flags)),
    );
    // Only what a level turns on: that leaves out the floating-point flags of -Ofast.
    return [...(now ?? [])].flatMap(([flag, state]) =>
      state === '[enabled]' && highest?.get(flag) === state && unoptimized?.get(flag) !== state ? flag : [],
    );
  },
};
