import { expect, test } from 'vitest';
import { timeProfileOf } from './sampled-time.ts';
import { parseSamples } from './samples.ts';

test('a sample stands for the time that its thread has used since the one before', () => {
  const { user, kernelSeconds, hiddenSeconds } = parseSamples([
    ...['process 1', 'program 1 4096 8192 0 /a b/app (deleted)', 'user 1 2000000 0 0 5000 90 0 8 5001'],
    ...['hidden 2 7000000 0 0', 'kernel 1 3000000 0 0', 'user 1 8000000 0 0 5000 90 0', 'user 1'],
  ]);
  expect(user.map(({ seconds }) => seconds)).toEqual([0.002, 0.005]);
  expect(user[0]).toMatchObject({ mappings: [{ path: '/a b/app' }], stack: new Map([[98, 5001]]) });
  expect(kernelSeconds).toBeCloseTo(0.001, 9);
  expect(hiddenSeconds).toBe(0.007);
});

test("a long thread's part in the kernel is taken from its clock ticks", () => {
  const { user, kernelSeconds } = parseSamples(['user 1 100000000 9 1 0 0 0', 'kernel 1 1000000000 75 25']);
  expect(user[0].seconds).toBeCloseTo(0.75);
  expect(kernelSeconds).toBeCloseTo(0.25);
});

test("short threads' part in the kernel is what the long ones leave of the total", () => {
  const long = ['user 1 100000000 9 1 0 0 0', 'kernel 1 1000000000 50 50'];
  const short = ['user 2 10000000 1 0 0 0 0', 'kernel 2 50000000 4 0', 'kernel 3 50000000 4 0'];
  const { user, kernelSeconds } = parseSamples([...long, ...short, 'total 590000 510000']);
  expect(user[1].seconds).toBeCloseTo(0.09, 3);
  expect(kernelSeconds).toBeCloseTo(0.51, 3);
});

test('runs count by their time, and a profile that would mislead is refused', () => {
  const run = (where, seconds, more) => ({
    samples: 20,
    hiddenSeconds: 0,
    places: [{ where, name: 'f', seconds }],
    ...more,
  });
  expect(timeProfileOf([run('own', 1), run('libz.so.1', 3)]).places).toEqual([
    { where: 'libz.so.1', share: 0.75 },
    { where: 'own', share: 0.25 },
  ]);
  expect(timeProfileOf([run('own', 1)])).toMatch(/too little/);
  expect(timeProfileOf([run('own', 0.002, { samples: 40 })])).toMatch(/too little/);
  expect(timeProfileOf([run('own', 1), undefined])).toMatch(/ptrace/);
  expect(timeProfileOf([run('own', 1), run('own', 1, { hiddenSeconds: 1 })])).toMatch(/emulator/);
});
