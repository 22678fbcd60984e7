// Expands MSVC's optimization levels into their flags, following Microsoft's reference for /O1, /O2 and /Ox.
import type { Argument } from '../arguments/arguments.js';

/** Each level is short for these flags. */
export const LEVELS: Readonly<Record<string, readonly string[]>> = {
  O1: ['Og', 'Os', 'Oy', 'Ob2', 'GF', 'Gy'],
  O2: ['Og', 'Oi', 'Ot', 'Oy', 'Ob2', 'GF', 'Gy'],
  Ox: ['Og', 'Oi', 'Ot', 'Oy', 'Ob2'],
  Od: [],
};

/** The settings that make up a level, each with its alternative flags. The last flag given wins. */
export const SETTINGS: readonly (readonly string[])[] = [
  ['Og', 'Og-'],
  ['Oi', 'Oi-'],
  ['Ot', 'Os'],
  ['Oy', 'Oy-'],
  ['Ob0', 'Ob1', 'Ob2', 'Ob3'],
  ['GF', 'GF-'],
  ['Gy', 'Gy-'],
];

/** The flag that disables each optimization. /Og has no supported negation, so the level is rewritten instead. */
export const OPPOSITES: Readonly<Record<string, string>> = {
  Oi: 'Oi-',
  Oy: 'Oy-',
  Ob: 'Ob0',
  Ob1: 'Ob0',
  Ob2: 'Ob1',
  Ob3: 'Ob2',
  GF: 'GF-',
  Gy: 'Gy-',
};

/** The optimization flags in one argument: /Oxs is /Ox /Os. Empty if the argument has anything else. */
export function partsOf({ flag = '' }: Argument): string[] {
  const [, letter = '', rest = ''] =
    /^-(O(?=(?:[12xdst]|[giy]-?|b[0-3])+$)|G(?=(?:[Fy]-?)+$))(.*)/.exec(flag) ?? [];
  return (rest.match(/b\d|.-?/g) ?? []).map((part) => letter + part);
}

/** The choice in effect for each setting that has one, in the order of SETTINGS. */
export function effectiveFlags(parsed: readonly Argument[]): string[] {
  const parts = parsed.flatMap(partsOf);
  // Levels are mutually exclusive, so only the last one has any effect.
  const last = parts.findLastIndex((part) => part in LEVELS);
  const expanded = parts.flatMap((part, index) => {
    if (!(part in LEVELS)) return part;
    return index !== last ? [] : part === 'Od' ? 'Og-' : (LEVELS[part] ?? []);
  });
  return SETTINGS.flatMap((choices) => expanded.findLast((part) => choices.includes(part)) ?? []);
}

export const optimizesGlobally = (parsed: readonly Argument[]): boolean =>
  effectiveFlags(parsed).includes('Og');

/** The flags that replace every argument for which `partsOf` is not empty. */
export const levelWithoutOg = (parsed: readonly Argument[]): string[] =>
  ['Od', ...effectiveFlags(parsed).filter((part) => !part.startsWith('Og'))].map((part) => `/${part}`);

/** Whether a command has this optimization on. /Ob2 includes /Ob1. */
export function hasOptimization(parsed: readonly Argument[], name: string): boolean {
  const flags = effectiveFlags(parsed);
  const least = name === 'Ob' ? 'Ob1' : name;
  return name.startsWith('Ob')
    ? flags.some((flag) => flag.startsWith('Ob') && flag >= least)
    : flags.includes(name);
}
