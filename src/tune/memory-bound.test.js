import { expect, test } from 'vitest';
import { MemoryBound } from './memory-bound.ts';

const PADDED = { malloc_settings: ['padding'] };

/** A fake build is its peak memory in MB, by workload. The last workload is one that a search never times. */
function check(build, { recipe = PADDED, allow = [], configured } = {}) {
  const [small, large] = [{ name: 'small' }, { name: 'large', held_out: true }];
  const run = (peaks, { name }) => ({ used: { peakBytes: peaks[name] * 1e6 } });
  const baselineRuns = {
    tested: { runner: { run } },
    whilePrepared: (_context, _workload, _builds, work) => work(),
  };
  const config = { train: [small], bench: [large], tune: { allow }, recipe: configured };
  const bound = new MemoryBound({ baseline: { small: 2, large: 100 }, baselineRuns });
  return bound
    .require({ config, logFile: String }, build, recipe)
    .catch(({ diagnostic }) => diagnostic.message);
}

test.each([
  [{ small: 2.5, large: 109 }, undefined],
  [{ small: 2, large: 111 }, 'It raises the peak memory of `large` by 11.0%, to 111.00 MB.'],
  [{ small: 3, large: 100 }, 'It raises the peak memory of `small` by 50.0%, to 3.00 MB.'],
  [{ small: 2, large: 0 }, 'The peak memory of `large` cannot be measured.'],
])('the peaks %j are judged %s', async (build, verdict) => {
  expect(await check(build)).toBe(verdict);
});

test.each([
  { allow: ['malloc_settings'] },
  { configured: PADDED },
  { recipe: { ...PADDED, huge_pages: true } },
  { recipe: { lto: 'full' } },
])('there is no bound with %j', async (settings) => {
  expect(await check({ small: 9, large: 900 }, settings)).toBeUndefined();
});
