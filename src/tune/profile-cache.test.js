import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { Store } from '../store/store.ts';
import { ProfileCache } from './profile-cache.ts';

const cacheIn = (folder, sources = 1) =>
  new ProfileCache(new Store(folder), (name) => ({ name, inputs: { sources } }));
const add = (cache, recipe, gcov, isRetrained) => cache.add({ recipe, counts: { gcov } }, 1, isRetrained);
const found = (cache, recipe) => cache.find(recipe)?.profile.counts.gcov;

test('counts that had to be made again for LTO do not displace those that fit without', () => {
  const cache = cacheIn(project().root);
  add(cache, {}, 'plain', false);
  expect([found(cache, { lto: 'full' }), found(cache, { level: 3 })]).toEqual(['plain', undefined]);
  add(cache, { lto: 'full' }, 'for LTO', true);
  expect(found(cache, { lto: 'full', switches: ['warm'] })).toBe('for LTO');
  expect(found(cache, { switches: ['warm'] })).toBe('plain');
});

test('a later run finds the counts and the cures, unless an input has changed', () => {
  const { root } = project();
  const cures = [{ against: 'level', files: ['a.c'] }];
  add(cacheIn(root), { level: 3, cures }, 'counts', false);
  expect(found(cacheIn(root), { level: 3 })).toBe('counts');
  expect(cacheIn(root).withKnownCures({ level: 3, lto: 'full' }).cures).toEqual(cures);
  expect(found(cacheIn(root, 2), { level: 3 })).toBeUndefined();
});
