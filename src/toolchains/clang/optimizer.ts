import { withFlag } from '../arguments/arguments.js';
import { parseCl } from '../cl/flags.js';
import { parseGnu } from '../gnu/flags.js';
import { llvmOptimizer } from '../llvm/optimizer.js';
import { levelsBelow } from '../optimizer.js';
import { NOT_AN_OPTIMIZATION, passNamed } from '../llvm/passes.js';

const NEGATABLE =
  `vectorize tree-vectorize slp-vectorize tree-slp-vectorize unroll-loops inline inline-functions
  jump-tables optimize-sibling-calls strict-aliasing omit-frame-pointer builtin`.split(/\s+/);

const CLANG_SWITCHES: Readonly<Record<string, string>> = {
  ...Object.fromEntries(NEGATABLE.map((name) => [`-f${name}`, `-fno-${name}`])),
  'loop-vectorize': '-fno-vectorize',
  'slp-vectorizer': '-fno-slp-vectorize',
};

/** clang-cl accepts a flag of the clang driver only with this prefix. */
export const forClangCl = (flag: string): string => `/clang:${flag}`;

export const llvmOption = (option: string): string[] => ['-mllvm', option];

/** `spell` translates a flag of the clang driver into this driver's dialect. */
export function waysWithout(name: string, spell: (flag: string) => string): string[] {
  const own = Object.hasOwn(CLANG_SWITCHES, name) ? CLANG_SWITCHES[name] : undefined;
  if (own !== undefined) return [spell(own)];
  if (name.startsWith('-') || NOT_AN_OPTIMIZATION.test(name)) return [];
  const { ungated, ownSwitch } = passNamed(name) ?? {};
  return [ungated ? [] : `-opt-disable=${name}`, ownSwitch ?? []].flat().map((option) => `-mllvm ${option}`);
}

const LOOP_PROGRAM = {
  file: 'sample.c',
  text: 'int sum(int *p, int n) { int s = 0; while (n--) s += p[n]; return s; }\n',
};

export const clangOptimizer = llvmOptimizer({
  parse: parseGnu,
  llvmOption,
  switches: CLANG_SWITCHES,
  loopProgram: { ...LOOP_PROGRAM, args: ['-O3', '-c', LOOP_PROGRAM.file] },
  timerFlags: ['-ftime-report'],
  noOptimization: '-O0',
  lowerLevels: (args) => levelsBelow(withFlag(parseGnu(args), /^-O/).at(-1)?.flag?.slice(2)),
});

export const clangClOptimizer = llvmOptimizer({
  parse: parseCl,
  llvmOption,
  switches: Object.fromEntries(
    Object.entries(CLANG_SWITCHES).map(([name, flag]) => [name, forClangCl(flag)]),
  ),
  loopProgram: { ...LOOP_PROGRAM, args: ['/O2', '/c', LOOP_PROGRAM.file] },
  timerFlags: [forClangCl('-ftime-report')],
  noOptimization: forClangCl('-O0'),
  lowerLevels: () => [forClangCl('-O1')],
  explainUnknown: (name) =>
    /^[-/](O|G[Fy])/.test(name)
      ? `cannot take ${name} out of a level: it has no parts to its levels, and reads MSVC's list of the rest as full optimization`
      : undefined,
});
