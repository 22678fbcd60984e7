import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readCompileLog } from './compile-log.ts';
import { nameCutter } from './garbled-names.ts';

const legacy = (n) => `_ZN3app2m${n}3f3217h${String(n * 7919).padStart(16, 'c')}E`;
const v0 = (n) => `_RNvNtCs4fqI2P2rA04_3app6module5work${n}`;
const local = (symbol) => `app.92a842c621288330-cgu.00;${symbol}`;
const NAMES = [1, 2, 3, 4].flatMap((n) => [local(legacy(n)), legacy(n + 4), local(v0(n)), v0(n + 4)]);

const found = (listing, names) =>
  new Set(
    readCompileLog(`pgo-view-raw-counts: ${listing}\n`, true)
      .words.flatMap(nameCutter(names))
      .filter((piece) => names.includes(piece)),
  );

test("a local function's name is found behind another thread's bare symbol", () => {
  const listing = `Dump Function ${legacy(1)}${local(legacy(2))}\n Hash: 5368`;
  expect(found(listing, NAMES)).toEqual(new Set([local(legacy(2))]));
});

test('a short name is found beside a long one, and not inside it', () => {
  expect(found(`17${legacy(5)}short12`, [legacy(5), 'short', 'app'])).toEqual(new Set([legacy(5), 'short']));
});

test('however the pieces run together, just the names that were written are found', () => {
  const noise = [
    'Dump Function ',
    ' Hash: ',
    '536873290231689177',
    '\t',
    '\n',
    '-->',
    'Count=30',
    'FakeNode',
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...NAMES, ...noise), { maxLength: 12 }), (pieces) => {
      expect(found(pieces.join(''), NAMES)).toEqual(new Set(pieces.filter((each) => NAMES.includes(each))));
    }),
  );
});
