// The rules of an undo, with the real guard and real files, but with no build.
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { finishRun, openInstalls, recoverRun, tracesIn } from '../src/guard/recovery.js';
import { SupervisedTrace } from '../src/guard/supervised-trace.js';
import { REPOSITORY } from './support/project.js';

const top = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-test-')));
const [GUARD, COPY] = [path.join(top, 'guard'), path.join(top, 'copy')];
beforeAll(() => {
  const line = `gcc -static ${REPOSITORY}/runtime/guard/*.c -o guard; mkdir copy; echo header >copy/app.h
    echo 'int main(void) { return 41; }' >old.c; gcc old.c -o old; sed s/41/42/ old.c >new.c; gcc new.c -o copy/app`;
  execFileSync('sh', ['-ec', line], { cwd: top });
});
afterAll(() => fs.rmSync(top, { recursive: true }));
afterEach(() => vi.restoreAllMocks());

const sh = (cwd, line, launcher = []) => {
  const [program, ...args] = [...launcher, 'sh', '-c', line];
  return spawnSync(program, args, { cwd, env: { PATH: '/usr/bin:/bin', COPY, OLD: `${top}/old` } });
};

/** Each path below `root`, with its content. */
function contents(root) {
  const found = {};
  const visit = (folder) => {
    for (const name of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
      const file = path.join(folder, name);
      const stats = fs.lstatSync(file);
      const text = stats.isFile()
        ? fs.readFileSync(file, 'latin1')
        : stats.isDirectory()
          ? '/'
          : `-> ${fs.readlinkSync(file)}`;
      const known = ['old', 'copy/app'].find(
        (each) => text === fs.readFileSync(path.join(top, each), 'latin1'),
      );
      found[path.relative(root, file)] = known ? `<${known}>` : text;
      if (stats.isDirectory()) visit(file);
    }
  };
  visit(root);
  return found;
}

/** A prefix that `setUp` has filled, and a run whose commands start in it. */
function run(setUp, { prefix, cache = fs.mkdtempSync(path.join(top, 'cache-')) } = {}) {
  prefix ??= fs.mkdtempSync(path.join(top, 'prefix-'));
  sh(prefix, `${setUp}\nfind . -type f -exec touch -d '1 hour ago' {} +`);
  fs.mkdirSync(path.join(cache, 'runs'), { recursive: true });
  const folder = fs.mkdtempSync(path.join(cache, 'runs', 'view-project-'));
  const { installs, built } = openInstalls(folder, []);
  built.add(path.join(COPY, 'app'));
  installs.changes.mark('copy', [COPY], String(Infinity));
  let count = 0;
  return {
    ...{ prefix, cache, folder, installs, before: contents(prefix) },
    async command(line, { builds = true } = {}) {
      const plan = {
        original: path.join(top, 'none'),
        copy: COPY,
        installs: installs.changes.journal.folder,
        own: [cache],
      };
      const trace = new SupervisedTrace(
        GUARD,
        path.join(tracesIn(folder), String(count++)),
        { ...plan, builds, owner: process.pid, daemons: folder },
        {},
      );
      sh(prefix, line, await trace.prepare());
      installs.changes.update();
      return trace;
    },
    finish: () => finishRun(folder, installs),
    now: () => contents(prefix),
    rescued: () => Object.values(contents(path.join(cache, 'rescued'))).filter((text) => text !== '/'),
  };
}

const OLD_RELEASE = `mkdir -p opt/app/lib bin include; cp $OLD opt/app/app-1; ln -s app-1 opt/app/app; echo plug-in >opt/app/lib/x
  cp $OLD bin/app; ln bin/app bin/alias; echo old header >include/app.h; tar czf app.tgz bin/app; echo notes >notes`;

test.for([
  'install -s $COPY/app bin/app; cp $COPY/app.h include',
  'cp $COPY/app bin/app; cp $COPY/app.h include/new.h',
  'rm -rf opt/app; mkdir opt/app; cp $COPY/app opt/app/app-2; ln -s app-2 opt/app/app',
  'mv opt/app opt/app.old; mkdir opt/app; cp $COPY/app opt/app; chmod -x opt/app.old/app-1',
  'mkdir opt/2; cp $COPY/app opt/2; rm -r opt/app; ln -s 2 opt/app',
  'mv bin/app bin/app.old; cp $COPY/app bin/app.old',
  'mkdir -p new/bin new/share/empty; mv notes new/bin/app; install $COPY/app new/bin',
  'tar czf app.tgz -C $COPY app',
  'xz -c $COPY/app >app.tgz',
  'rm bin/alias; ln -sf $COPY/app bin/app',
])('`%s` is undone whole, and leaves nothing to rescue', async (line) => {
  const { command, finish, before, now, rescued } = run(OLD_RELEASE);
  await command(`${line}; cp $COPY/app bin/app`);
  expect((await finish()).map(({ id }) => id)).toEqual(['install-undone']);
  expect([now(), rescued()]).toEqual([before, []]);
});

