// A recipe's switches, as LLVM options.
import { BY_RECIPE, compilesCode, withLinkerWords, withRecipeFlags } from '../job.js';
import type { RecipeSupport } from '../family.js';
import type { Switch } from '../../ingredients/ingredient.js';
import type { Target } from '../target.js';
import { optionPattern } from './optimizer.js';

const OPTIONS: Partial<Record<Switch, { since: number; options: string[]; onlyFor?: string }>> = {
  inlining: { since: 13, options: ['-hot-callsite-threshold=12000', '-inlinehint-threshold=1000'] },
  dispatch: { since: 19, options: ['-tail-dup-pred-size=5000', '-tail-dup-succ-size=5000'] },
  placement: { since: 14, options: ['-enable-ext-tsp-block-placement'] },
  splitting: { since: 13, options: ['-enable-split-machine-functions'], onlyFor: 'x86_64-linux' },
  alignment: { since: 13, options: ['-align-all-functions=6', '-align-all-nofallthru-blocks=4'] },
};

export const llvmSwitches = (llvmOption: (option: string) => string[]): RecipeSupport => ({
  spell(name, { llvmVersion = '0' }, { arch, os }) {
    const { since = Infinity, options = [], onlyFor = `${arch}-${os}` } = OPTIONS[name] ?? {};
    return parseInt(llvmVersion) >= since && onlyFor === `${arch}-${os}` ? options : [];
  },
  addSwitch(job, spelled, name) {
    // With LTO the link generates the code, so leaving the compiles unchanged lets these switches share objects.
    if (job.step.lto && !job.step.link && name !== 'inlining') return job;
    const options = spelled.filter((option) => !job.args.some((word) => optionPattern(option).test(word)));
    const forLinker = options.flatMap((option) => ltoOption(option, job.step.target));
    return compilesCode(job)
      ? withRecipeFlags(job, options.flatMap(llvmOption), name)
      : withLinkerWords(job, forLinker, name, BY_RECIPE);
  },
  usualSwitches: ['dispatch'],
});

/** Mach-O and Microsoft linkers have no `-plugin-opt`, and so none of the plugin's options, such as `stats-file`. */
export const takesPluginOptions = ({ os, msvc }: Target): boolean => os !== 'macos' && !msvc;

/** The linker arguments that pass an option to LLVM during LTO. */
const ltoOption = (option: string, target: Target): string[] =>
  takesPluginOptions(target)
    ? [`-plugin-opt=${option}`]
    : target.msvc
      ? [`-mllvm:${option}`]
      : ['-mllvm', option];
