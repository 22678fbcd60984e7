// Turns a recording by `perf record` into a sampled profile. llvm-profgen maps the addresses to lines, also for GCC's
// code: the create_gcov of Debian 12 cannot read DWARF 5, and then writes an empty profile without an error.
import fs from 'node:fs';
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { Failure, note, warning, type Detail } from '../../base/diagnostic.js';
import { listSome, percent } from '../../base/wording.js';
import { elfHeader, elfSection, elfSections, elfSegments, elfSymbols, PT_LOAD } from '../../binary/elf.js';
import { readExtent, textAt, wholeFile } from '../../binary/extents.js';
import { findProgram, listFolder, realPath, searchFolders, statOf, walk } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { linesOf } from '../../system/lines.js';
import { installedVersions } from '../../toolchains/installed.js';
import { bolt } from '../bolt/format.js';
import { profileFromBranches, recordedName } from '../bolt/recorded.js';
import type { Opening } from '../format.js';
import { linesFrom } from '../tool-output.js';
import { mergeSampled, type FunctionSamples } from './counts.js';
import { parseSampleText } from './llvm-text.js';
import { OUTSIDE, pairsIn, readPerfScript, type OffsetPairs, type SampledFile } from './perf-script.js';
import { findRecordedBinary, type RecordedBinary } from './recorded-binary.js';

export const isPerfData = (head: Buffer): boolean => head.toString('latin1', 0, 8) === 'PERFILE2';

/** A file with less of the recording than this is not mentioned. */
const NOTABLE_SHARE = 0.05;

const STT_FUNC = 2;

const cannotRead = (file: string) => (message: string, detail: Detail) =>
  new Failure(
    'bad-profile',
    `${file} cannot be read: ${message}`,
    'Check that the recording is complete, and that the disk is not full.',
    detail,
  );

const PROVIDE_BINARY =
  'Put the binary that was recorded, with its debug info, in the folder of the recording. `profiling_debug_info = true` gives each delivery its line tables.';

function requireTool(tool: string, env: Environment, debianPackage: string): string {
  const found = findProgram(installedVersions(tool, env)[0] ?? tool, searchFolders(env.PATH));
  if (found) return found;
  const fix = `Install it: on Debian, the package ${debianPackage}.`;
  throw new Failure('tool-missing', `Reading the recording needs ${tool}, which is not installed.`, fix);
}

async function readPerfData(file: string, scratch: string, opening: Opening): Promise<SampledFile[]> {
  const perf = requireTool('perf', opening.env, 'linux-perf');
  // Without --force, perf refuses a file that belongs to another user.
  const ask = (...words: string[]) =>
    linesFrom([perf, ...words, '--force', '-i', file], scratch, opening, cannotRead(file));
  const listed = [...(await ask('buildid-list'))].map((line) => /^([\da-f]+) +(.*)$/.exec(line) ?? []);
  const ids = new Map(listed.map(([, id, name]) => [name, id]));
  const text = await ask('script', '--show-mmap-events', '--hide-call-graph', '-F', 'pid,ip,brstack');
  return readPerfScript(text).map((each) => ({ ...each, buildId: each.buildId ?? ids.get(each.path) }));
}

/** The pairs as addresses in `file`, in hexadecimal. A branch from another file starts at 0. */
function addressesOf(pairs: OffsetPairs, file: string): [from: string, to: string, count: number][] {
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
  const [header, sections] = [elfHeader(wholeFile(debugInfo)), elfSections(wholeFile(debugInfo))];
  const contentOf = (wanted: string) => {
    const section = sections.find(({ name }) => name === wanted);
    return section ? readExtent(section) : Buffer.alloc(0);
  };
  const symbols: string[] = [];
  // Without this symbol, it would decode GCC's discriminators as LLVM's.
  const data = sections.find(({ isLoaded, isCode }) => isLoaded && !isCode);
  if (data && !/clang|rustc/.test(contentOf('.comment').toString()))
    symbols.push(`__llvm_fs_discriminator__=${data.name}:0`);
  if (!header || elfSection(wholeFile(code), '.symtab')) return symbols;
  // It finds functions by their symbols, which it does not take from a separate debug file.
  const names = contentOf('.strtab');
  for (const { type, nameAt, value } of elfSymbols(contentOf('.symtab'), header)) {
    const home = sections.find(
      ({ isCode, address, span }) => isCode && address <= value && value < address + span,
    );
    if (type === STT_FUNC && home)
      symbols.push(`${textAt(names, nameAt)}=${home.name}:${value - home.address},function`);
  }
  return symbols;
}

