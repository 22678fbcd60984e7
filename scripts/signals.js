// Sends signals at random times to every command that builds, and checks what each one leaves behind. Linux only.
// usage: [SEED=7] node scripts/signals.js [COUNT] [COMMAND]...
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

const CLI = process.env.PGOKIT ?? fileURLToPath(new URL('../dist/cli.js', import.meta.url));
const SEED = process.env.SEED ?? '1';
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'];

/** The build and the workload each leave a process that only pgokit can end. The workload's is a daemon. */
const FILES = {
  'main.c': `#include <stdio.h>
unsigned work(unsigned);
int main(void) { unsigned sum = 0; for (unsigned n = 0; n < 1000; n++) sum += work(n); printf("%u\\n", sum); }
`,
  'work.c': 'unsigned work(unsigned n) { return n % 7 ? n : 1; }\n',
  Makefile: `CFLAGS = -O2
app: main.o work.o ; $(CC) -o $@ $^
install: app
\tcp app $(HOME)/bin && cp app $(HOME)/new && install work.c $(HOME)/include
\trm -r $(HOME)/opt/app && mkdir $(HOME)/opt/app && cp app $(HOME)/opt/app/app-2
`,
  '../home/bin/app': 'What was installed before.\n',
  '../home/include/work.c': 'An earlier header.\n',
  '../home/opt/app/app-1': 'An earlier release.\n',
  'notes/mine.txt': 'Not to be touched.\n',
  'pgokit.toml': `build = "sleep 600 >&- 2>&- & make -s $GOAL"
[[train]]
run = "setsid sleep 600 >&- 2>&- & ./app"
`,
};
const OUTPUT = '428572\n';
const PRODUCTS = ['app', 'main.o', 'work.o'];

const RUN = 'run --no-measure';
/** The signal goes to `target`. The commands that come `next` have to work, and leave the `optimized` program. */
const TRIALS = {
  run: { target: RUN, next: [RUN], optimized: '.pgokit/out/app' },
  tune: { target: 'tune --budget 5', next: [RUN], optimized: '.pgokit/out/app' },
  instrument: { target: 'instrument', next: ['instrument', 'train', 'optimize'], optimized: 'app' },
  train: { before: ['instrument'], target: 'train', next: ['train', 'optimize'], optimized: 'app' },
  optimize: { before: ['instrument', 'train'], target: 'optimize', next: ['optimize'], optimized: 'app' },
  exec: { before: ['instrument'], target: 'exec', next: ['exec'], plain: 'app' },
  stats: { target: 'stats', next: ['stats'] },
  size: { target: 'size --no-measure', next: ['size --no-measure --mode ir'] },
  coverage: { target: 'coverage', next: ['coverage'] },
  slow: { target: 'slow --no-replay', next: ['slow --no-replay'] },
};

const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-signals-')));
const [root, home, cache] = ['project', 'home', 'cache'].map((name) => path.join(scratch, name));
const MARK = `SIGNALS_FOLDER=${scratch}`;
const env = {
  PATH: process.env.PATH,
  HOME: home,
  XDG_CACHE_HOME: cache,
  // A compiler that is killed leaves its own temporary files.
  TMPDIR: path.join(cache, 'tmp'),
  SIGNALS_FOLDER: scratch,
};

/** Each choice has its own name, so a trial's signal does not depend on how often an earlier one came too late. */
const random = (...name) =>
  createHash('sha256')
    .update([SEED, ...name].join(' '))
    .digest()
    .readUInt32BE() /
  2 ** 32;

function check(isTrue, problem) {
  if (!isTrue) throw new Error(problem);
}

