import { escapeRegExp } from './wording.js';

export type Redact = (text: string) => string;

/** Values that short are too common in ordinary text to be told from it. */
const SHORTEST_SECRET = 8;

/** These say where things are and which tools run. A message without them would not be understood. */
const NAMES_OF_PLACES_AND_TOOLS =
  /^(_|PWD|OLDPWD|HOME|SHELL|TERM|LANG|LC_\w+|TMPDIR|CC|CXX|DC|XDG_\w+|npm_(command|package_\w+|lifecycle_\w+))$/;

/** Replaces each value of an environment variable in a text with that variable's name. */
export function redactor(...environments: Record<string, string | undefined>[]): Redact {
  const names = new Map<string, string>();
  for (const [name, value] of environments.flatMap((environment) => Object.entries(environment))) {
    if (value && value.length >= SHORTEST_SECRET && !NAMES_OF_PLACES_AND_TOOLS.test(name))
      names.set(value, name);
  }
  if (names.size === 0) return (text) => text;
  const longestFirst = [...names.keys()].sort((a, b) => b.length - a.length);
  const values = new RegExp(longestFirst.map(escapeRegExp).join('|'), 'g');
  return (text) => text.replace(values, (value) => `$${names.get(value) ?? ''}`);
}
