// Maps a recording's addresses to lines with llvm-profgen. That also serves for GCC's code: the create_gcov of Debian 12
// cannot read DWARF 5, and then writes an empty profile without an error.
import fs from 'node:fs';
import path from 'node:path';
import { elfHeader, elfSection, elfSegments, PT_LOAD } from '../../binary/elf.js';
import { readExtent, wholeFile } from '../../binary/extents.js';
import { readImage } from '../../binary/images.js';
import { realPath } from '../../system/files.js';
import { linesOf } from '../../system/lines.js';
import { symbolsOf } from '../footprint/symbols.js';
import type { Tooling } from '../format.js';
import type { FunctionSamples } from './counts.js';
import { parseSampleText } from './llvm-text.js';
import { OUTSIDE, pairsIn, type OffsetPairs, type SampledFile } from './perf-script.js';
import type { RecordedBinary } from './recorded-binary.js';
import { readWith, requireTool } from './tools.js';

/** The pairs as addresses in `file`, in hexadecimal. A branch from another file starts at 0. */
export function addressesOf(pairs: OffsetPairs, file: string): [from: string, to: string, count: number][] {
  const header = elfHeader(wholeFile(file));
  const segments = header ? elfSegments(wholeFile(file), header).filter(({ type }) => type === PT_LOAD) : [];
  const addressOf = (at: number) => {
    const segment = segments.find(({ offset, size }) => offset <= at && at < offset + size);
    return (segment && at !== OUTSIDE ? at - segment.offset + segment.address : 0).toString(16);
  };
  return pairsIn(pairs).map(([from, to, count]) => [addressOf(from), addressOf(to), count]);
}

/** What llvm-profgen needs in the symbol table of the file with the code, as `name=section:offset`. */
function symbolsToAdd({ code, debugInfo }: RecordedBinary): string[] {
  const image = readImage(debugInfo);
  if (!image) return [];
  const { sections } = image;
  const symbols: string[] = [];
  // Without this symbol, it would decode GCC's discriminators as LLVM's.
  const data = sections.find(({ isLoaded, isCode }) => isLoaded && !isCode);
  const isFromLlvm = sections.some(
    (each) => each.name === '.comment' && /clang|rustc/.test(readExtent(each).toString()),
  );
  if (data && !isFromLlvm) symbols.push(`__llvm_fs_discriminator__=${data.name}:0`);
  if (elfSection(wholeFile(code), '.symtab')) return symbols;
  // It finds functions by their symbols, which it does not take from a separate debug file.
  for (const { name, address, isFunction } of symbolsOf(image) ?? []) {
    const home = sections.find(
      (each) => each.isCode && each.address <= address && address < each.address + each.span,
    );
    if (isFunction && home) symbols.push(`${name}=${home.name}:${address - home.address},function`);
  }
  return symbols;
}

export async function countLines(
  sampled: SampledFile,
  binary: RecordedBinary,
  scratch: string,
  tooling: Tooling,
): Promise<FunctionSamples[]> {
  const profgen = requireTool('llvm-profgen', tooling.env, 'llvm-22');
  const run = (...argv: string[]) => readWith(argv, binary.code, scratch, tooling);
  let { code } = binary;
  const symbols = symbolsToAdd(binary);
  if (symbols.length > 0) {
    const list = path.join(scratch, 'symbols');
    fs.writeFileSync(list, symbols.map((symbol) => `--add-symbol=${symbol}\n`).join(''));
    code = path.join(scratch, 'binary');
    await run(path.join(path.dirname(realPath(profgen)), 'llvm-objcopy'), `@${list}`, binary.code, code);
  }
  const table = (pairs: OffsetPairs, separator: string) => {
    const rows = addressesOf(pairs, code).map(([from, to, count]) => `${from}${separator}${to}:${count}\n`);
    return `${rows.length}\n${rows.join('')}`;
  };
  const [input, output] = [path.join(scratch, 'addresses'), path.join(scratch, 'lines')];
  fs.writeFileSync(input, table(sampled.ranges, '-') + table(sampled.branches, '->'));
  await run(
    ...[profgen, `--binary=${code}`, `--unsymbolized-profile=${input}`, '--use-offset=0'],
    ...(binary.debugInfo === binary.code ? [] : [`--debug-binary=${binary.debugInfo}`]),
    ...['--format=text', `--output=${output}`],
  );
  return parseSampleText(linesOf(output));
}
