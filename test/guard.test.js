// The launcher and its journal, on their own. containment.test.js drives them through the command line.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SupervisedTrace } from '../src/guard/supervised-trace.js';
import { HAS_NAMESPACES } from './support/namespaces.js';
import { project, REPOSITORY, until } from './support/project.js';

const tools = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-test-'));
const GUARD = path.join(tools, 'guard');
const compileGuard = (compiler, to) =>
  execFileSync('sh', ['-c', `${compiler} -Wall -Wextra -Werror -static runtime/guard/*.c -o ${to}`], {
    cwd: REPOSITORY,
  });
beforeAll(() => void compileGuard('gcc', GUARD));
afterAll(() => fs.rmSync(tools, { recursive: true }));

const FILES = { notes: 'mine', 'out/result': 'kept', 'out/deep/more': 'too' };

/** Commands run in the copy, and know the user's tree as $TOP. */
function guarded(files = {}) {
  const copy = project({ ...FILES, ...files }, { name: 'copy' });
  const user = copy.checkout('user');
  copy.env.TOP = user.root;
  const daemons = path.join(copy.scratch, 'daemons');
  fs.mkdirSync(daemons);
  const trace = (settings = {}) => {
    const folder = fs.mkdtempSync(path.join(copy.scratch, 'trace-'));
    const plan = { original: user.root, copy: copy.root, daemons, owner: process.pid, ...settings };
    const made = new SupervisedTrace(GUARD, folder, plan, {
      report: () => undefined,
    });
    const run = async (line) => copy.start('setsid', [...(await made.prepare()), 'sh', '-ec', line]).done;
    const sh = async (line) => {
      const { status, said, stdout } = await run(line);
      expect(status, `${line}\n${said}`).toBe(0);
      return stdout;
    };
    return Object.assign(made, { run, sh });
  };
  return { copy, user, trace, daemons };
}

/** Names, kinds, modes, contents, and the times of files. */
function describeTree(root) {
  const line = `find . -type f -printf '%p %m %T@ ' -exec cksum {} ';' -o -printf '%p %y %m %l\\n' | sort`;
  return execFileSync('sh', ['-c', line], { cwd: root, encoding: 'latin1' });
}

const python = (code) => `/usr/bin/python3 -Sc 'import os; top = os.environ["TOP"]; ${code}'`;
const CHANGES = [
  'echo x >$TOP/notes',
  'echo x >>$TOP/notes',
  'echo x >$TOP/new',
  'rm -r $TOP/out',
  'mkdir $TOP/out/new',
  'mkfifo $TOP/pipe',
  'ln -s notes $TOP/link',
  'mv $TOP/notes $TOP/out',
  'mv $TOP/notes $SCRATCH/taken',
  'chmod 600 $TOP/notes',
  'touch -c $TOP/notes',
  'truncate -s 1 $TOP/notes',
  'cd $TOP/out/deep && rm ../result',
  'ln -s $TOP/out $SCRATCH/link && rm $SCRATCH/link/deep/../../notes',
  'ln -s $TOP/new $SCRATCH/dangling && echo x >$SCRATCH/dangling',
  'exec 5<$TOP/notes; echo x >/dev/fd/5',
  'cd $TOP && rm /proc/self/cwd/notes',
  'env -i /bin/rm $TOP/notes',
  python('os.unlink("result", dir_fd=os.open(top + "/out", os.O_PATH))'),
  python('import socket; socket.socket(socket.AF_UNIX).bind(top + "/socket")'),
  python('os.fchmod(os.open(top + "/notes", os.O_RDONLY), 0o600)'),
];

