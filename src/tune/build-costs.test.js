import { expect, test } from 'vitest';
import { BuildCosts } from './build-costs.ts';

test('quick links do not lower the time that is expected of a recipe that compiles', () => {
  const costs = new BuildCosts();
  costs.add({}, 10);
  expect(costs.expectedSeconds({ allocator: 'mimalloc' })).toBe(2.5);
  for (const recipe of [{ allocator: 'mimalloc' }, { allocator: 'jemalloc' }, { huge_pages: true }])
    costs.add(recipe, 1);
  const expected = [{ static_cxx: true }, { cxx_templates: true }, { lto: 'full' }].map((recipe) =>
    costs.expectedSeconds(recipe),
  );
  expect(expected).toEqual([1, 10, 15]);
});

test('a link with LTO is expected to take as long as the builds of its own compiler', () => {
  const costs = new BuildCosts();
  costs.add({ lto: 'full' }, 30);
  costs.add({ lto: 'thin', compiler: 'clang' }, 12);
  expect(costs.expectedSeconds({ lto: 'thin', compiler: 'clang', huge_pages: true })).toBe(12);
  expect(costs.expectedSeconds({ lto: 'full', compiler: 'gcc-16' })).toBe(30);
});