test('data that a command moves, rotates or writes beside an install stays as the command left it', async () => {
  const { command, finish, before, now, rescued } = run(
    'mkdir bin share; echo notes >.notes; echo one >share/log',
  );
  await command(
    `install $COPY/app bin; mv .notes share/notes; echo two >>share/log; mv share/log share/log.1
    echo result >share/result; echo result >bin/result`,
    { builds: false },
  );
  await finish();
  expect([now(), rescued()]).toEqual([
    {
      bin: '/',
      share: '/',
      'share/notes': before['.notes'],
      'share/log.1': 'one\ntwo\n',
      'share/result': 'result\n',
      'bin/result': 'result\n',
    },
    [],
  ]);
});

test('what an installer generates goes with the install, into the rescue folder that is named', async () => {
  const { command, finish, before, now, rescued, cache } = run(
    'mkdir -p site/app-1.info; echo 1 >site/app-1.info/RECORD',
  );
  await command(`python3 -Sc 'import os, shutil; shutil.rmtree("site/app-1.info"); os.mkdir("site/app-2.info")
open("site/app-2.info/RECORD", "w").write("2"); shutil.copy(os.environ["COPY"] + "/app", "site/app.so")'`);
  const diagnostics = await finish();
  expect([now(), rescued()]).toEqual([before, ['2']]);
  expect(diagnostics.find(({ id }) => id === 'files-rescued').message).toContain(`${cache}/rescued/`);
});

test.for([
  ['sed s/header/made/ $COPY/app.h >include/app.h', ['made\n']],
  ['rm -r include/* opt/app/lib', []],
  ['tar czf app.tgz -C $COPY app; echo sum >notes', ['sum\n']],
])("what a build command replaces in the program's prefix is restored: `%s`", async ([line, generated]) => {
  const { command, finish, before, now, rescued } = run(OLD_RELEASE);
  await command(`install $COPY/app bin; ${line}`);
  await finish();
  expect([now(), rescued()]).toEqual([before, generated]);
});

test("a workload's output stays although it equals a file of the project, and what its install overwrote is rescued", async () => {
  const { command, finish, now, rescued } = run(OLD_RELEASE);
  await command('install $COPY/app bin; cat $COPY/app.h >result; echo made >include/app.h', {
    builds: false,
  });
  await command('cp $COPY/app.h used.h', { builds: false });
  expect((await finish()).map(({ severity }) => severity)).toEqual(['note', 'warning']);
  expect(now()).toMatchObject({ 'bin/app': '<old>', result: 'header\n', 'used.h': 'header\n' });
  expect(rescued()).toEqual(['old header\n']);
});

test('an uninstall in one command and an install in the next are undone together', async () => {
  const { command, finish, before, now } = run(OLD_RELEASE);
  await command('rm -r opt/app');
  await command('mkdir opt/app; cp $COPY/app opt/app');
  await finish();
  expect(now()).toEqual(before);
});

test('an original that cannot be restored is rescued, and the warning says where', async () => {
  const { command, finish, now, prefix } = run(OLD_RELEASE);
  await command('cp $COPY/app bin/app; cp $COPY/app.h include');
  const rename = fs.renameSync;
  vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
    if (to === `${prefix}/bin/app`) throw Object.assign(new Error('full'), { code: 'ENOSPC' });
    rename(from, to);
  });
  const diagnostics = await finish();
  expect(diagnostics.map(({ id }) => id)).toEqual(['install-left']);
  const [, kept] = /bin\/app: ENOSPC\. The earlier file is (.*)/.exec(diagnostics[0].detail);
  expect(fs.readFileSync(kept).equals(fs.readFileSync(`${top}/old`))).toBe(true);
  expect([now()['bin/app'], now()['include/app.h']]).toEqual([undefined, 'old header\n']);
});

