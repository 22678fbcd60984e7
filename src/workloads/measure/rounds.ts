// One round of each method: both builds run the same workload, under the same noise.
import fs from 'node:fs';
import type { Workload } from '../../config/schema.js';
import { findProgram, searchFolders } from '../../system/files.js';
import { oneCoreLauncher, shellCommand, type Environment } from '../../system/host.js';
import { childrenCpuSeconds } from '../../system/processes.js';
import { runWorkload, type Venue } from '../run.js';
import type { Pair } from './statistics.js';

export interface Contest {
  workload: Workload;
  baseline: Venue;
  candidate: Venue;
  /** The path that the runs' logs begin with. */
  log: string;
}

export type Method = 'shared-core' | 'alternating';

const SIDES = ['baseline', 'candidate'] as const;
const inRandomOrder = () => (Math.random() < 0.5 ? SIDES : SIDES.toReversed());

/** Wall time, one after the other. */
export async function alternatingRound(contest: Contest): Promise<Pair> {
  const pair = { baseline: 0, candidate: 0 };
  for (const side of inRandomOrder()) {
    pair[side] = (
      await runWorkload(contest.workload, contest[side], { log: `${contest.log}-${side}` })
    ).seconds;
  }
  return pair;
}

/** Words that run a command on the shared core and then write its processor time to a file, which comes next. */
export function sharedCoreLauncher(env: Environment): string[] | undefined {
  const oneCore = oneCoreLauncher(env);
  // dash's `times` counts in steps of 10 ms, and bash's in steps of 1 ms.
  const bash = findProgram('bash', searchFolders(env.PATH));
  return oneCore && bash
    ? [...oneCore, bash, '-pc', '"$@"; status=$?; times >"$0"; exit $status']
    : undefined;
}

const CLOCK_STEP = 0.001;

/** Processor time, with both started together on one core, so that whatever slows the machine slows both. */
export async function sharedCoreRound(contest: Contest, launcher: readonly string[]): Promise<Pair> {
  const pair = { baseline: 0, candidate: 0 };
  const runs = await Promise.allSettled(
    inRandomOrder().map(async (side) => {
      const log = `${contest.log}-${side}`;
      const times = `${log}.times`;
      fs.rmSync(times, { force: true });
      await runWorkload(contest.workload, contest[side], {
        log,
        argv: [...launcher, times, ...shellCommand(contest.workload.run)],
      });
      pair[side] = Math.max(childrenCpuSeconds(fs.readFileSync(times, 'utf8')), CLOCK_STEP);
    }),
  );
  for (const run of runs) if (run.status === 'rejected') throw run.reason;
  return pair;
}