function start(program, args, more = {}) {
  const started = performance.now();
  const child = spawn(program, args, {
    cwd: root,
    env: { ...env, ...more },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let said = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (said += data));
  const stuck = setTimeout(() => {
    said += '\nIt was still running after two minutes.';
    child.kill('SIGABRT');
  }, 120_000);
  const ended = once(child, 'close').then(([status, signal]) => {
    clearTimeout(stuck);
    return { status, signal, said, milliseconds: performance.now() - started };
  });
  return { child, ended };
}

/** A build in a private copy also installs its program, which pgokit has to undo. One in place is the user's own affair. */
const pgokit = (command) =>
  start(process.execPath, [CLI, ...command.split(' ')], {
    GOAL: /^(instrument|train|optimize|exec)$/.test(command) ? 'app' : 'install',
  });

/** How long each command took when it last ran to its end. */
const durations = new Map();

async function succeed(command) {
  const { status, said, milliseconds } = await pgokit(command).ended;
  check(status === 0, `\`pgokit ${command}\` ended with status ${status}:\n${said}`);
  durations.set(command, milliseconds);
}

/** All that is outside pgokit's own folders. */
function fingerprint(spared) {
  const lines = [];
  const visit = (folder) => {
    for (const file of fs.readdirSync(folder).map((name) => path.join(folder, name))) {
      if ([cache, path.join(root, '.pgokit')].includes(file) || spared.includes(path.relative(root, file)))
        continue;
      const stats = fs.lstatSync(file);
      const content = stats.isFile() ? `${stats.mtimeMs} ${fs.readFileSync(file, 'base64')}` : '';
      lines.push(`${file} ${createHash('sha256').update(`${stats.mode} ${content}`).digest('hex')}`);
      if (stats.isDirectory()) visit(file);
    }
  };
  visit(scratch);
  return lines;
}

function checkUnchanged(before, after, when) {
  const changed = [...before, ...after].filter((line) => !(before.includes(line) && after.includes(line)));
  check(changed.length === 0, `These differ ${when}:\n${changed.join('\n')}`);
}

function readProcess(pid, name) {
  try {
    return fs.readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

async function checkNoSurvivors() {
  const survivors = () =>
    fs.readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && readProcess(pid, 'environ').includes(MARK));
  for (let round = 0; round < 100 && survivors().length > 0; round++) await sleep(50);
  const left = survivors();
  const lines = left.map((pid) => readProcess(pid, 'cmdline').replaceAll('\0', ' '));
  for (const pid of left) process.kill(Number(pid), 'SIGKILL');
  check(left.length === 0, `These processes survived:\n${lines.join('\n')}`);
}

async function checkProgram(name) {
  const file = path.join(root, name);
  check(!fs.readFileSync(file).includes('GCOV_PREFIX'), `${name} is instrumented.`);
  check((await start(file, []).ended).said === OUTPUT, `${name} does not work.`);
}

/** Returns when the signal was sent and how long the command then took, or nothing if the command ended first. */
async function attempt(trial, signal, toGroup, share) {
  const { before = [], target, next, optimized, plain } = trial;
  const isInPlace = (optimized ?? plain) === 'app';
  for (const name of PRODUCTS) fs.rmSync(path.join(root, name), { force: true });
  for (const command of before) await succeed(command);
  const spared = isInPlace ? PRODUCTS : [];
  const untouched = fingerprint(spared);

  const { child, ended } = pgokit(target);
  const delay = share * (durations.get(target) ?? 60_000);
  await Promise.race([sleep(delay, undefined, { ref: false }), ended]);
  const isRunning = child.exitCode === null && child.signalCode === null;
  if (isRunning) process.kill(toGroup ? -child.pid : child.pid, signal);
  const ending = await ended;
  if (ending.status === 0) durations.set(target, ending.milliseconds);
  const hasLanded = ending.signal === signal || ending.status === 128 + os.constants.signals[signal];
  check(hasLanded || ending.status === 0, `It ended with ${ending.signal ?? ending.status}:\n${ending.said}`);
  check(!/internal-error|system-error/.test(ending.said), ending.said);
  const deliversLeader = ending.said.includes('its leader is built for delivery');
  check(hasLanded || deliversLeader || ending.milliseconds - delay < 2000, 'It carried on after the signal.');
  await checkNoSurvivors();
  const now = fingerprint(spared);
  const isKnown = (line) => untouched.some((old) => old.split(' ')[0] === line.split(' ')[0]);
  // A killed build in place may leave half-made products, as make would. The next step has to clear those away.
  const isHalfMade = (line) => isInPlace && signal === 'SIGKILL' && line.startsWith(root) && !isKnown(line);
  checkUnchanged(
    untouched,
    now.filter((line) => !isHalfMade(line)),
    'after the signal',
  );
  if (
    fs.existsSync(path.join(root, '.pgokit/out/app')) &&
    !fs.existsSync(path.join(root, '.pgokit/out.previous'))
  )
    await checkProgram('.pgokit/out/app');
  if (!hasLanded) return undefined;

  for (const command of next) await succeed(command);
  if (optimized ?? plain) await checkProgram(optimized ?? plain);
  const { match } = JSON.parse(fs.readFileSync(path.join(root, '.pgokit/result.json'), 'utf8'));
  check(!optimized || match === 1, `The next run had a match of ${match}.`);
  await checkNoSurvivors();
  checkUnchanged(untouched, fingerprint(spared), 'after the next run');
  return { delay, wait: ending.milliseconds - delay };
}

const [count = '200', ...chosen] = process.argv.slice(2);
const names = chosen.length > 0 ? chosen : Object.keys(TRIALS);
check(
  Number(count) > 0 && names.every((name) => name in TRIALS),
  `Give a count, and any of: ${Object.keys(TRIALS).join(' ')}`,
);
fs.mkdirSync(env.TMPDIR, { recursive: true });
for (const [name, text] of Object.entries(FILES)) {
  fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
  fs.writeFileSync(path.join(root, name), text);
}
// The first run proves the compiler, and so takes longer than the rest will.
await succeed(RUN);

let failures = 0;
for (let index = 0; index < Number(count); index++) {
  const name = names[index % names.length];
  const signal = SIGNALS[Math.floor(random(index, 'signal') * SIGNALS.length)];
  const toGroup = random(index, 'group') < 0.5;
  const label = `${index + 1} ${name}: ${signal} to the ${toGroup ? 'group' : 'process'}`;
  try {
    let landed;
    for (let tries = 0; !landed; tries++) {
      check(tries < 10, 'No signal landed in ten tries.');
      // A command that has not run yet is left to end, which gives its duration.
      const share = durations.has(TRIALS[name].target) ? random(index, tries) : 1;
      landed = await attempt(TRIALS[name], signal, toGroup, share);
    }
    console.log(
      `ok    ${label} at ${Math.round(landed.delay)} ms, ended ${Math.round(landed.wait)} ms later`,
    );
  } catch (cause) {
    failures++;
    console.log(`FAIL  ${label}\n${cause.message.replace(/^/gm, '      ')}`);
  }
}
console.log(`seed ${SEED}: ${count - failures} of ${count} passed${failures > 0 ? `; see ${scratch}` : ''}`);
if (failures > 0) process.exitCode = 1;
else {
  await succeed('clean');
  fs.rmSync(scratch, { recursive: true });
}
