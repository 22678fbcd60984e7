// What a first run, a second run and a recipe of `tune` cost, in the processor time of one plain build.
// usage: PGOKIT_BEFORE=FILE node benchmarks/reuse.js [runs | tests | tune]...
// PGOKIT_BEFORE is the built command line of the release to compare with. PROGRAMS narrows the programs, as in "lua jq".
// RECIPES is how many recipes of each search are timed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import readline from 'node:readline';
import { fetchProgram } from './programs.js';
import { buildWithFlags } from './script.js';
import { CLI, freshFolder, runParts, sh, summarize, timed, verdict } from './support.js';

/** A hot file of each program, and an edit that changes its code and keeps its results. */
const HOT_EDITS = {
  lua: ['src/lvm.c', '#define MAXTAGLOOP\t2000', '#define MAXTAGLOOP\t2001'],
  ninja: ['src/util.cc', 'kMaxPathComponents = 60', 'kMaxPathComponents = 61'],
  jq: ['src/jv.c', 'jvp_object_new(8)', 'jvp_object_new(16)'],
  ripgrep: ['crates/core/search.rs', 'preprocessor command failed', 'the preprocessor command failed'],
};
const PROGRAMS = process.env.PROGRAMS?.split(' ') ?? Object.keys(HOT_EDITS);
const BEFORE = process.env.PGOKIT_BEFORE;
if (!BEFORE) throw new Error('set PGOKIT_BEFORE to the dist/cli.js of the release to compare with');

const RECIPES = Number(process.env.RECIPES ?? 8);
const TICKS_PER_SECOND = 100;
const RUN = '"$PGOKIT" run --quiet --no-measure';

/**
 * A fresh checkout for one release, with no compiles in its cache. What a machine does only once, such as building pgokit's
 * helpers and probing its compilers, is done on a program of one line.
 */
function prepare(program, cli) {
  const label = cli === CLI ? 'now' : 'before';
  const { folder, config } = fetchProgram(program, `reuse-${label}`);
  const env = { PGOKIT: cli, XDG_CACHE_HOME: freshFolder(`reuse-cache-${label}`) };
  const small = freshFolder('reuse-small');
  const [source, text, build] = config.build.includes('cargo')
    ? ['a.rs', 'fn main() {}', 'rustc -O a.rs -o a']
    : ['a.c', 'int main(void) { return 0; }', 'cc -O2 a.c -o a && gcc -O2 a.c -o b && c++ -O2 a.c -o c'];
  fs.writeFileSync(path.join(small, source), text);
  sh(`${RUN} --build '${build}' --train ./a`, small, env);
  return { folder, config, env, cpu: async (line) => (await timed(line, folder, { env })).cpu };
}

const plainBuild = ({ folder, config, cpu }) =>
  cpu(buildWithFlags(folder, `${folder}-plain`, config.build, ''));

function report(label, ratios, most) {
  const mean = summarize(Object.values(ratios)).ratio;
  const each = Object.entries(ratios).map(([program, ratio]) => `${program} ${ratio.toFixed(2)}`);
  verdict(label, `${mean.toFixed(2)}, at most ${most} (${each.join(', ')})`, mean <= most);
}

async function runs() {
  const ratios = { comment: {}, moving: {}, edit: {}, first: {}, before: {} };
  for (const program of PROGRAMS) {
    const [now, before] = [prepare(program, CLI), prepare(program, BEFORE)];
    const [name, from, to] = HOT_EDITS[program];
    const file = path.join(now.folder, name);
    const edited = (change) => {
      const text = fs.readFileSync(file, 'utf8');
      if (change(text) === text) throw new Error(`the edit does not change ${file}`);
      fs.writeFileSync(file, change(text));
      return now.cpu(RUN);
    };
    const plain = await plainBuild(now);
    // Side by side, so that both meet the same load on the machine.
    const [first, old] = await Promise.all([now.cpu(RUN), before.cpu(RUN)]);
    const comment = await edited((text) => `${text}/* A new comment. */\n`);
    const edit = await edited((text) => text.replace(from, to));
    const moving = await edited((text) => `/* This moves every line. */\n${text}`);
    const seconds = { plain, first, before: old, comment, edit, moving };
    console.log(
      `${program}: ${Object.entries(seconds)
        .map(([what, cpu]) => `${what} ${cpu.toFixed(1)} s`)
        .join(', ')}`,
    );
    for (const row of ['comment', 'moving', 'edit', 'first']) ratios[row][program] = seconds[row] / plain;
    ratios.before[program] = first / old;
  }
  report('a second run after a new comment, in plain builds', ratios.comment, 0.8);
  report('a run after an edit to a hot file, in plain builds', ratios.edit, 1.8);
  report('a run after a comment that moves the code, in plain builds', ratios.moving, 1.8);
  report('a first run, in plain builds', ratios.first, 4);
  report('a first run, over that of the earlier release', ratios.before, 1);
}

async function tests() {
  const snappy = prepare('snappy', CLI);
  const plain = await plainBuild(snappy);
  report('a first run with tests, in plain builds', { snappy: (await snappy.cpu(RUN)) / plain }, 2);
}

/** The processor seconds of a running process, with those of the children that it has waited for. */
function cpuSecondsOf(pid) {
  const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return fields.slice(11, 15).reduce((ticks, field) => ticks + Number(field), 0) / TICKS_PER_SECOND;
}

/**
 * The mean processor time of the first recipes after plain PGO, each with its training and verification but without its
 * race. The search is followed by the lines that it prints as a stage starts and ends, and is then stopped.
 */
async function costOfRecipes({ folder, env }) {
  fs.appendFileSync(
    path.join(folder, 'pgokit.toml'),
    '[tune]\nchange_compiler = false\n[measure]\ntime = "1s"\n',
  );
  const child = spawn(env.PGOKIT, ['tune', '--budget', '10h'], {
    cwd: folder,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const closed = once(child, 'close');
  let [recipes, seconds, atStart] = [0, 0, 0];
  for await (const line of readline.createInterface(child.stderr)) {
    if (line.includes('from a clean copy')) break;
    if (/^PGO \+ .*\.\.\.$/.test(line)) atStart = cpuSecondsOf(child.pid);
    if (!/^[✓✗] PGO \+ /.test(line)) continue;
    const spent = cpuSecondsOf(child.pid) - atStart;
    console.log(`      ${path.basename(folder)}: ${spent.toFixed(1)} s, ${line.split('  ')[0]}`);
    seconds += spent;
    recipes += line.split(', beside ').length;
    if (recipes >= RECIPES) break;
  }
  child.kill('SIGKILL');
  await closed;
  if (recipes === 0) throw new Error(`the search in ${folder} tried nothing after plain PGO`);
  return seconds / recipes;
}

async function tune() {
  const ratios = {};
  for (const program of PROGRAMS) {
    const prepared = [CLI, BEFORE].map((cli) => prepare(program, cli));
    const [now, before] = await Promise.all(prepared.map(costOfRecipes));
    console.log(`${program}: ${now.toFixed(1)} s for each recipe, and before ${before.toFixed(1)} s`);
    ratios[program] = now / before;
  }
  report('each further recipe of tune, over that of the earlier release', ratios, 0.5);
}

await runParts({ runs, tests, tune });