async function countLines(sampled: SampledFile, binary: RecordedBinary, scratch: string, opening: Opening) {
  const profgen = requireTool('llvm-profgen', opening.env, 'llvm-22');
  const run = (...argv: string[]) => linesFrom(argv, scratch, opening, cannotRead(binary.code));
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

/** `refined` has BOLT's counts, if the recipe has BOLT. */
export async function convertRecording(
  file: string,
  head: Buffer,
  scratch: string,
  opening: Opening,
): Promise<{ functions: FunctionSamples[]; refined: Record<string, unknown> }> {
  const { report, env, recipe, delivery } = opening;
  const files = isPerfData(head) ? await readPerfData(file, scratch, opening) : readPerfScript(linesOf(file));
  if (files.length === 0) {
    const fix = 'Give perf.data itself, or the text of `perf script --show-mmap-events -F pid,ip,brstack`.';
    throw new Failure('bad-profile', `${file} has no sample in any file that it shows being mapped.`, fix);
  }
  const folder = path.dirname(file);
  const nearby = [
    ...listFolder(folder).map((name) => path.join(folder, name)),
    ...(statOf(delivery) ? walk(delivery) : []),
  ];
  const shareOf = (some: SampledFile[]) => sum(some, ({ hits }) => hits) / sum(files, ({ hits }) => hits);
  const found = new Map<SampledFile, RecordedBinary>();
  const missing: string[] = [];
  for (const sampled of files) {
    const binary = findRecordedBinary(sampled, nearby, env);
    if (typeof binary !== 'string') found.set(sampled, binary);
    else if (shareOf([sampled]) >= NOTABLE_SHARE || sampled === files[0])
      missing.push(`${sampled.path} (${percent(shareOf([sampled]))}) ${binary}`);
  }
  if (found.size === 0)
    throw new Failure(
      'recorded-binary-missing',
      `${file} cannot be used: ${missing.join('; ')}.`,
      PROVIDE_BINARY,
    );
  if (missing.length > 0) {
    const severity = shareOf([...found.keys()]) < 0.5 ? warning : note;
    const fix =
      'If this project builds such a file, put it and its debug info in the folder of the recording.';
    report(severity('samples-left-out', `Part of the recording is left out: ${listSome(missing)}.`, fix));
  }
  if (files.every(({ branches }) => branches.size === 0)) {
    const message = `${file} has no branch records. Such profiles made programs slower than the plain build on new input in every trial, so rely on the measurement.`;
    const asText = isPerfData(head) ? '' : ' `perf script` prints them with `-F pid,ip,brstack`.';
    const fix = `Record with \`perf record -b\`, on a processor that supports it.${asText}`;
    report(warning('no-branch-records', message, fix));
  }

  const parts = [];
  const forBolt: Record<string, string> = {};
  for (const [sampled, binary] of found) {
    parts.push({ item: await countLines(sampled, binary, scratch, opening), factor: 1 });
    if (!recipe.bolt || sampled.branches.size === 0) continue;
    const [ranges = [], branches = []] = [sampled.ranges, sampled.branches].map((pairs) =>
      addressesOf(pairs, binary.code),
    );
    forBolt[recordedName(sampled.path)] = await profileFromBranches(
      binary.code,
      { ranges, branches },
      scratch,
      opening,
    );
  }
  return {
    functions: mergeSampled(parts),
    refined: Object.keys(forBolt).length > 0 ? { [bolt.name]: forBolt } : {},
  };
}
