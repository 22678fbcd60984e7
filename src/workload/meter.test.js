import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { Meter } from './meter.ts';

// An earlier workload may leave the file that `ready` waits for, so the clients can come before their server.
test('a server that has not started yet has used nothing', async () => {
  const meter = new Meter('meter', project().path('report'));
  expect(await meter.soFar()).toEqual({ cpuSeconds: 0, peakBytes: 0 });
});