describe('without a mount namespace', () => {
  test.for([...CHANGES, 'echo x >../user/notes', 'mv $TOP $TOP-moved', 'mv $SCRATCH $SCRATCH-moved'])(
    '`%s` is refused, even if its error is swallowed',
    async (line) => {
      const { user, trace } = guarded();
      const [before, command] = [describeTree(user.root), trace()];
      await command.run(`(${line}) || true`);
      expect(describeTree(user.root)).toBe(before);
      expect(() => command.check()).toThrow(`tried to change ${user.scratch}`);
    },
  );

  test('what changes nothing there is no failure, and a hard link cannot be made', async () => {
    const { user, trace } = guarded({ 'module.py': '' });
    await user.sh('git init -q && git add . && touch -d yesterday notes');
    const [before, command] = [describeTree(user.root), trace()];
    await command.sh(`rm -f $TOP/absent; mkdir -p $TOP/out; cp $TOP/notes $SCRATCH/copied; git -C $TOP status
      cd $TOP; ${python('import module')}; if ln notes $SCRATCH/alias; then exit 1; fi`);
    command.check();
    expect(describeTree(user.root)).toBe(before);
  });

  test('static programs of 64 and 32 bits are seen', async () => {
    const { copy, user, trace } = guarded({
      'remove.c': '#include <unistd.h>\nint main(int n, char **words) { return unlink(words[1]); }',
      'remove.s':
        '.globl _start\n_start: mov $10, %eax; mov 8(%esp), %ebx; int $0x80; mov $1, %eax; xor %ebx, %ebx; int $0x80\n',
    });
    await copy.sh('gcc -static remove.c -o wide');
    if (process.arch === 'x64') await copy.sh('gcc -m32 -nostdlib -static remove.s -o narrow');
    for (const name of process.arch === 'x64' ? ['wide', 'narrow'] : ['wide']) {
      const command = trace();
      await command.run(`./${name} $TOP/notes`);
      expect(() => command.check()).toThrow(`${name} tried to change ${user.path('notes')}`);
    }
    expect(user.read('notes')).toBe('mine');
  });
});

test.for(HAS_NAMESPACES ? [false, true] : [false])(
  'a hard link that was there before is not written through (redirect: %s)',
  async (redirect) => {
    const { user, trace } = guarded();
    await user.sh('ln notes ../alias');
    const command = trace({ redirect });
    await command.run('echo x >$SCRATCH/alias');
    expect(() => command.check()).toThrow('alias');
    expect(user.read('notes')).toBe('mine');
  },
);

test.runIf(HAS_NAMESPACES).for(CHANGES)(
  'in a mount namespace, `%s` changes the copy, and can be undone',
  async (line) => {
    const { copy, user, trace } = guarded();
    const before = [describeTree(user.root), describeTree(copy.root)];
    const command = trace({ redirect: true, undoable: true });
    await command.sh(line);
    command.check();
    expect(describeTree(user.root)).toBe(before[0]);
    expect(describeTree(copy.root)).not.toBe(before[1]);
    command.undo();
    expect(describeTree(copy.root)).toBe(before[1]);
  },
);

test('any run of changes to the copy can be undone, and none of that reaches outside it', async () => {
  const name = fc.constantFrom(
    'notes',
    'out',
    'out/result',
    'out/deep',
    'out/deep/more',
    'a',
    'a/deep',
    '$ODD',
  );
  const one = ['echo x >', 'echo y >>', 'rm -rf', 'mkdir -p', 'chmod 500', 'touch', 'ln -sT $TOP/out'];
  const step = fc.oneof(
    fc.tuple(fc.constantFrom(...one), name),
    fc.tuple(fc.constantFrom('mv -T', 'ln -T', 'cp -aT'), name, name),
  );
  const undoes = async (first, second) => {
    const { copy, user, trace } = guarded();
    const before = [describeTree(copy.root), describeTree(user.root)];
    const command = trace({ undoable: true });
    for (const steps of [first, second])
      await command.run(
        `set +e; ODD=$(printf 'caf\\351'); ${steps.map((words) => words.join(' ')).join('\n')}`,
      );
    command.undo();
    expect([describeTree(copy.root), describeTree(user.root)]).toEqual(before);
  };
  const steps = fc.array(step, { maxLength: 10, size: 'max' });
  await fc.assert(fc.asyncProperty(steps, steps, undoes), { numRuns: 30 });
});

test('written() has the paths that were made, changed or removed, and no others', async () => {
  const { copy, trace } = guarded();
  const command = trace();
  await command.sh(
    'echo >>notes; mv out/deep moved; echo >gone; rm gone; cat out/result >$SCRATCH/elsewhere',
  );
  expect(command.written().sort()).toEqual(
    ['moved', 'moved/more', 'notes', 'out/deep', 'out/deep/more'].map((name) => copy.path(name)),
  );
});

test('writes() says who wrote which file and from where, also outside the copy', async () => {
  const { copy, trace } = guarded();
  const command = trace();
  await command.sh(
    'echo >>notes; cp notes $SCRATCH/draft; mv $SCRATCH/draft $SCRATCH/result; echo >gone; rm gone',
  );
  expect(command.writes()).toEqual([
    { path: copy.path('notes'), program: fs.realpathSync('/bin/sh'), start: 4 },
    { path: copy.path('../result'), program: fs.realpathSync('/bin/mv'), start: 0 },
  ]);
});

