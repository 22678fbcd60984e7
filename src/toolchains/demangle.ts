import { findProgram, searchFolders } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { runAndCapture } from '../system/processes.js';
import { installedVersions } from './installed.js';

const BATCH = 500;

/** Demangles C++, Rust (both schemes) and D symbols. A symbol that no installed tool recognizes is unchanged. */
export async function demangle(symbols: readonly string[], env: Environment): Promise<string[]> {
  const folders = searchFolders(env.PATH);
  const gnu = findProgram('c++filt', folders);
  const tool = gnu ?? findProgram(installedVersions('llvm-cxxfilt', env)[0] ?? 'llvm-cxxfilt', folders);
  const readable = new Map<string, string>();
  const translate = async (pattern: RegExp, options: string[]) => {
    const mangled = symbols.filter((symbol) => pattern.test(symbol));
    for (let start = 0; tool && start < mangled.length; start += BATCH) {
      const batch = mangled.slice(start, start + BATCH);
      const lines = (await runAndCapture([tool, ...options, ...batch], { env })).stdout.split(/\r?\n/);
      batch.forEach((symbol, index) => readable.set(symbol, lines[index] || symbol));
    }
  };
  await Promise.all([translate(/^_[ZR]/, []), translate(/^_D/, gnu ? ['--format=dlang'] : [])]);
  // Strip Rust's hashes, which do not help a reader.
  return symbols.map(
    (symbol) => readable.get(symbol)?.replace(/::h[0-9a-f]{16}$|\[[0-9a-f]{8,16}\]/g, '') ?? symbol,
  );
}
