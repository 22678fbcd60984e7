import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['src/**/*.test.js', 'test/**/*.test.js'],
    setupFiles: ['test/support/seed.js'],
    // Most tests run real compilers, on machines that may be busy.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // One more than there are cores, as tests also wait for servers and timers.
    maxWorkers: availableParallelism() + 1,
  },
});
