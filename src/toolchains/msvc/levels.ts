// The arithmetic of MSVC's optimization levels, from Microsoft's reference for /O1, /O2 and /Ox.
import type { Argument } from '../arguments/arguments.js';

/** Each level is short for these flags. */
export const LEVELS: Readonly<Record<string, readonly string[]>> = {
  O1: ['Og', 'Os', 'Oy', 'Ob2', 'GF', 'Gy'],
  O2: ['Og', 'Oi', 'Ot', 'Oy', 'Ob2', 'GF', 'Gy'],
  Ox: ['Og', 'Oi', 'Ot', 'Oy', 'Ob2'],
  Od: [],
};

/** The settings that a level is made of. Each has the flags that choose it, and the last of them wins. */
export const SETTINGS: readonly (readonly string[])[] = [
  ['Og', 'Og-'],
  ['Oi', 'Oi-'],
  ['Ot', 'Os'],
  ['Oy', 'Oy-'],
  ['Ob0', 'Ob1', 'Ob2', 'Ob3'],
  ['GF', 'GF-'],
  ['Gy', 'Gy-'],
];

/** By optimization, the flag that turns it off. /Og has none that lasts, and takes a rewrite of the level. */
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

/** The flags of the level that one argument holds: /Oxs is /Ox /Os. None if it holds anything else. */
export function partsOf({ flag = '' }: Argument): string[] {
  const [, letter = '', rest = ''] =
    /^-(O(?=(?:[12xdst]|[giy]-?|b[0-3])+$)|G(?=(?:[Fy]-?)+$))(.*)/.exec(flag) ?? [];
  return (rest.match(/b\d|.-?/g) ?? []).map((part) => letter + part);
}

/** The choice in effect for each setting that has one, in the order of SETTINGS. */
export function effectiveFlags(parsed: readonly Argument[]): string[] {
  const parts = parsed.flatMap(partsOf);
  // The levels exclude each other, so one that a later one replaces leaves nothing behind.
  const last = parts.findLastIndex((part) => part in LEVELS);
  const expanded = parts.flatMap((part, index) => {
    if (!(part in LEVELS)) return part;
    return index !== last ? [] : part === 'Od' ? 'Og-' : (LEVELS[part] ?? []);
  });
  return SETTINGS.flatMap((choices) => expanded.findLast((part) => choices.includes(part)) ?? []);
}

export const optimizesGlobally = (parsed: readonly Argument[]): boolean =>
  effectiveFlags(parsed).includes('Og');

/** Takes the place of every argument that has `partsOf`. */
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
