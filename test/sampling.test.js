// The guard's sampler on real programs, and the attribution of its samples. time.test.js drives them through the command line.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SupervisedTrace } from '../src/guard/supervised-trace.js';
import { readSampledTime, timeProfileOf } from '../src/workload/sampling/sampled-time.js';
import { needs } from './support/needs.js';
import { project, REPOSITORY } from './support/project.js';

const tools = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-test-'));
const GUARD = path.join(tools, 'guard');
beforeAll(() => void execFileSync('sh', ['-c', `gcc runtime/guard/*.c -o ${GUARD}`], { cwd: REPOSITORY }));
afterAll(() => fs.rmSync(tools, { recursive: true }));

/** Runs a shell line under the sampler. The files in the project are the build's own. */
async function sample(copy, line) {
  const [folder, daemons] = ['trace-', 'daemons-'].map((name) =>
    fs.mkdtempSync(path.join(copy.scratch, name)),
  );
  const plan = { original: daemons, copy: copy.root, daemons, owner: process.pid, samples: true };
  const trace = new SupervisedTrace(GUARD, folder, plan, { report: () => undefined });
  const { status, stdout, said } = await copy.start('setsid', [...(await trace.prepare()), 'sh', '-ec', line])
    .done;
  expect(status, said).toBe(0);
  const build = {
    inventory: { identify: (file) => (fs.realpathSync(file).startsWith(copy.root) ? {} : undefined) },
    ledger: { links: () => [], all: () => [] },
  };
  const time = readSampledTime([trace.samplesFile()], trace.loaded() ?? [], build);
  return { stdout, time, profile: timeProfileOf([time]) };
}

const shareOf = (rows, wanted) =>
  rows
    .filter((row) => Object.entries(wanted).every(([key, value]) => row[key] === value))
    .reduce((sum, { share }) => sum + share, 0);

/** Repeats the named kind of work for a fifth of a second of processor time. */
const WORK = String.raw`
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
static char text[8000], same[8000];
static void *blocks[4096];
static volatile double sink = 1e300;
static unsigned next = 1;
#define WORK(name, times, body) __attribute__((noinline)) void do_##name(void) { for (int n = 0; n < times; n++) { body; } }
WORK(own, 300000, sink += n)
WORK(memcmp, 5000, sink = memcmp(text, same, sizeof text))
WORK(strlen, 9000, sink = strlen(text))
WORK(fmod, 500, next += fmod(sink, 7.1 + n))
WORK(snprintf, 500, snprintf(same, 100, "%.40g %d", sink, n))
WORK(strtod, 3000, sink = strtod("3.14159265358979323846264338e-200", 0))
WORK(malloc, 9000, next = next * 1103515245 + 12345; free(blocks[next >> 20]); blocks[next >> 20] = malloc(16 + (next >> 8) % 4000))
WORK(faults, 1, char *at = mmap(0, 1 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); for (int i = 0; i < 256; i++) at[i << 12] = 1; munmap(at, 1 << 20))
static void *repeat(void *kind) {
#define RUN(name) if (!strcmp(kind, #name)) do_##name();
  while (clock() < CLOCKS_PER_SEC / 5) { RUN(own) RUN(memcmp) RUN(strlen) RUN(fmod) RUN(snprintf) RUN(strtod) RUN(malloc) RUN(faults) }
  return 0;
}
static void ignore(int signal) {}
int main(int argc, char **argv) {
  pthread_t thread;
  memset(text, 'a', sizeof text - 1), memcpy(same, text, sizeof text);
  if (argc > 2) sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, 0);
  return pthread_create(&thread, 0, repeat, argv[1]) || pthread_join(thread, 0);
}
`;

