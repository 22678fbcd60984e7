// The CMake lines that take one optimization out of whatever level a file has when it is built.
import type { Conditions } from '../../config/override.js';
import { CLANG_SWITCHES, forClangCl } from '../../toolchains/clang/optimizer.js';
import { gccSwitch } from '../../toolchains/gcc/optimizer.js';
import { NOT_AN_OPTIMIZATION, passNamed } from '../../toolchains/llvm/passes.js';
import { LEVELS, OPPOSITES, SETTINGS } from '../../toolchains/msvc/levels.js';
import { quoted } from './syntax.js';

export type CmakeCompiler = Exclude<NonNullable<Conditions['compiler']>[number], 'rustc' | 'ldc'>;
export const CMAKE_COMPILERS: readonly CmakeCompiler[] = ['gcc', 'clang', 'clang-cl', 'msvc'];

const IS_OPTIMIZED = '"O[12xd]" "O[12x]"';

export function subtractionLines(name: string, compiler: CmakeCompiler, prefix: string): string[] {
  if (compiler === 'msvc')
    return msvcLines(name.replace(/^[-/]/, ''), prefix) ?? [`${prefix}_without(${quoted(name)})`];
  const ways = /^[\w-]+$/.test(name) ? waysWithout(name, compiler) : [];
  return [`${prefix}_without(${[name, ...ways].map(quoted).join(' ')})`];
}

/** In order of preference. Which of them a compiler takes is found when the project is configured. */
function waysWithout(name: string, compiler: CmakeCompiler): string[] {
  if (compiler === 'gcc') return [gccSwitch(name) ?? []].flat();
  const own = Object.hasOwn(CLANG_SWITCHES, name) ? CLANG_SWITCHES[name] : undefined;
  if (own !== undefined) return [compiler === 'clang-cl' ? forClangCl(own) : own];
  if (name.startsWith('-') || NOT_AN_OPTIMIZATION.test(name)) return [];
  const { ungated, ownSwitch } = passNamed(name) ?? {};
  return [ungated ? [] : `-opt-disable=${name}`, ownSwitch ?? []].flat().map((option) => `-mllvm ${option}`);
}

function msvcLines(name: string, prefix: string): string[] | undefined {
  const append = (conditions: string[], flag: string) =>
    `string(APPEND options ";$<$<AND:${conditions.map((each) => `\${${each}}`).join(',')}>:/${flag}>")`;
  const last = (variable: string, among: readonly string[], wanted: readonly string[]) =>
    `${prefix}_last(${variable} "${among.join('|')}" "${wanted.join('|')}")`;
  const optimized = `${prefix}_last(optimized ${IS_OPTIMIZED})`;

  if (name === 'Og') {
    const perLevel = Object.entries(LEVELS).flatMap(([level, parts]) => {
      if (parts.length === 0) return [];
      const kept = SETTINGS.slice(1).flatMap((choices) => {
        const implied = choices.find((choice) => parts.includes(choice));
        const among = implied ? [...choices, level] : choices;
        return choices.flatMap((choice) => [
          last('chosen', among, choice === implied ? [choice, level] : [choice]),
          append(['level', 'chosen'], choice),
        ]);
      });
      return [last('level', Object.keys(LEVELS), [level]), ...kept];
    });
    return [optimized, append(['optimized'], 'Od'), ...perLevel];
  }
  const opposite = Object.hasOwn(OPPOSITES, name) ? OPPOSITES[name] : undefined;
  if (opposite === undefined) return undefined;
  if (!name.startsWith('Ob')) return [optimized, append(['optimized'], opposite)];
  // It must not raise inlining that is lower already.
  const higher = ['Ob1', 'Ob2', 'Ob3'].filter((each) => each > opposite);
  const wanted = higher.includes('Ob2') ? [...higher, 'O[12x]'] : higher;
  return [
    optimized,
    last('chosen', ['Ob[0-3]', 'O[12x]'], wanted),
    append(['optimized', 'chosen'], opposite),
  ];
}
