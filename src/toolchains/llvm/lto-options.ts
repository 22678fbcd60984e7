// How each linker passes options to LLVM during LTO.
import type { Target } from '../target.js';

/** Mach-O and Microsoft linkers have no `-plugin-opt`, and so none of the plugin's options, such as `stats-file`. */
export const takesPluginOptions = ({ os, msvc }: Target): boolean => os !== 'macos' && !msvc;

export const ltoOption = (option: string, target: Target): string[] =>
  takesPluginOptions(target)
    ? [`-plugin-opt=${option}`]
    : target.msvc
      ? [`-mllvm:${option}`]
      : ['-mllvm', option];
