// Reads from GCC's dumps which lines took their samples.
//
// GCC's debug info has no symbol for a C++ function with internal linkage, such as a static one, a lambda, or a template's
// instance for a lambda. So a profile has its plain name, as in `sort<Item*, main()::<lambda(int, int)> >`. GCC finds the
// samples by that name, but its dumps have the symbol.
import { groupBy } from '../../base/collections.js';
import { positionKey, withInlinedCopies, type FunctionSamples } from './counts.js';
import { linesOfName, type AppliedLines } from './evidence.js';

/** From GCC 16's dump `afdo_offline`: the name that a symbol has in the profile, where the two differ. */
export function namesInOfflineDump(dump: Iterable<string>): Map<string, string> {
  const names = new Map<string, string>();
  for (const line of dump) {
    const [, name, symbol] = /^Adding dwarf->symbol rename (.+) -> (\S+)$/.exec(line) ?? [];
    if (name !== undefined && symbol !== undefined) names.set(symbol, name);
  }
  return names;
}

/** GCC 16 drops the lines that match no statement, and then dumps what is left of each function's profile. */
export function linesInAfdoDump(dump: Iterable<string>, names: ReadonlyMap<string, string>): AppliedLines {
  const applied: AppliedLines = new Map();
  /** The lines of the function in the last heading, and of the inlined function at each level below it. */
  let open: Set<string>[] = [];
  for (const line of dump) {
    const heading = /^(\S+) total:\d+ head:/.exec(line)?.[1];
    const [, indent = '', position, callee] = /^((?: {2})+)([\d.]+): (?:(\S+) total:)?\d/.exec(line) ?? [];
    const owner = open[indent.length / 2 - 1];
    if (heading !== undefined) open = [linesOfName(applied, heading)];
    else if (position === undefined || owner === undefined) open = [];
    else if (callee === undefined) owner.add(position);
    else open = [...open.slice(0, indent.length / 2), linesOfName(applied, callee)];
  }
  for (const [symbol, name] of names)
    for (const position of applied.get(symbol) ?? []) linesOfName(applied, name).add(position);
  return applied;
}

const withoutTemplateArguments = (name: string) => name.replace(/(?<!operator<?) ?<.*/, '');

/** `entry` begins a function in the symbol table, as in `_ZL4stepi/3 (int step(int))`. A lambda is a call operator. */
const plainNameIn = (entry: string) =>
  /^\S*Ul\S*E\d*_cl[EI]\S*\//.test(entry) ? 'operator()' : /(operator\W+?|~?\w+)\(/.exec(entry)?.[1];

/** Older versions say nothing of lines. Their symbol table shows which functions got a count from the profile. */
export function symbolTableReader(
  functions: readonly FunctionSamples[],
): (dump: Iterable<string>) => AppliedLines {
  const byName = groupBy(functions, ({ name }) => withoutTemplateArguments(name));
  return (dump) => {
    const applied: AppliedLines = new Map();
    let entry = '';
    for (const line of dump) {
      if (/^\S/.test(line)) entry = line;
      if (!/^ {2}Function flags: count:[1-9]\d* \(auto FDO/.test(line)) continue;
      const counted = byName.get(entry.replace(/[./].*/, '')) ?? byName.get(plainNameIn(entry) ?? '') ?? [];
      for (const { name, lines } of withInlinedCopies(counted))
        for (const each of lines) linesOfName(applied, name).add(positionKey(each));
    }
    return applied;
  };
}
