import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { clockLibrary, clockVariables, ignoresScaledClock } from './scaled-clock.ts';

/** Waits until three absolute deadlines, works for a moment, and prints how far each clock has moved, in seconds. */
const SOURCE = String.raw`
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>
static struct timespec soon(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  if ((t.tv_nsec += 10000000) >= 1000000000) t.tv_nsec -= 1000000000, t.tv_sec++;
  return t;
}
int main(void) {
  struct timeval before, after;
  struct tms ticks;
  gettimeofday(&before, 0);
  long start = time(0), first = times(&ticks);
  struct timespec until = soon(CLOCK_MONOTONIC);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, 0);
  static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  until = soon(CLOCK_REALTIME);
  pthread_cond_timedwait(&condition, &mutex, &until);
  sem_t never;
  sem_init(&never, 0, 0);
  until = soon(CLOCK_REALTIME);
  sem_timedwait(&never, &until);
  usleep(10000);
  for (volatile int n = 0; n < 20000000; n++) {}
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  gettimeofday(&after, 0);
  printf("%ld %ld %ld %ld %ld", after.tv_sec - before.tv_sec, time(0) - start, (times(&ticks) - first) / sysconf(_SC_CLK_TCK),
         clock() / CLOCKS_PER_SEC, usage.ru_utime.tv_sec + usage.ru_stime.tv_sec);
}`;

test.runIf(process.platform === 'linux')(
  'every clock of a dynamic program is scaled, and no deadline hangs',
  async () => {
    const files = project({ 'app.c': SOURCE });
    await files.sh('cc app.c -pthread -o app && cc -static app.c -pthread -o static');
    const library = await clockLibrary(process.env);
    const readings = (speed) => {
      const env = clockVariables(library, { speed, seconds: 3600 }, {});
      return String(execFileSync(files.path('app'), { env, timeout: 60_000 }))
        .split(' ')
        .map(Number);
    };
    // Left as it is, a deadline on this clock would be hours away.
    expect(Math.min(...readings(1e6))).toBeGreaterThan(500);
    expect(Math.max(...readings(1e-6))).toBeLessThanOrEqual(1);
    expect(['app', 'static'].map((name) => ignoresScaledClock(files.path(name)))).toEqual([false, true]);
  },
);