test('a timed run is not held up at its writes, and the expected ones are undone', async () => {
  const { copy, trace } = guarded();
  // Node restores times only to the microsecond.
  await copy.sh('mkdir gone; touch -d 2020-01-01 notes out/deep/more');
  const before = describeTree(copy.root);
  const line = 'echo >>notes; rm -r out/deep; mkdir new empty; rmdir gone; echo >new/file; echo >out/$$.log';
  const first = trace({ undoable: true });
  await first.sh(line);
  const written = first.written();
  first.undo();
  const timed = trace({ undoable: true, timed: true });
  timed.saveAhead(written);
  await timed.sh(line);
  expect(timed.writes()).toEqual([]);
  timed.undo();
  expect(describeTree(copy.root)).toBe(before);
});

test('what appeared unseen in a new folder, as when two processes race, is not put back', async () => {
  const { copy, trace } = guarded();
  const before = describeTree(copy.root);
  const command = trace({ undoable: true });
  await command.sh('mkdir spill');
  copy.write({ 'spill/file': 'raced', 'spill/folder/file': 'raced' });
  await command.sh('rm spill/file');
  await command.sh('rm -r spill/folder');
  command.undo();
  expect(describeTree(copy.root)).toBe(before);
});

test('loaded() has the bytes that ran, also of files that have been replaced or undone', async () => {
  const { copy, trace } = guarded({
    'main.c': 'int answer(void); int main(void) { return answer(); }',
    'answer.c': 'int answer(void) { return 0; }',
    script: '#!./app\n',
  });
  await copy.sh('gcc -shared answer.c -o answer.so && gcc main.c ./answer.so -o app && cp app unused');
  const bytes = (file) => fs.readFileSync(file, 'latin1');
  const expected = ['script', 'app', 'answer.so'].map((name) => [copy.path(name), bytes(copy.path(name))]);
  const command = trace({ undoable: true });
  await command.sh('./script');
  await command.sh('cat /bin/false >app; rm answer.so; cp /bin/true new; ./new');
  command.undo();
  const loaded = command.loaded().filter((file) => file.path.startsWith(copy.root));
  expect(loaded.map((file) => [file.path, bytes(file.content)])).toEqual([
    ...expected,
    [copy.path('new'), bytes('/bin/true')],
  ]);
});

test('it compiles for AArch64, and sees what qemu-user loads', async () => {
  const { copy, trace } = guarded();
  compileGuard('aarch64-linux-gnu-gcc', copy.path('foreign'));
  const command = trace();
  expect((await command.run('qemu-aarch64 foreign')).stderr).toContain('usage: guard');
  expect(command.loaded().map((file) => file.path)).toContain(copy.path('foreign'));
});

test('statuses, signals, descriptors and AddressSanitizer work as without it', async () => {
  const { copy, trace } = guarded({ 'leak.c': '#include <stdlib.h>\nint main(void) { return !malloc(7); }' });
  const command = trace({ redirect: HAS_NAMESPACES });
  expect(await command.run('exit 42')).toMatchObject({ status: 42 });
  expect(await command.run('kill -SEGV $$')).toMatchObject({ signal: 'SIGSEGV' });
  expect(await command.run('trap "exit 7" TERM; kill 0; sleep 60')).toMatchObject({ status: 7 });
  const list = 'sh -c "ls /proc/self/fd; grep -E \'^Sig(Blk|Ign)\' /proc/self/status" 5</dev/null';
  expect(await copy.sh(`${(await command.prepare()).join(' ')} ${list}`)).toBe(await copy.sh(list));
  expect((await command.run('gcc -fsanitize=address leak.c && ./a.out')).stderr).toContain(
    '7 byte(s) leaked',
  );
});

test.runIf(HAS_NAMESPACES)(
  "a daemon works in each later command's copy, and in the user's tree once pgokit is done",
  async () => {
    const { copy, user, trace, daemons } = guarded({
      daemon: '#!/bin/sh\nwhile read -r line; do eval "$line"; done <>$SCRATCH/orders\n',
    });
    const second = copy.checkout('second');
    await copy.sh('mkfifo ../orders');
    const order = (name) => `echo 'echo >$TOP/${name}' >$SCRATCH/orders`;
    const first = trace({ redirect: true });
    await first.sh('setsid ./daemon >/dev/null 2>&1 &');
    try {
      await first.sh(order('one'));
      await until(() => copy.has('one'));
      first.close();
      const later = trace({ redirect: true, copy: second.root });
      await later.sh(order('two'));
      await until(() => second.has('two'));
      expect(later.written()).toEqual([second.path('two')]);
      fs.rmSync(daemons, { recursive: true });
      await copy.sh(order('three'));
      await until(() => user.has('three'));
      expect([user.has('one'), user.has('two'), copy.has('two')]).toEqual([false, false, false]);
    } finally {
      await copy.sh('echo exit 1<>../orders');
    }
  },
);

