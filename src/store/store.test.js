import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { project } from '../../test/support/project.js';
import { Failure } from '../base/diagnostic.ts';
import { compileOnce } from './helpers.ts';
import { compileCacheBytes, Store } from './store.ts';

const bytes = (text) => [Buffer.from(text)];
const contentOf = (entry) => entry.files && fs.readFileSync(entry.files.a, 'utf8');

test('a miss names the inputs that changed', () => {
  const store = new Store(project().root);
  const key = (sources, flags) => ({ name: 'build', inputs: { 'the sources': sources, 'the flags': flags } });
  expect(store.get(key(1, 1))).toMatchObject({ miss: 'no finished one was kept' });
  store.put(key(1, 1), {}, 'first');
  expect(store.get(key(1, 1)).facts).toBe('first');
  expect(store.get(key(1, 2))).toMatchObject({ miss: 'the flags changed' });
  expect(store.get(key(2, 2))).toMatchObject({ miss: 'the sources and the flags changed' });
  store.delete(key(1, 1));
  expect(store.get(key(1, 1))).toMatchObject({ miss: 'no finished one was kept' });
});

test("of two runs that put one key, the first one's files stay, and facts alone are replaced", () => {
  const { root } = project();
  const [first, second] = [new Store(root), new Store(root)];
  const entry = first.put({ name: 'x' }, { a: bytes('first') }, 1);
  expect(second.put({ name: 'x' }, { a: bytes('second') }, 2)).toEqual(entry);
  expect(contentOf(entry)).toBe('first');
  first.put({ name: 'y' }, {}, 1);
  second.put({ name: 'y' }, {}, 2);
  expect(first.get({ name: 'y' }).facts).toBe(2);
});

test.each([
  ['a truncated file', (file) => fs.truncateSync(file, 1)],
  ['a missing file', (file) => fs.rmSync(file)],
  ['a lost executable bit', (file) => fs.chmodSync(file, 0o644)],
  ['an empty manifest', (file) => fs.truncateSync(path.join(path.dirname(file), '.entry.json'))],
])('an entry with %s is a miss, and can be put again', (_, damage) => {
  const folder = project({ tool: '#!/bin/sh' });
  const store = new Store(folder.path('store'));
  const put = () => store.put({ name: 'x' }, { a: folder.path('tool') }, null);
  damage(put().files.a);
  expect(store.get({ name: 'x' })).toMatchObject({ miss: 'the saved one is damaged' });
  damage(put().files.a);
  expect(contentOf(put())).toBe('#!/bin/sh');
});

test('whichever file operation a run dies at, the next run finds a whole entry or none', () => {
  const { root } = project();
  const CHANGES = ['writeFileSync', 'appendFileSync', 'renameSync', 'rmSync', 'mkdirSync'];
  const step = fc.record({ isPut: fc.boolean(), text: fc.string(), diesAt: fc.nat(14) });
  const property = fc.property(fc.array(step), (steps) => {
    for (const { isPut, text, diesAt } of steps) {
      let left = diesAt;
      for (const name of CHANGES) {
        const real = fs[name];
        vi.spyOn(fs, name).mockImplementation((...args) => {
          if (left-- <= 0) throw new Error('killed');
          return real(...args);
        });
      }
      try {
        if (isPut) new Store(root).put({ name: 'x' }, { a: [...bytes(text), ...bytes(text)] }, text);
        else new Store(root).delete({ name: 'x' });
      } catch (cause) {
        expect(cause.message).toBe('killed');
      } finally {
        vi.restoreAllMocks();
      }
      const found = new Store(root).get({ name: 'x' });
      if ('miss' in found) expect(found.miss).toBe('no finished one was kept');
      else expect(contentOf(found)).toBe(found.facts.repeat(2));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test('above its size limit, a store drops the least recently used entries', () => {
  const { root } = project();
  // Each call is a run of its own.
  const store = () => new Store(root, 290_000);
  const put = (name) => store().put({ name }, { a: [Buffer.alloc(100_000)] }, null);
  for (const name of 'ab') fs.utimesSync(path.dirname(put(name).files.a), 1000, name === 'a' ? 1000 : 2000);
  store().get({ name: 'a' });
  put('c');
  expect([...'abc'].filter((name) => store().get({ name }).files)).toEqual(['a', 'c']);
});

test('the size of the cache of compiles has a unit, or is zero', () => {
  const bytes = (size) => compileCacheBytes({ PGOKIT_CACHE_SIZE: size });
  expect(['', '0', '500M', '1.5 GiB'].map(bytes)).toEqual([5 * 2 ** 30, 0, 500 * 2 ** 20, 1.5 * 2 ** 30]);
  for (const size of ['500', '-1G', 'off']) expect(() => bytes(size)).toThrow('PGOKIT_CACHE_SIZE');
});

test('a helper is compiled again only if its source or settings changed, or it failed', async () => {
  const folder = project({ 'a.c': 'one' });
  let compiles = 0;
  const compile = (settings, status = 0) =>
    compileOnce(new Store(folder.path('store')), {
      file: 'a.o',
      sources: [folder.path('a.c')],
      settings,
      async compile(output) {
        fs.writeFileSync(output, String(++compiles));
        return { status, stderr: 'error: no' };
      },
      failure: (detail) => new Failure('probe-failed', detail.local, ''),
    }).then((file) => fs.readFileSync(file, 'utf8'));
  expect([await compile('-O1'), await compile('-O1'), await compile('-O2')]).toEqual(['1', '1', '2']);
  folder.write({ 'a.c': 'two' });
  await expect(compile('-O1', 1)).rejects.toThrow('error: no');
  expect(await compile('-O1')).toBe('4');
});
