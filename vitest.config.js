import { availableParallelism } from 'node:os';
import path from 'node:path';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const SLOWEST = [
  'go',
  'cures',
  'tune',
  'builds',
  'windows-builds',
  'windows-host',
  'bazel',
  'package',
  'rust',
];

/** Starts the slowest files first, so that none runs alone at the end. In a new clone Vitest knows only their sizes. */
class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => SLOWEST.includes(path.basename(moduleId, '.test.js'));
    const isUnitTest = ({ moduleId }) => path.dirname(moduleId) !== path.join(import.meta.dirname, 'test');
    const rank = (file) => (isUnitTest(file) ? 2 : isSlow(file) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ['src/**/*.test.js', 'test/**/*.test.js'],
    setupFiles: ['test/support/seed.js'],
    sequence: { sequencer: SlowestFirst },
    // These only end a test that hangs. On a busy machine the slowest test takes four minutes.
    testTimeout: 900_000,
    hookTimeout: 900_000,
    // One more than there are cores, as tests also wait for servers and timers.
    maxWorkers: availableParallelism() + 1,
  },
});
