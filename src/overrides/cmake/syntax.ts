// Writes text, globs and version ranges in CMake's language.
import Range from 'semver/classes/range.js';

/** One quoted argument, in which nothing is expanded. */
export const quoted = (text: string): string => `"${text.replace(/[\\"$]/g, '\\$&')}"`;

/** Escapes an item of COMPILE_OPTIONS, which CMake evaluates and then splits. Undefined if no escaping survives both. */
export function optionText(word: string): string | undefined {
  const hidesSeparator = word.endsWith('\\') || word.split('[').length !== word.split(']').length;
  if (hidesSeparator || /\[.*;|\\;/.test(word)) return undefined;
  return word.replace(/\$<|;/g, (found) => (found === ';' ? '\\$<SEMICOLON>' : '$<1:$><'));
}

/** CMake's regular expressions allow at most nine groups. */
const MOST_GROUPS = 9;
const literal = (text: string) => text.replace(/[.*+?^$()|[\]\\]/g, '\\$&');

/** Converts a glob to a CMake regex. Undefined for syntax with no equivalent, such as `!(a|b)` or `{1..9}`. */
export function globExpression(glob: string): string | undefined {
  let depth = 0;
  let groups = 0;
  let expression = '';
  for (const { 0: token, index } of glob.matchAll(/\\.|(?<=^|\/)\*\*(?:\/|$)|\*+|\[[^\]]+\]|./gsu)) {
    if (/^[(|]$|^\[\[:/.test(token) || (depth > 0 && glob.startsWith('..', index))) return undefined;
    if (token === '{' || token === '**/') groups++;
    if (token === '{') depth++;
    if (token.startsWith('\\')) expression += literal(token.slice(1));
    else if (token === '**/') expression += '(.*/)?';
    else if (token === '**' && index + 2 === glob.length && /(^|\/)\*\*$/.test(glob)) expression += '.*';
    else if (token.startsWith('*')) expression += '[^/]*';
    else if (token === '?') expression += '[^/]';
    else if (token.length > 2 && token.startsWith('[')) expression += token.replace(/^\[\^/, '[^/');
    else if (token === '{') expression += '(';
    else if (depth > 0 && token === ',') expression += '|';
    else if (depth > 0 && token === '}') [expression, depth] = [`${expression})`, depth - 1];
    else expression += literal(token);
  }
  return depth === 0 && groups <= MOST_GROUPS ? `^${expression}$` : undefined;
}

const COMPARISONS: Record<string, string> = {
  '<': 'VERSION_LESS',
  '<=': 'VERSION_LESS_EQUAL',
  '>': 'VERSION_GREATER',
  '>=': 'VERSION_GREATER_EQUAL',
};

export const anyOf = (conditions: readonly string[]): string =>
  conditions.length === 1 ? (conditions[0] ?? '') : `(${conditions.join(' OR ')})`;

export function versionCondition(variable: string, range: string): string {
  const alternatives = new Range(range).set.map((comparators) => {
    const tests = comparators.flatMap(({ operator, value, semver }) => {
      if (value === '') return [];
      // CMake compares versions without a prerelease suffix, and a release is later than its own prereleases.
      const isPreview = semver.prerelease.length > 0;
      const comparison =
        isPreview && operator.startsWith('<') ? '<' : isPreview && operator === '>' ? '>=' : operator;
      return `${variable} ${COMPARISONS[comparison] ?? 'VERSION_EQUAL'} ${semver.major}.${semver.minor}.${semver.patch}`;
    });
    return tests.length === 0 ? 'TRUE' : `(${tests.join(' AND ')})`;
  });
  return anyOf(alternatives);
}