describe.skipIf(process.arch !== 'x64')('sampling', () => {
  test("gives a stripped library's time to the function that the program called", async () => {
    const copy = project({ 'work.c': WORK });
    await copy.sh('gcc -O1 -fno-builtin work.c -o work -lm -pthread');
    for (const [name, where] of [
      ...['memcmp', 'strlen', 'snprintf', 'strtod'].map((each) => [each, 'libc.so.6']),
      ['fmod', 'libm.so.6'],
    ]) {
      const { profile } = await sample(copy, `./work ${name}`);
      const [inLibrary, shown] = [shareOf(profile.places, { where }), JSON.stringify(profile)];
      expect(inLibrary, shown).toBeGreaterThan(0.6);
      expect(shareOf(profile.functions, { name, where }) / inLibrary, shown).toBeGreaterThan(0.85);
    }
  });

  test('finds how much code is hot, and counts the pages of several processes once', async () => {
    const copy = project({
      'main.c': `#include <time.h>
__asm__(".text; hot: .fill 1 << 16, 1, 0x90; ret; .fill 1 << 22, 1, 0x90");
void hot(void);
int main(void) { while (clock() < CLOCKS_PER_SEC / 5) for (int n = 0; n < 100; n++) hot(); }`,
    });
    await copy.sh('gcc main.c -o app');
    const { profile } = await sample(copy, './app; ./app; ./app');
    // The hot function spans 17 pages, and the rest of the code that runs is in up to 3 more.
    expect(profile.hotCodeBytes / 4096).toSatisfy((pages) => pages >= 8 && pages <= 20);
  });

  test.each(['', '-static'])('tells own code, the allocator and the kernel apart %s', async (linking) => {
    const copy = project({ 'work.c': WORK });
    await copy.sh(`gcc -O1 -fno-builtin ${linking} work.c -o work -lm -pthread`);
    for (const [work, where] of Object.entries({ own: 'own', malloc: 'allocator', faults: 'kernel' })) {
      const { profile } = await sample(copy, `./work ${work}`);
      expect(shareOf(profile.places, { where }), JSON.stringify(profile)).toBeGreaterThan(0.6);
      expect(shareOf(profile.places, {})).toBeCloseTo(1);
    }
  });

  test('covers child processes, one that the guard traces too, and names a program that is not the build’s', async () => {
    const copy = project({ 'work.c': WORK });
    await copy.sh('gcc -O1 -fno-builtin work.c -o work -lm -pthread; cp work $SCRATCH/other');
    const { profile } = await sample(copy, './work own with-handler & $SCRATCH/other strlen; wait');
    expect(shareOf(profile.functions, { name: 'do_own', where: 'own' })).toBeGreaterThan(0.3);
    expect(shareOf(profile.places, { where: 'other', isOtherProgram: true })).toBeGreaterThan(0.3);
  });

  test('a program that loads a library of the build is no other program, even before it loads it', async () => {
    const copy = project({
      'empty.c': '',
      '../host.c': `#include <dlfcn.h>\n#include <time.h>
static void spin(clock_t until) { while (clock() < until) for (volatile int n = 0; n < 99999;) n++; }
int main(void) { spin(CLOCKS_PER_SEC / 5), dlopen("./own.so", RTLD_NOW), spin(CLOCKS_PER_SEC / 4); }`,
    });
    await copy.sh('gcc -shared empty.c -o own.so; gcc ../host.c -o ../host');
    const { profile } = await sample(copy, '../host');
    expect(profile.places[0]).toEqual({ where: 'host', share: expect.any(Number) });
  });

  test('names the functions of a stripped Go program', async () => {
    needs('go');
    const copy = project({
      'main.go': `package main
var sum uint
//go:noinline
func spin() { for n := uint(0); n < 3e8; n++ { sum = sum*31 + n } }
func main() { spin() }`,
    });
    await copy.sh('go build -ldflags=-s -o app main.go');
    const { profile } = await sample(copy, './app');
    expect(profile.functions[0]).toMatchObject({ name: 'main.spin', where: 'own' });
  });

  test('neither fails a system call nor cuts a transfer short', async () => {
    const copy = project({
      'calls.c': String.raw`
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
enum { SIZE = 4 << 20, ROUNDS = 24 };
static char data[SIZE], got[SIZE];
int main(void) {
  int ends[2], status, zero = open("/dev/zero", O_RDONLY), events = epoll_create1(0);
  struct epoll_event event;
  while (clock() < CLOCKS_PER_SEC / 5) assert(epoll_pwait2(events, &event, 1, &(struct timespec){0, 1000}, 0) == 0);
  for (int n = 0; n < 4; n++) assert(getrandom(data, SIZE, 0) == SIZE);
  for (int n = 0; n < 200; n++) assert(read(zero, got, SIZE) == SIZE);
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  pid_t child = fork();
  char *buffer = child ? data : got;
  struct iovec parts[] = {{buffer, 7}, {buffer + 7, 0}, {buffer + 7, SIZE / 2 - 7}, {buffer + SIZE / 2, SIZE / 2}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
  close(ends[!child]);
  for (int n = 0; n < 4 * ROUNDS; n++) {
    int end = ends[!!child];
    if (child) assert(SIZE == (n % 4 == 0 ? write(end, data, SIZE) : n % 4 == 1 ? writev(end, parts, 4) : n % 4 == 2 ? send(end, data, SIZE, 0) : sendmsg(end, &message, 0)));
    else assert(SIZE == (n % 3 ? recv(end, memset(got, 0, SIZE), SIZE, MSG_WAITALL) : recvmsg(end, &message, MSG_WAITALL)) && !memcmp(got, data, SIZE));
  }
  return child && (wait(&status) != child || status);
}`,
    });
    await copy.sh('gcc -O1 calls.c -o calls');
    expect((await sample(copy, './calls')).time.samples).toBeGreaterThan(50);
  });

  test('leaves a program to its debugger, and then says that there is no profile', async () => {
    const copy = project({ 'work.c': WORK });
    await copy.sh('gcc -O1 work.c -o work -lm -pthread');
    expect((await sample(copy, 'strace -f -o $SCRATCH/calls ./work own')).profile).toMatch(/debugger/);
  });
});
