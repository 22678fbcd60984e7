// Reads the samples that runtime/guard/sampler.c writes, and works out how much processor time each stands for.
//
// Each line has a kind, a thread's id and decimal numbers:
//   process ID                              the thread's mappings of code follow, in place of any earlier ones
//   program|library ID START END OFFSET PATH
//   kernel|hidden ID NANOSECONDS USER_TICKS KERNEL_TICKS         the times that the thread has used so far
//   user ID NANOSECONDS USER_TICKS KERNEL_TICKS PC SP FP (OFFSET WORD)...     with the pointers on its stack
// The last line, `total USER KERNEL`, has the microseconds that all ended processes have used.
// A thread is `hidden` if it cannot be stopped, for example because a debugger traces it.
import { remember, sum } from '../../base/collections.js';

export interface Mapping {
  start: number;
  end: number;
  offset: number;
  /** Empty for code that was generated at run time. */
  path: string;
  isProgram: boolean;
}

export interface UserSample {
  seconds: number;
  mappings: readonly Mapping[];
  pc: number;
  sp: number;
  fp: number;
  /** The pointers on the stack, by their addresses. */
  stack: ReadonlyMap<number, number>;
}

export interface Samples {
  count: number;
  user: UserSample[];
  kernelSeconds: number;
  hiddenSeconds: number;
}

interface Thread {
  mappings: Mapping[];
  user: UserSample[];
  /** The times at its last sample. */
  seconds: number;
  userTicks: number;
  kernelTicks: number;
  hiddenSeconds: number;
}

/** A thread with fewer clock ticks than this has no useful account of its own time in the kernel. */
const ENOUGH_TICKS = 10;

/** A sample stands for the time that its thread has used since its sample before. */
export function parseSamples(lines: Iterable<string>): Samples {
  const threads = new Map<string, Thread>();
  const total = { user: 0, kernel: 0 };
  let count = 0;
  for (const line of lines) {
    const [kind, id, ...fields] = line.split(' ');
    if (id === undefined) continue;
    if (kind === 'total') {
      total.user += Number(id) / 1e6;
      total.kernel += Number(fields[0]) / 1e6;
      continue;
    }
    const thread = remember(threads, id, newThread);
    if (kind === 'process') thread.mappings = [];
    else if (kind === 'program' || kind === 'library') thread.mappings.push(mappingOf(kind, fields));
    else if (fields.length >= 3) {
      addSample(thread, kind, fields.map(Number));
      count++;
    }
  }
  const all = [...threads.values()];
  fitToAccounts(all, total);
  const user = all.flatMap((thread) => thread.user);
  const hiddenSeconds = sum(all, (thread) => thread.hiddenSeconds);
  const kernelSeconds = Math.max(0, sum(all, secondsOf) - hiddenSeconds - sum(user, secondsOf));
  return { count, user, kernelSeconds, hiddenSeconds };
}

export const secondsOf = ({ seconds }: { seconds: number }): number => seconds;

const newThread = (): Thread => ({
  mappings: [],
  user: [],
  seconds: 0,
  userTicks: 0,
  kernelTicks: 0,
  hiddenSeconds: 0,
});

function mappingOf(kind: string, [start, end, offset, ...words]: readonly string[]): Mapping {
  const path = words.join(' ').replace(/ \(deleted\)$/, '');
  return {
    start: Number(start),
    end: Number(end),
    offset: Number(offset),
    path,
    isProgram: kind === 'program',
  };
}

function addSample(thread: Thread, kind: string | undefined, numbers: readonly number[]): void {
  const [nanoseconds = 0, userTicks = 0, kernelTicks = 0, pc = 0, sp = 0, fp = 0, ...words] = numbers;
  // The time goes back only if a later thread has been given the same id.
  const seconds = Math.max(0, nanoseconds / 1e9 - thread.seconds);
  Object.assign(thread, { seconds: thread.seconds + seconds, userTicks, kernelTicks });
  if (kind === 'hidden') thread.hiddenSeconds += seconds;
  if (kind !== 'user') return;
  const stack = new Map<number, number>();
  for (let at = 0; at + 1 < words.length; at += 2) stack.set(sp + Number(words[at]), Number(words[at + 1]));
  thread.user.push({ seconds, mappings: thread.mappings, pc, sp, fp, stack });
}

const ticksOf = ({ userTicks, kernelTicks }: Thread) => userTicks + kernelTicks;

/**
 * A thread that has just been woken is stopped at the end of its system call, so samples overstate the kernel's part. It is
 * taken from the kernel's accounts: a long thread's own, and for all short threads together, what is left of the total.
 */
function fitToAccounts(threads: readonly Thread[], total: { user: number; kernel: number }): void {
  const left = { ...total };
  for (const thread of threads.filter((each) => ticksOf(each) >= ENOUGH_TICKS)) {
    const share = thread.userTicks / ticksOf(thread);
    setUserShare([thread], share);
    left.user = Math.max(0, left.user - thread.seconds * share);
    left.kernel = Math.max(0, left.kernel - thread.seconds * (1 - share));
  }
  const short = threads.filter((each) => ticksOf(each) < ENOUGH_TICKS);
  if (left.user + left.kernel > 0) setUserShare(short, left.user / (left.user + left.kernel));
}

function setUserShare(threads: readonly Thread[], share: number): void {
  const samples = threads.flatMap(({ user }) => user);
  const sampled = sum(samples, secondsOf);
  const seconds = sum(threads, (thread) => thread.seconds - thread.hiddenSeconds);
  if (sampled > 0) for (const sample of samples) sample.seconds *= (seconds * share) / sampled;
}
