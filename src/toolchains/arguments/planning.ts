// What the families' planners share.
import { isConfigureCheck } from '../configure-checks.js';
import type { Call, Inputs, Source, Step } from '../family.js';
import { parseTriple } from '../target.js';
import type { Argument } from './arguments.js';

export interface SourceArgument extends Source {
  argument: Argument;
  /** The value of the `-x` in effect. */
  forcedLanguage?: string;
}

/** What all steps of one command have in common. */
export type StepTraits = Pick<Step, 'target' | 'targetArgs' | 'flags' | 'optimized' | 'lto' | 'skip'>;

export const NO_INPUTS: Inputs = { files: [], libraries: [], folders: [] };

/**
 * Splits `whole` into one compile per source and, if it links, a link. The link's arguments are `link.leading` and then
 * `link.rest`, in which each source is replaced by its object.
 */
export function splitBySource(
  whole: Step,
  sources: readonly SourceArgument[],
  compile: (source: SourceArgument, index: number) => Pick<Step, 'args' | 'output' | 'partOf'>,
  link: { leading: readonly string[]; rest: readonly Argument[] },
): Step[] {
  const objects = new Map<Argument, string>();
  const compiles = sources.map((source, index): Step => {
    const own = compile(source, index);
    objects.set(source.argument, own.output);
    const sources = [{ path: source.path, language: source.language }];
    return { ...whole, ...own, sources, inputs: NO_INPUTS, link: undefined, freestanding: undefined };
  });
  if (!whole.link) return compiles;
  const args = [...link.leading, ...link.rest.flatMap((argument) => objects.get(argument) ?? argument.words)];
  const inputs = { ...whole.inputs, files: [...whole.inputs.files, ...objects.values()] };
  return [...compiles, { ...whole, sources: [], inputs, args }];
}

/** The step of a linker that the build calls directly. `arch` defaults to the linker's own. */
export function linkerStep(
  { args, cwd, toolchain }: Call,
  arch: string | undefined,
  link: Pick<Step, 'output' | 'inputs' | 'link' | 'freestanding'>,
): Step {
  const target = parseTriple(toolchain.triple);
  return {
    ...link,
    args: [...args],
    sources: [],
    target: { ...target, arch: arch ?? target.arch },
    targetArgs: [],
    flags: [],
    optimized: false,
    purpose: isConfigureCheck(cwd, [link.output, ...link.inputs.files]) ? 'check' : undefined,
  };
}
