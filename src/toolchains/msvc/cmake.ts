// CMake code that disables one optimization, whatever level a file has at build time.
import { LEVELS, OPPOSITES, SETTINGS } from './levels.js';

const IS_OPTIMIZED = '"O[12xd]" "O[12x]"';

export function linesWithout(flag: string, prefix: string): string[] | undefined {
  const name = flag.replace(/^[-/]/, '');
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
  // Do not raise an inlining level that is already lower.
  const higher = ['Ob1', 'Ob2', 'Ob3'].filter((each) => each > opposite);
  const wanted = higher.includes('Ob2') ? [...higher, 'O[12x]'] : higher;
  return [
    optimized,
    last('chosen', ['Ob[0-3]', 'O[12x]'], wanted),
    append(['optimized', 'chosen'], opposite),
  ];
}
