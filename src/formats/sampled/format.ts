// Sampled profiles (AutoFDO), for Clang, GCC and rustc. No training makes one: it comes from `--profile`.
import fs from 'node:fs';
import path from 'node:path';
import { Failure, warning } from '../../base/diagnostic.js';
import { readRange } from '../../system/files.js';
import { withTemporaryFolder } from '../../system/host.js';
import { linesOf } from '../../system/lines.js';
import { countsIn, type AppliedFormat, type Opening } from '../format.js';
import { installedMergers } from '../llvm/mergers.js';
import { isAfdo, parseAfdo } from './afdo.js';
import { SampleApplier, whyNoSamples } from './apply.js';
import {
  countsByName,
  hottestLines,
  mergeSampled,
  sampledSchema,
  totalOfLines,
  type FunctionSamples,
} from './counts.js';
import { HEADING, parseSampleText } from './llvm-text.js';
import { isPerfScript } from './perf-script.js';
import { readerFor } from './readers.js';
import { convertRecording, isPerfData } from './recording.js';
import { missingTool, readWith } from './tools.js';

/** A count of 50 is uncertain by 14%. The lines that hold this share of all samples should each have that many. */
const [HOT_SHARE, FEWEST_SAMPLES] = [0.9, 50];

/** "SPROF42" as LEB128, after the byte that tells LLVM's binary forms apart. */
const LLVM_MAGIC = Buffer.from('e4d0b1f4c994a853', 'hex');

const headOf = (file: string) => readRange(file, 0, 1 << 16);

function kindOf(head: Buffer) {
  if (isPerfData(head)) return 'recording';
  if (isAfdo(head)) return 'afdo';
  if (head.subarray(1, 9).equals(LLVM_MAGIC)) return 'binary';
  const text = new TextDecoder().decode(head);
  if (HEADING.test(/^[^#\s].*/m.exec(text)?.[0] ?? '')) return 'text';
  return isPerfScript(text) ? 'recording' : undefined;
}

export const sampled: AppliedFormat<FunctionSamples[]> = {
  name: 'sampled',
  schema: sampledSchema,
  empty: [],
  merge: mergeSampled,
  total: totalOfLines,
  functions: (functions) =>
    [...countsByName(functions)].map(([name, lines]) => ({
      name,
      symbol: name,
      checksum: '',
      counts: [...lines.values()],
    })),
  refuses: whyNoSamples,
  apply: ({ profile, folder }) => new SampleApplier(countsIn(profile, sampled), folder),
  export({ profile }, toolchain) {
    const reader = readerFor(toolchain, countsIn(profile, sampled));
    return Promise.resolve({
      files: new Map([[reader.fileName, reader.print()]]),
      flags: (folder) => [
        ...(toolchain.family.samples?.use(path.join(folder, reader.fileName), toolchain) ?? []),
        ...reader.speedFlags,
      ],
    });
  },
  recognizes: (file) => kindOf(headOf(file)) !== undefined,

  async open(file, _tree, opening) {
    const { functions, refined } = await withTemporaryFolder('samples', (scratch) =>
      read(file, scratch, opening),
    );
    const { least } = hottestLines(functions)(HOT_SHARE);
    if (least > 0 && least < FEWEST_SAMPLES) {
      const message = `${file} is thin: some of the lines that hold ${100 * HOT_SHARE}% of its samples have only ${least}, too few to tell how often a branch is taken.`;
      const fix = `Record about ${Math.ceil(FEWEST_SAMPLES / least)} times as many samples, or add up several recordings with \`pgokit merge\`.`;
      opening.report(warning('thin-samples', message, fix));
    }
    const counts = { [sampled.name]: mergeSampled([{ item: functions, factor: 1 }]), ...refined };
    return { settings: { valueProfiling: true, atomic: false }, counts };
  },
};

async function read(file: string, scratch: string, opening: Opening): ReturnType<typeof convertRecording> {
  const head = headOf(file);
  const kind = kindOf(head);
  if (kind === 'recording') return convertRecording(file, head, scratch, opening);
  const text = kind === 'binary' ? await asText(file, scratch, opening) : linesOf(file);
  try {
    return {
      functions: kind === 'afdo' ? parseAfdo(fs.readFileSync(file)) : parseSampleText(text),
      refined: {},
    };
  } catch (cause) {
    const message = `${file} cannot be read as a sampled profile: ${(cause as Error).message}.`;
    throw new Failure('bad-profile', message, 'Convert the recording again, or give perf.data itself.');
  }
}

async function asText(file: string, scratch: string, opening: Opening): Promise<Iterable<string>> {
  const [merger] = await installedMergers(opening.env);
  if (!merger) throw missingTool('llvm-profdata', 'llvm-22');
  return readWith([merger, 'merge', '--sample', '--text', file], file, scratch, opening);
}