test("a second run cannot install over the first one's install", async () => {
  const first = run(OLD_RELEASE);
  const second = run('exit', first);
  await first.command('cp $COPY/app bin/app');
  const trace = await second.command('cp $COPY/app.h include; cp $COPY/app bin/app');
  expect(() => trace.check()).toThrow(/bin\/app, which another run of pgokit has installed/);
  await first.finish();
  await second.finish();
  expect(first.now()).toEqual(first.before);
});

/** From the `calls`th change to a file onwards, every change fails, as if the process were dead. */
function dieAfter(calls) {
  for (const name of 'renameSync unlinkSync rmSync rmdirSync mkdirSync linkSync copyFileSync symlinkSync appendFileSync'.split(
    ' ',
  )) {
    const real = fs[name];
    vi.spyOn(fs, name).mockImplementation((...args) => {
      if (calls-- <= 0) throw new Error('killed');
      return real(...args);
    });
  }
}

test('no sequence of changes, edits by the user and kills loses content or leaves the build installed', async () => {
  const name = fc.constantFrom(
    'bin/app',
    'bin/alias',
    'opt/app',
    'opt/app/app',
    'opt/app/lib/x',
    'include/app.h',
    'notes',
    'new',
    'new/app',
  );
  const change = fc.oneof(
    fc.tuple(fc.constantFrom('echo TEXT >', 'echo TEXT >>', 'rm -rf', 'mkdir -p'), name),
    fc.tuple(fc.constantFrom('mv -T', 'ln -T', 'ln -sfT'), name, name),
  );
  const install = fc.tuple(
    fc.constantFrom('cp -T $COPY/app', 'install -DT $COPY/app', 'cp -T $COPY/app.h'),
    name,
  );
  const step = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({ command: fc.array(fc.oneof(change, install), { minLength: 1, maxLength: 4 }) }),
    },
    {
      weight: 2,
      arbitrary: fc.record({ user: fc.tuple(fc.constantFrom('echo TEXT >', 'echo TEXT >>'), name) }),
    },
    { weight: 1, arbitrary: fc.constant({ takesTurns: true }) },
  );
  const kill = fc.option(fc.nat(25), { freq: 3 });
  async function keepsItsRules(steps, killAfter) {
    const { command, finish, installs, folder, prefix, before, now, rescued } = run(OLD_RELEASE);
    const texts = (files) =>
      Object.values(files).filter(
        (text) => !/^(\/$|->|<copy|header\n$)/.test(text) && !text.startsWith('\x7fELF'),
      );
    /** What was there when an undo began, which the commands and the user had therefore not destroyed themselves. */
    const precious = new Set();
    const beforeUndo = () => texts(now()).forEach((text) => precious.add(text));
    let count = 0;
    const line = (words) => words.join(' ').replace('TEXT', () => `text-${count++}`);
    for (const each of steps) {
      if (each.command) await command(each.command.map(line).join('\n'));
      else if (each.user) sh(prefix, line(each.user));
      else {
        beforeUndo();
        const installed = now();
        installs.reinstate(await installs.undo(path.join(folder, 'lifted')));
        if (installs.outcome.failed.size === 0) expect(now()).toEqual(installed);
        // Commands may now destroy it, so it is checked here.
        expect([...Object.values(now()), ...rescued()]).toEqual(expect.arrayContaining([...precious]));
        precious.clear();
      }
    }
    beforeUndo();
    const installed = now();
    if (killAfter === null) await finish();
    else {
      dieAfter(killAfter);
      await finish().catch(() => undefined);
      vi.restoreAllMocks();
      await recoverRun(folder);
    }
    const [after, kept] = [now(), rescued()];
    expect([...Object.values(after), ...kept]).toEqual(expect.arrayContaining([...precious]));
    const uses = (verb) =>
      steps.some(({ command = [], user = [] }) => [...command, user].some(([each]) => each === verb));
    // Writing through a new hard link to a data file changes that file under a name that the guard does not know.
    if (!uses('ln -T')) expect(Object.values(after)).not.toContain('<copy/app>');
    expect(fs.existsSync(folder)).toBe(false);
    if (steps.some(({ command }) => !command) || uses('ln -T') || uses('echo TEXT >>')) return;
    for (const [file, text] of Object.entries(before))
      if (installed[file] === '<copy/app>' && text !== '/')
        expect([after[file], ...kept], file).toContain(text);
  }
  await fc.assert(fc.asyncProperty(fc.array(step, { maxLength: 6, size: 'max' }), kill, keepsItsRules), {
    numRuns: Number(process.env.RUNS ?? 80),
  });
});
