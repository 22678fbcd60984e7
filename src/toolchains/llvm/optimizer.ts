// The `Optimizer` of all LLVM-based compilers. It probes for features, because vendors use their own version numbers.
import fs from 'node:fs';
import path from 'node:path';
import { remember, unique } from '../../base/collections.js';
import { withTemporaryFolder } from '../../system/host.js';
import type { Optimizer, Subject } from '../optimizer.js';
import { GATE_LINE, positionInLlvm, readPassTimers } from './pass-timers.js';
import { LLVM_PASSES, NOT_AN_OPTIMIZATION, passNamed } from './passes.js';

export interface LlvmDriver extends Pick<
  Optimizer,
  'parse' | 'lowerLevels' | 'noOptimization' | 'keepsWork'
> {
  llvmOption(option: string): string[];
  /** The driver's own flags that disable an optimization, by name. They are preferred to LLVM's options. */
  switches: Readonly<Record<string, string>>;
  /** A function with a loop, compiled at the highest level so that every pass runs. */
  loopProgram: { file: string; text: string; args: string[] };
  timerFlags?: string[];
  /** Keeps LLVM on one thread while it prints its progress. */
  serial?: { flags: string[]; env: Record<string, string> };
  /** Explains why a name is not accepted, if there is more to say than that it is unknown. */
  explainUnknown?(name: string): string | undefined;
}

/** Matches an LLVM option, with any value, inside an argument. Older LLVM rejects an option that is given twice. */
export const optionPattern = (option: string): RegExp =>
  new RegExp(`(^|[= :,])-?${option.replace(/=.*/, '')}(=| |$)`);

/** LLVM's pass gate prints each pass only if its list of disabled passes is not empty. */
const VERBOSE_GATE = ['-opt-disable=none', '-opt-disable-enable-verbosity'];

export function llvmOptimizer(driver: LlvmDriver): Optimizer {
  const { parse, lowerLevels, noOptimization, switches, loopProgram, timerFlags, serial } = driver;
  const spell = (options: readonly string[]) => options.flatMap((option) => driver.llvmOption(option));
  const answers = new Map<string, Promise<string | undefined>>();

  /** The compiler's stderr with these LLVM options. Undefined if it rejects them. */
  const compileWith = ({ toolchain, step: { targetArgs } }: Subject, options: readonly string[]) =>
    remember(answers, JSON.stringify([toolchain.id, targetArgs, options]), () =>
      withTemporaryFolder('question', async (folder) => {
        fs.writeFileSync(path.join(folder, loopProgram.file), loopProgram.text);
        const { status, stderr } = await toolchain.ask(
          [...targetArgs, ...spell(options), ...loopProgram.args],
          folder,
        );
        return status === 0 ? stderr : undefined;
      }),
    );

  /** The names that `-opt-disable` acts on; it silently accepts any other. Undefined if this LLVM lacks the option. */
  async function gatedPasses(subject: Subject): Promise<string[] | undefined> {
    const output = await compileWith(subject, VERBOSE_GATE);
    if (output === undefined) return undefined;
    const seen = output.split(/\r?\n/).flatMap((line) => GATE_LINE.exec(line)?.[1] ?? []);
    const listed = LLVM_PASSES.flatMap(({ name, ungated }) => (ungated ? [] : name));
    return unique([...listed, ...seen]).filter((name) => !NOT_AN_OPTIMIZATION.test(name));
  }

  return {
    parse,
    lowerLevels,
    noOptimization,
    keepsWork: driver.keepsWork,
    optimizesAgainAtLink: true,
    timers: timerFlags && { flags: timerFlags, read: readPassTimers },
    remediesFor: (label) => LLVM_PASSES.flatMap(({ name, labels }) => (labels.test(label) ? name : [])),
    runsBeforeProfiling: (name) => passNamed(name)?.early ?? /inlin|builtin/.test(name),

    async without(name, subject) {
      const own = Object.hasOwn(switches, name) ? switches[name] : undefined;
      if (own !== undefined) return { add: [own] };
      const gated = await gatedPasses(subject);
      if (gated?.includes(name)) return { add: spell([`-opt-disable=${name}`]) };
      const option = passNamed(name)?.ownSwitch;
      if (option !== undefined && (await compileWith(subject, [option])) !== undefined) {
        return { add: spell([option]), replaces: ({ words }) => optionPattern(option).test(words.join(' ')) };
      }
      const explained = driver.explainUnknown?.(name);
      if (explained !== undefined) return { problem: explained, known: [] };
      const switchable = LLVM_PASSES.flatMap((each) =>
        each.ownSwitch && each.name !== name ? each.name : [],
      );
      return {
        problem: passNamed(name) ? `has no switch for the pass ${name}` : `has no optimization ${name}`,
        known: passNamed(name) ? [] : [...Object.keys(switches), ...switchable, ...(gated ?? [])],
      };
    },

    progress: {
      env: serial?.env,
      position: positionInLlvm,
      async flags(subject) {
        // With -opt-bisect-limit, a newer LLVM would ignore the -opt-disable of an override.
        const gate = (await gatedPasses(subject)) ? VERBOSE_GATE : ['-opt-bisect-limit=-1'];
        return [...spell([...gate, '-debug-pass=Executions']), ...(serial?.flags ?? [])];
      },
    },
  };
}
