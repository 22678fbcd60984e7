// With its trained seed, a Rust function can still get another name from an edit elsewhere. A new `impl` renumbers
// those after it, which is part of their symbols, and a local function is known by the codegen unit that it falls in.
import { groupBy, unique } from '../../base/collections.js';
import type { Environment } from '../../system/host.js';
import { demangle } from '../../toolchains/demangle.js';
import { splitStaticName } from './counts.js';

/**
 * Pairs trained names that are gone with names that the training lacks: by symbol, and then by path without any hash.
 * Where that leaves a choice, as among the instances of a generic function, there is no pair. LLVM still holds each
 * function against the checksum of its control flow.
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
    const heirs = groupBy(
      unknown.filter((name) => !taken.has(name)),
      keyOf,
    );
    for (const [key, [was, ...others]] of groupBy(
      gone.filter((name) => !pairs.has(name)),
      keyOf,
    )) {
      const [heir, ...rivals] = heirs.get(key) ?? [];
      if (heir !== undefined && others.length + rivals.length === 0) pairs.set(was, heir);
    }
  }
  return pairs;
}
