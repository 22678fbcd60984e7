// How a linker that optimizes takes options for LLVM.
import type { Target } from '../target.js';

/** Mach-O's and Microsoft's linkers have no `-plugin-opt`, and so none of its own options, such as `stats-file`. */
export const takesPluginOptions = ({ os, msvc }: Target): boolean => os !== 'macos' && !msvc;

export const ltoOption = (option: string, target: Target): string[] =>
  takesPluginOptions(target)
    ? [`-plugin-opt=${option}`]
    : target.msvc
      ? [`-mllvm:${option}`]
      : ['-mllvm', option];
