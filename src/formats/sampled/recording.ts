// Turns a recording by `perf record` into a sampled profile, for each recorded binary that can be found.
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { Failure, note, warning } from '../../base/diagnostic.js';
import { listSome, percent } from '../../base/wording.js';
import { listFolder } from '../../system/files.js';
import { linesOf } from '../../system/lines.js';
import { bolt } from '../bolt/format.js';
import { profileFromBranches, recordedName } from '../bolt/recorded.js';
import type { Opening } from '../format.js';
import { mergeSampled, type FunctionSamples } from './counts.js';
import { readPerfScript, type SampledFile } from './perf-script.js';
import { addressesOf, countLines } from './profgen.js';
import { findRecordedBinary, type RecordedBinary } from './recorded-binary.js';
import { readWith, requireTool } from './tools.js';

export const isPerfData = (head: Buffer): boolean => head.toString('latin1', 0, 8) === 'PERFILE2';

/** A file with less of the recording than this is not mentioned. */
const NOTABLE_SHARE = 0.05;

const PROVIDE_BINARY =
  'Put the binary that was recorded, with its debug info, in the folder of the recording. `profiling_debug_info = true` gives each delivery its line tables.';

async function readPerfData(file: string, scratch: string, opening: Opening): Promise<SampledFile[]> {
  const perf = requireTool('perf', opening.env, 'linux-perf');
  // Without --force, perf refuses a file that belongs to another user.
  const ask = (...words: string[]) =>
    readWith([perf, ...words, '--force', '-i', file], file, scratch, opening);
  const listed = [...(await ask('buildid-list'))].map((line) => /^([\da-f]+) +(.*)$/.exec(line) ?? []);
  const ids = new Map(listed.map(([, id, name]) => [name, id]));
  const text = await ask('script', '--show-mmap-events', '--hide-call-graph', '-F', 'pid,ip,brstack');
  return readPerfScript(text).map((each) => ({ ...each, buildId: each.buildId ?? ids.get(each.path) }));
}

/** `refined` has BOLT's counts, if the recipe has BOLT. */
export async function convertRecording(
  file: string,
  head: Buffer,
  scratch: string,
  opening: Opening,
): Promise<{ functions: FunctionSamples[]; refined: Record<string, unknown> }> {
  const { report, recipe } = opening;
  const files = isPerfData(head) ? await readPerfData(file, scratch, opening) : readPerfScript(linesOf(file));
  if (files.length === 0) {
    const fix = 'Give perf.data itself, or the text of `perf script --show-mmap-events -F pid,ip,brstack`.';
    throw new Failure('bad-profile', `${file} has no sample in any file that it shows being mapped.`, fix);
  }
  const folder = path.dirname(file);
  const beside = listFolder(folder).map((name) => path.join(folder, name));
  const delivered = opening.deliveredFiles();
  const shareOf = (some: SampledFile[]) => sum(some, ({ hits }) => hits) / sum(files, ({ hits }) => hits);
  const found = new Map<SampledFile, RecordedBinary>();
  const missing: string[] = [];
  for (const sampled of files) {
    const binary = findRecordedBinary(sampled, { beside, delivered }, opening);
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
