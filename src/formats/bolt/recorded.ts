// BOLT's profile from the branch records of an earlier release. It is in YAML, which unlike .fdata has a hash of each
// basic block, so that BOLT can carry the counts over to code that has changed since.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import type { Tooling } from '../format.js';
import { linesFrom } from '../tool-output.js';
import { requireBolt } from './tools.js';

type AddressPairs = readonly [from: string, to: string, count: number][];

export const isRecordedProfile = (text: string): boolean => text.startsWith('---');

/** A recording knows only the file's name, and Cargo links `my-app` as `deps/my_app-HASH`. */
export const recordedName = (file: string): string =>
  path
    .basename(file)
    .replace(/-[\da-f]{16}$/, '')
    .replaceAll('-', '_');

export async function profileFromBranches(
  binary: string,
  { ranges, branches }: Record<'ranges' | 'branches', AddressPairs>,
  scratch: string,
  place: Tooling,
): Promise<string> {
  const [input, output] = [path.join(scratch, 'branches'), path.join(scratch, 'profile.yaml')];
  const rows = [
    ...ranges.map((row) => `F ${row.join(' ')}\n`),
    ...branches.map((row) => `B ${row.join(' ')} 0\n`),
  ];
  fs.writeFileSync(input, rows.join(''));
  const { bolt } = requireBolt(place.env);
  await linesFrom(
    [bolt, binary, '-aggregate-only', '-pa', '-p', input, '-o', 'profile.fdata', '-w', output],
    scratch,
    place,
    (message, detail) =>
      new Failure(
        'bolt-failed',
        message,
        'BOLT needs the recorded binary with its symbols. Put that beside the recording, or remove `bolt` from the recipe.',
        detail,
      ),
  );
  // The file's name is a path on this machine.
  return fs.readFileSync(output, 'utf8').replace(/(?<=^ +binary-name: +).*/m, "''");
}

/** From BOLT's output: the share of the counts that are in changed functions, and in no basic block that it recognized. */
export function unrecognizedShare(said: string): number {
  const share = (pattern: RegExp) => Number(pattern.exec(said)?.[1] ?? 0) / 100;
  if (/ 0 out of \d+ functions in the binary/.test(said)) return 1;
  const recognized = share(/an exact match .* responsible for ([\d.]+)% samples/);
  return share(/samples in the binary \(([\d.]+)%\) belong to functions with invalid/) * (1 - recognized);
}
