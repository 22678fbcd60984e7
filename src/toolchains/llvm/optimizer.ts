// What the compilers that are built on LLVM share. Each is asked what it can do: vendors number versions their own way.
import fs from 'node:fs';
import path from 'node:path';
import { remember, unique } from '../../base/collections.js';
import { inScratch, type Optimizer, type Subject } from '../optimizer.js';
import { GATE_LINE, positionInLlvm, readPassTimers } from './pass-timers.js';
import { LLVM_PASSES, NOT_AN_OPTIMIZATION, passNamed } from './passes.js';

export interface LlvmDriver extends Pick<
  Optimizer,
  'parse' | 'lowerLevels' | 'noOptimization' | 'keepsWork'
> {
  llvmOption(option: string): string[];
  /** By name, the driver's own flag that turns an optimization off. These win over LLVM's switches. */
  switches: Readonly<Record<string, string>>;
  /** Compiles a function with a loop at the highest level, so that every pass runs. */
  sample: { file: string; text: string; args: string[] };
  timerFlags?: string[];
  /** Keeps LLVM on one thread while it narrates. */
  serial?: { flags: string[]; env: Record<string, string> };
  /** Says more about a name that it lacks. */
  explainUnknown?(name: string): string | undefined;
}

/** Finds an option of LLVM's in a word, with any value. Older LLVM refuses an option that is given twice. */
export const optionPattern = (option: string): RegExp =>
  new RegExp(`(^|[= :,])-?${option.replace(/=.*/, '')}(=| |$)`);

/** The gate narrates only while it has some pass to hold back. */
const NARRATING_GATE = ['-opt-disable=none', '-opt-disable-enable-verbosity'];

export function llvmOptimizer(driver: LlvmDriver): Optimizer {
  const { parse, lowerLevels, noOptimization, switches, sample, timerFlags, serial } = driver;
  const spell = (options: readonly string[]) => options.flatMap((option) => driver.llvmOption(option));
  const answers = new Map<string, Promise<string | undefined>>();

  /** What it prints with these options of LLVM's. Undefined if it refuses them. */
  const sampleWith = ({ compiler, targetArgs }: Subject, options: readonly string[]) =>
    remember(answers, JSON.stringify([compiler.id, targetArgs, options]), () =>
      inScratch(async (folder) => {
        fs.writeFileSync(path.join(folder, sample.file), sample.text);
        const { status, stderr } = await compiler.ask(
          [...targetArgs, ...spell(options), ...sample.args],
          folder,
        );
        return status === 0 ? stderr : undefined;
      }),
    );

  /** Undefined for an LLVM without `-opt-disable`, which itself takes any name without a word. */
  async function gatedPasses(subject: Subject): Promise<string[] | undefined> {
    const said = await sampleWith(subject, NARRATING_GATE);
    if (said === undefined) return undefined;
    const seen = said.split('\n').flatMap((line) => GATE_LINE.exec(line)?.[1] ?? []);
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
      if (option !== undefined && (await sampleWith(subject, [option])) !== undefined) {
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

    narration: {
      env: serial?.env,
      position: positionInLlvm,
      async flags(subject) {
        // With -opt-bisect-limit, a newer LLVM would ignore the -opt-disable of an override.
        const gate = (await gatedPasses(subject)) ? NARRATING_GATE : ['-opt-bisect-limit=-1'];
        return [...spell([...gate, '-debug-pass=Executions']), ...(serial?.flags ?? [])];
      },
    },
  };
}
