// The real runner, on shell commands in a folder that no guard watches.
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { CACHE, project } from '../../test/support/project.js';
import { workloadSchema } from '../config/schema.js';
import { scanningGuard } from '../guard/scanning-guard.js';
import { ProcessRunner } from './process-runner.ts';

process.env.XDG_CACHE_HOME = CACHE;

function setUp(files = {}) {
  const app = project(files);
  const state = { privateFolder: (name) => app.path(`../${name}`) };
  const runner = new ProcessRunner({ env: app.env, state, defer() {} });
  const build = {
    title: 'the build',
    root: app.root,
    env: app.env,
    guard: scanningGuard(app.root, app.path('../original'), app.path('../backups')),
    signal: new AbortController().signal,
  };
  const request = (keys, options, log = 'log') => [
    build,
    workloadSchema.parse(keys),
    { log: app.path(`../${log}`), undo: 'now', ...options },
  ];
  return { app, runner, request, run: (keys, options) => runner.run(...request(keys, options)) };
}

/** Uses at least 0.05 s of CPU time, on any machine. */
const SPIN = `perl -e '1 until (times)[0] + (times)[1] >= 0.05'`;
const HOARD = `perl -e '$_ = "x" x shift' 64000000`;

test('the meter and the output cover `run`, and not `setup`', async () => {
  const { run } = setUp();
  const inSetup = await run(
    { setup: `${HOARD}; echo early >&2`, run: 'echo out; echo err >&2' },
    { meter: true },
  );
  expect(inSetup).toMatchObject({ stdout: 'out\n', stderr: 'err\n', seconds: inSetup.used.seconds });
  expect(inSetup.used.peakBytes).toBeLessThan(32e6);
  expect((await run({ run: HOARD }, { meter: true })).used.peakBytes).toBeGreaterThan(60e6);
});

test('a setup that fails is named, with its output', async () => {
  const { diagnostic } = await setUp()
    .run({ setup: 'echo no such data >&2; exit 3', run: 'true' })
    .catch((cause) => cause);
  expect([diagnostic.message, diagnostic.detail.local]).toEqual([
    expect.stringMatching(/could not be set up.*status 3/),
    'no such data',
  ]);
});

const SERVE = `touch up; read line <requests; ${SPIN}; echo >replies`;

test.each([
  ['forks for each request', `${SERVE}; exec sleep 600`],
  ['puts itself in the background', `(${SERVE}; exec sleep 600) &`],
  ['is stopped by its client', SERVE],
])('the CPU time of a server that %s is counted', async (_, serve) => {
  const keys = {
    setup: 'mkfifo requests replies',
    serve,
    ready: 'test -e up',
    run: 'echo >requests; read line <replies',
  };
  expect((await setUp().run(keys, { meter: true })).server.cpuSeconds).toBeGreaterThan(0.035);
});

test("a server's crash at shutdown is recorded", async () => {
  const serve = `exec perl -e '$SIG{TERM} = sub { kill "SEGV", $$ }; open F, ">up"; sleep 600 while 1'`;
  expect((await setUp().run({ serve, ready: 'test -e up', run: 'true' })).serverCrash).toBe(139);
});

test.each([false, true])('a throttled run is stopped and continued (meter: %s)', async (meter) => {
  const keys = { run: 'trap "exit 7" CONT; while :; do :; done', status: [7] };
  const record = await setUp().run(keys, { meter, throttle: { sliceMs: 2, pauses: 1 } });
  expect([record.status, record.stoppedSeconds > 0]).toEqual([7, true]);
});

test('a long stop takes the place of one pause', async () => {
  const throttle = { sliceMs: 2, pauses: 0, longStops: [{ atMs: 0, forMs: 100 }] };
  const record = await setUp().run({ run: SPIN }, { throttle });
  expect(record.stoppedSeconds).toBeGreaterThan(0.09);
});

test('runs on one core overlap, and a failure of one leaves none waiting', async () => {
  const { app, runner, request } = setUp();
  await app.sh('mkfifo pipe');
  const both = (...lines) =>
    runner.runOnOneCore(
      lines.map((keys, index) => request(keys, { meter: true }, `log${index}`)),
      true,
    );
  const cores = 'grep Cpus_allowed_list /proc/self/status';
  const [first, second] = await both({ run: `echo >pipe; ${cores}` }, { run: `read line <pipe; ${cores}` });
  expect([first.stdout, second.stdout]).toEqual([expect.stringMatching(/:\s+\d+\n$/), first.stdout]);
  await expect(both({ run: 'true' }, { setup: 'false', run: 'true' })).rejects.toThrow('could not be set up');
});

test('replaced files are in place for their part of the run, and put back also after a failure', async () => {
  const { app, run } = setUp({ harness: 'own ', client: 'own ', padded: 'own', '../other': 'other ' });
  const versions = () => ['harness', 'client', 'padded'].map((name) => fs.statSync(app.path(name)).ino);
  const [before, source] = [versions(), app.path('../other')];
  const options = {
    replace: [{ name: 'harness', source }, { name: 'padded' }, { name: 'absent', source }],
    replaceClient: [{ name: 'client', source }],
  };
  const keys = {
    serve: 'cat harness client >seen; touch up',
    ready: 'rm up',
    run: 'cat seen harness client; wc -c <padded',
  };
  expect((await run(keys, options)).stdout).toBe('other own other other 24005\n');
  await expect(run({ run: 'false' }, options)).rejects.toThrow('status 1');
  expect([versions(), app.has('absent')]).toEqual([before, false]);
});
