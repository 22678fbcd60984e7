import { expect, test } from 'vitest';
import { nameDigest } from '../formats/unit.ts';
import { rankSources } from './focus.ts';

const profileWith = (namesByFile) => ({
  counts: {
    llvm: {
      functions: [
        { name: 'work', hash: '1', counts: [900] },
        { name: 'main', hash: '2', counts: [1] },
      ],
    },
  },
  units: Object.entries(namesByFile).map(([path, names]) => ({
    sources: [{ path }],
    output: `${path}.o`,
    names: names.map(nameDigest),
  })),
});

test('no file is taken for cold while it is not known which one holds the hot code', () => {
  expect(rankSources(profileWith({ 'main.c': ['main'], 'work.c': ['work'], 'cold.c': [] }))).toEqual({
    sources: ['work.c', 'main.c', 'cold.c'],
    hot: 1,
    ran: 2,
  });
  expect(rankSources(profileWith({ 'main.c': ['main'], 'work.c': [], 'cold.c': [] })).sources).toEqual([]);
});
