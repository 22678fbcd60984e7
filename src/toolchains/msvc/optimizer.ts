import { parseCl } from '../cl/flags.js';
import type { Optimizer, Refusal, Subtraction } from '../optimizer.js';
import { hasOptimization, levelWithoutOg, OPPOSITES, partsOf } from './levels.js';

const MSVC_OPTIMIZATIONS = ['Og', ...Object.keys(OPPOSITES)].map((name) => `/${name}`);

function subtract(spelled: string, args: readonly string[]): Subtraction | Refusal {
  const name = spelled.replace(/^[-/]/, '');
  if (!MSVC_OPTIMIZATIONS.includes(`/${name}`))
    return { problem: `has no optimization ${spelled} in its levels`, known: MSVC_OPTIMIZATIONS };
  const parsed = parseCl(args);
  if (!hasOptimization(parsed, name)) return { add: [], wasOff: true };
  // Remove the old flags, or cl would warn (D9025) that they are overridden.
  return name === 'Og'
    ? { add: levelWithoutOg(parsed), replaces: (argument) => partsOf(argument).length > 0 }
    : { add: [`/${OPPOSITES[name] ?? ''}`] };
}

export const msvcOptimizer: Optimizer = {
  parse: parseCl,
  without: (name, { args }) => Promise.resolve(subtract(name, args)),
  noOptimization: '/Od',
  lowerLevels: () => [],
  remediesFor: () => [],
  otherRemedies: () => Promise.resolve(['/Ob2', '/Oi', '/Og']),
  runsBeforeProfiling: () => false,
};
