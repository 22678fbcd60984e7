import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { CallFrames } from './call-frames.ts';
import { elfSection } from './elf.ts';
import { readExtent, wholeFile } from './extents.ts';

const run = (program, ...args) => execFileSync(program, args, { encoding: 'utf8', maxBuffer: 1 << 26 });

describe.skipIf(process.arch !== 'x64')('the frames of the C library', () => {
  const library = run('gcc', '-print-file-name=libc.so.6').trim();
  const section = elfSection(wholeFile(library), '.eh_frame');

  test('have the frame addresses that readelf gives', () => {
    const frames = new CallFrames(section);
    const listing = run('readelf', '--debug-dump=frames-interp', '--debug-dump=no-follow-links', library);
    const rows = [...listing.matchAll(/^(?!0{16})([0-9a-f]{16}) r([sb])p\+(\d+)/gm)];
    const wrong = rows.filter(([, address, register, offset]) => {
      const rule = frames.ruleAt(parseInt(address, 16));
      return rule?.base !== (register === 's' ? 'sp' : 'fp') || rule.offset !== Number(offset);
    });
    expect(rows.length).toBeGreaterThan(10_000);
    // readelf also lists a rule that begins at the very end of a function.
    expect(wrong.filter(([, at]) => frames.functionAt(parseInt(at, 16))).map(([row]) => row)).toEqual([]);
    expect(wrong.length).toBeLessThan(rows.length / 1000);
  });

  test('can be read however they are damaged', () => {
    const [file, bytes] = [project().path('frames'), readExtent(section, 0, 600)];
    const start = Math.min(...new CallFrames({ ...section, size: 600 }).functions.map((each) => each.start));
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.nat(599), fc.nat(255)), { maxLength: 8 }), (changes) => {
        const damaged = Buffer.from(bytes);
        for (const [at, value] of changes) damaged[at] = value;
        fs.writeFileSync(file, damaged);
        const frames = new CallFrames({ ...wholeFile(file), address: section.address });
        for (const address of [start, ...frames.functions.map(({ end }) => end - 1)])
          expect([undefined, 'sp', 'fp', 'other']).toContain(frames.ruleAt(address)?.base);
      }),
    );
  });
});
