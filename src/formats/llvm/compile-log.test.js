import { expect, test } from 'vitest';
import { readCompileLog } from './compile-log.ts';

const OWN = ['warning: unused variable `n`', ' --> a.rs:1:5', ''];
const LISTING = [
  'pgo-view-raw-counts: work',
  'Dump Function work Hash: 146835646621254984\t',
  '  Number of Basic Blocks: 2',
  '  BB: FakeNode  Index=0',
  '  Number of Edges: 1 (*: Instrument, C: CriticalEdge, -: Removed)',
  '  Edge 0: 0-->1    W=2  Count=1',
  'warning: a.c: function control flow change detected (hash mismatch) other Hash = 7 [-Wbackend-plugin]',
];

test.each([
  ['\n', false],
  ['\r\n', false],
  ['\r\n', true],
])("with lines that end in %j and threads %s, only the compiler's own output is left", (end, threaded) => {
  const text = (...lines) => lines.map((line) => line + end).join('');
  expect(readCompileLog(text(...LISTING, '', ...OWN, '2 warnings generated.'), threaded)).toMatchObject({
    used: [{ name: 'work', hash: '146835646621254984' }],
    mismatched: ['other'],
    rest: text(...OWN, ...(threaded ? [] : ['1 warning generated.'])),
  });
});