const WITH_SIGNALS = `#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
static volatile sig_atomic_t ticks;
static void tick(int signal) { ticks++; }
static void *churn(void *name) {
  for (int count = 0; count < 1500 || ticks < 20; count++)
    if (close(open(name, O_WRONLY | O_CREAT, 0666)) != 0 || unlink(name) != 0) perror(name), exit(1);
  return NULL;
}
static void start_timer(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL); }
int main(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
  int status;
  if (fork() == 0) return start_timer(), churn("child"), 0;
  if (wait(&status) < 0 || status != 0) return 2;
  if (fork() == 0) return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0;
  if (wait(&status) < 0 || status != 0) return 3;
  pthread_t thread;
  start_timer();
  pthread_create(&thread, NULL, churn, "thread");
  churn("main");
  pthread_join(thread, NULL);
  mkfifo("pipe", 0600);
  printf("%d\\n", open("pipe", O_WRONLY) < 0 && errno == EINTR);
}`;

test('a signal whose handler lacks SA_RESTART interrupts only the calls that block without the guard', async () => {
  const { copy, trace } = guarded({ 'app.c': WITH_SIGNALS });
  await copy.sh('gcc app.c -o app -pthread');
  expect(await trace().sh('./app')).toBe('1\n');
});

test.runIf(HAS_NAMESPACES)(
  'such a signal ends a connection to another machine that hangs, and no local one',
  async () => {
    const { copy, trace } = guarded({
      'app.py': `import ctypes, errno, fcntl, signal, socket, struct
def connect(family, address):
    with socket.socket(family) as client:
        libc.connect(client.fileno(), address, len(address))
    return ctypes.get_errno()
libc = ctypes.CDLL(None, use_errno=True)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
print({errno.errorcode[connect(socket.AF_UNIX, struct.pack("H5s", socket.AF_UNIX, b"none"))] for _ in range(2000)})
# In this network namespace, a listener with a full queue stands for a machine that does not answer.
server = socket.socket()
fcntl.ioctl(server, 0x8914, struct.pack("16sH22x", b"lo", 1))
fcntl.ioctl(server, 0x8916, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([192, 0, 2, 1])))
server.bind(("192.0.2.1", 80))
server.listen(0)
address = struct.pack("H", socket.AF_INET) + struct.pack("!H4s8x", 80, bytes([192, 0, 2, 1]))
print(errno.errorcode[[connect(socket.AF_INET, address) for _ in range(5)][-1]])
signal.setitimer(signal.ITIMER_REAL, 0)`,
    });
    expect(
      await trace().sh(`unshare -rn timeout -s KILL 60 /usr/bin/python3 -S ${copy.path('app.py')}`),
    ).toBe("{'ENOENT'}\nEINTR\n");
  },
);

test('a process with such a handler can still be stopped, and be traced by LeakSanitizer', async () => {
  const { copy, trace } = guarded({
    'app.c': `#include <signal.h>\n#include <stdlib.h>\nstatic void tick(int signal) {}
int main(void) { sigaction(SIGUSR1, &(struct sigaction){.sa_handler = tick}, 0); raise(SIGSTOP); return !malloc(7); }`,
  });
  await copy.sh('gcc -fsanitize=address app.c -o app');
  const stopped = `until grep -q '^State:.[Tt]' /proc/$!/status; do sleep 0.01; done; sleep 0.2; grep -q '^State:.[Tt]' /proc/$!/status`;
  const { stderr } = await trace().run(`./app & ${stopped}; kill -CONT $!; wait $!`);
  expect(stderr).toContain('7 byte(s) leaked');
});

test("it compiles without the kernel's definitions for user notification, and its files form no cycle", async () => {
  const { copy } = guarded({
    'old/linux/seccomp.h': `#define SECCOMP_SET_MODE_FILTER 1\n#define SECCOMP_RET_ALLOW 0x7fff0000U
struct seccomp_data { int nr; unsigned arch; unsigned long long instruction_pointer, args[6]; };`,
  });
  await copy.sh(`gcc -Iold -c ${REPOSITORY}/runtime/guard/*.c
    nm -A --defined-only -g *.o | awk '{ sub(/:.*/, "", $1); print $3, $1 }' | sort >defined
    nm -A -u *.o | awk '{ sub(/:.*/, "", $1); print $3, $1 }' | sort | join - defined | cut -d' ' -f2,3 | tsort >order`);
  expect(copy.read('order')).toMatch(/^main\.o\n/);
});
