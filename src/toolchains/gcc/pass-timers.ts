// Reads GCC's -ftime-report and -Q.
import type { Optimizer } from '../optimizer.js';
import { readGccTimes } from './reports.js';

/** Each flag, with the timers (timevar.def) and passes (-fdump-passes) whose work it disables. */
const REMEDIES: [string, RegExp][] = [
  ['-ftree-fre', /^(tree FRE|fre)$/],
  ['-ftree-pre', /^(tree PRE|pre)$/],
  ['-fcode-hoisting', /^(tree PRE|pre|code hoisting|hoist)$/],
  ['-ftree-dse', /^(tree DSE|dse)$/],
  ['-fdse', /^(dead store elim\d|dse)$/],
  ['-ftree-dominator-opts', /^(dominator optimization|dom)$/],
  [
    '-fthread-jumps',
    /^(backwards jump threading|tree VRP threader|e?thread(full)?|dominator optimization|dom)$/,
  ],
  ['-ftree-vrp', /^(tree (Early )?VRP|e?vrp)$/],
  ['-ftree-pta', /^(tree PTA|e?alias)$/],
  ['-ftree-ccp', /^(tree CCP|ccp)$/],
  ['-ftree-sra', /^(tree SRA|e?sra)$/],
  ['-ftree-sink', /^(tree code sinking|sink)$/],
  ['-ftree-reassoc', /^(tree reassociation|reassoc)$/],
  ['-ftree-forwprop', /^(tree forward propagate|forwprop)$/],
  ['-fforward-propagate', /^(forward prop|fwprop)$/],
  ['-ftree-copy-prop', /^(tree copy propagation|copyprop)$/],
  ['-ftree-dce', /^(tree (conservative|aggressive) DCE|(cd)?dce)$/],
  ['-ftree-tail-merge', /^tree tail merge$/],
  ['-ftree-slp-vectorize', /^(tree slp vectorization|slp)$/],
  ['-ftree-loop-vectorize', /^(tree vectorization|vect|tree loop if-conversion|ifcvt)$/],
  ['-ftree-loop-im', /^(tree loop invariant motion|lim)$/],
  ['-fmove-loop-invariants', /^(loop invariant motion|loop2_invariant)$/],
  ['-fivopts', /^(tree iv optimization|ivopts)$/],
  ['-funswitch-loops', /^(tree loop unswitching|unswitch)$/],
  ['-fpeel-loops', /^(complete unrolling|cunrolli?)$/],
  ['-ftree-loop-ivcanon', /^(complete unrolling|cunroll|tree canonical iv|ivcanon)$/],
  ['-funroll-loops', /^(loop unrolling|loop2_unroll)$/],
  ['-ftree-loop-distribute-patterns', /^(tree loop distribution|ldist)$/],
  ['-fpredictive-commoning', /^(predictive commoning|pcom)$/],
  ['-ftree-slsr', /^(straight-line strength reduction|slsr)$/],
  ['-foptimize-strlen', /^(tree strlen optimization|strlen)$/],
  ['-fstore-merging', /^store.merging$/],
  ['-ftree-coalesce-vars', /^out of ssa$/],
  ['-ftree-ter', /^(out of ssa|expand)$/],
  ['-fipa-modref', /^((ipa|tree) )?modref$/],
  ['-fipa-cp', /^(ipa )?cp$/],
  ['-fipa-icf', /^(ipa )?icf$/],
  ['-fipa-sra', /^ipa SRA$/],
  ['-finline-functions', /^(ipa inlining heuristics|integration|inline)$/],
  ['-finline-functions-called-once', /^(ipa inlining heuristics|integration|inline)$/],
  ['-fearly-inlining', /^(early inlining heuristics|einline)$/],
  ['-fgcse', /^(PRE|CPROP|cprop|rtl pre|code hoisting|hoist)$/],
  ['-fgcse-after-reload', /^(load CSE after reload|gcse)$/],
  ['-frerun-cse-after-loop', /^(CSE 2|cse)$/],
  ['-fcse-follow-jumps', /^(CSE( 2)?|cse)$/],
  ['-fcrossjumping', /^(cfg cleanup|jump)$/],
  ['-fif-conversion', /^(if-conversion|ce)$/],
  ['-fschedule-insns', /^(scheduling|sched)$/],
  ['-fschedule-insns2', /^(scheduling 2|sched)$/],
  ['-fexpensive-optimizations', /^(combiner?|integrated RA|ira|reload CSE regs|postreload)$/],
  ['-flra-remat', /^LRA rematerialization$/],
  ['-fcprop-registers', /^(hard reg cprop|cprop_hardreg)$/],
  ['-frename-registers', /^(rename registers|rnreg)$/],
  ['-freorder-blocks', /^(reorder blocks|bbro)$/],
  ['-fvar-tracking-assignments', /^(variable tracking|var-tracking .*|vartrack)$/],
];

export const gccRemedies = (pass: string): string[] =>
  REMEDIES.flatMap(([flag, passes]) => (passes.test(pass) ? flag : []));

const FRONT_END =
  /^(preprocessing|lexical|parser|template|constant expression|constraint|name lookup|overload|module)/;

export const gccTimers: Optimizer['timers'] = {
  flags: ['-ftime-report', '-ftime-report-details'],
  read: (report) =>
    readGccTimes(report).flatMap(([name, seconds]) =>
      seconds > 0 ? { name, seconds, isFrontEnd: FRONT_END.test(name) } : [],
    ),
};

export const gccProgress: Optimizer['progress'] = {
  flags: () => Promise.resolve(['-Q']),

  // -Q prints each function as it is parsed, each IPA pass in <>, and each function as it is optimized.
  position(stderr) {
    // A diagnostic says nothing about progress.
    if (/(warning|note|error): .*\n(.*\n)*$/.test(stderr.slice(-2000))) return undefined;
    const line = stderr.slice(stderr.lastIndexOf('\n') + 1).replace(/ \{(heap|GC)[^}]*\}/g, '');
    const last =
      line
        .split(/(?<=^| )<[*\w-]+>/)
        .at(-1)
        ?.trim() ?? '';
    if (last === '' || !line.startsWith(' ') || /(Assembling functions:|Streaming LTO|^phase .*)$/.test(last))
      return {};
    // C names are single words. C++ names are signatures, with only a space between them.
    const names = last.split(
      last.includes('(') ? /(?<=\)|\) const|\]) (?!const\b(?!\s+\w.*\()|\[with )/ : ' ',
    );
    return { function: names.at(-1) };
  },

  // GCC's crash handler names the current pass.
  crashReport: {
    signal: 'SIGABRT',
    position: (stderr) => ({
      pass: /during (?:GIMPLE|RTL|IPA) pass: \*?(.*?)\d*$/m.exec(stderr)?.[1],
      function: [...stderr.matchAll(/In [\w ]*(?:function|structor) ['‘](.+)['’][:,]$/gm)].at(-1)?.[1],
    }),
  },
};
