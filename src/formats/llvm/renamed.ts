// Even with its trained seed, a Rust function can be renamed by an edit elsewhere. A new `impl` renumbers the later
// ones, whose numbers are in their symbols, and a local function's profile name includes its codegen unit.
import { groupBy, unique } from '../../base/collections.js';
import type { Environment } from '../../system/host.js';
import { demangle } from '../../toolchains/demangle.js';
import { splitStaticName } from './counts.js';

/**
 * Pairs trained names that have disappeared with names that the training lacks: by symbol, then by demangled path.
 * Ambiguous cases, such as the instances of a generic function, are left unpaired. LLVM still checks each function's
 * control-flow hash.
 */
export async function pairRenamed(
  gone: readonly string[],
  unknown: readonly string[],
  env: Environment,
): Promise<Map<string, string>> {
  const symbolOf = (name: string) => splitStaticName(name).symbol;
  const symbols = unique([...gone, ...unknown].map(symbolOf));
  const paths = new Map((await demangle(symbols, env)).map((path, at) => [symbols[at], path]));
  const pairs = new Map<string, string>();
  for (const keyOf of [symbolOf, (name: string) => paths.get(symbolOf(name))]) {
    const taken = new Set(pairs.values());
    const unpairedOld = gone.filter((name) => !pairs.has(name));
    const unpairedNew = unknown.filter((name) => !taken.has(name));
    const successors = groupBy(unpairedNew, keyOf);
    for (const [key, [was, ...others]] of groupBy(unpairedOld, keyOf)) {
      const [successor, ...alternatives] = successors.get(key) ?? [];
      if (successor !== undefined && others.length + alternatives.length === 0) pairs.set(was, successor);
    }
  }
  return pairs;
}
