// Builds real programs as released, by each rival method and with pgokit, and measures them side by side.
// The figures are from each program's third.sh, which no training and no search sees, or else from its bench.
// The Rust programs need `cargo install cargo-pgo`. Builds are kept: pgokit's until pgokit changes.
// `--prepare` makes only the builds that it names, and measures nothing. EARLIER is another pgokit, whose search is counted too.
// usage: node benchmarks/compare.js [--minutes 10 | --no-tune] [--rounds N | --prepare BUILD,...] [PROGRAM | FOLDER]...
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { fetchMimalloc, fetchProgram } from './programs.js';
import * as rivals from './rivals.js';
import { CLI, quote, race, sh, show, verdict, WORK } from './support.js';

const PROGRAMS = [
  ...['lua', 'sqlite', 'ninja', 'tcc', 'bzip2', 'mujs', 'jq', 'nasm'],
  ...['cpython', 'ripgrep', 'csv-query', 'gopher-lua', 'shfmt'],
];
const GOALS = { 'C and C++': 1.12, 'C and C++ with an allocator': 1.2, CPython: 1, Rust: 1.08 };
const [RUN_TO_RIVAL, RECIPES_TO_EARLIER] = [0.98, 3];
const { EARLIER } = process.env;

const { values: options, positionals } = parseArgs({
  options: {
    minutes: { type: 'string' },
    'no-tune': { type: 'boolean' },
    prepare: { type: 'string' },
    rounds: { type: 'string', default: '20' },
  },
  allowPositionals: true,
});
const pgokitVersion = createHash('sha256').update(fs.readFileSync(CLI)).digest('hex');

/** Fills `tree` with the released one, and with what pgokit delivers in the place of its artifacts. */
function deliver(command, project, tree, released, cli = CLI) {
  sh(
    `"$PGOKIT" ${command} >${quote(`${tree}.log`)} 2>&1 && cp .pgokit/result.json ${quote(`${tree}-result.json`)}`,
    project,
    { PGOKIT: cli },
  );
  sh(`rm -rf ${quote(tree)} && cp -a ${quote(released)} ${quote(tree)}`);
  sh(`cp -a --remove-destination .pgokit/out/. ${quote(tree)}`, project);
}

const byPgokit =
  (command, cli = CLI) =>
  ({ folder }, tree, { released }) => {
    const project = `${tree}-project`;
    sh(`rm -rf ${quote(project)} && cp -a ${quote(folder)} ${quote(project)}`);
    const allocators = `\n[allocators]\nmimalloc = ${JSON.stringify(fetchMimalloc())}\n`;
    if (cli === CLI) fs.appendFileSync(path.join(project, 'pgokit.toml'), allocators);
    deliver(command, project, tree, released, cli);
  };

/** Goes on from the search that was not allowed one, and so needs less time. */
const withAllocator =
  (budget) =>
  (_program, tree, { released, tune }) => {
    const config = path.join(`${tune}-project`, 'pgokit.toml');
    if (!fs.readFileSync(config, 'utf8').includes('[tune]'))
      fs.appendFileSync(config, '[tune]\nallow = ["allocator"]\n');
    deliver(`tune --resume ${budget}`, path.dirname(config), tree, released);
  };

function kindOf(name, { config }) {
  if (name === 'cpython') return 'CPython';
  return { cargo: 'Rust', go: 'Go' }[config.build.split(' ')[0]] ?? 'C and C++';
}

/** Each way to build a program of this kind. */
function methodsFor(kind) {
  const minutes = (share) => (options.minutes ? `--budget ${Math.round(60 * share * options.minutes)}s` : '');
  const budget = minutes(1);
  const run = byPgokit('run --no-measure');
  const tuned = (others) =>
    !options['no-tune'] && {
      tune: byPgokit(`tune ${budget}`),
      ...(EARLIER && { earlier: byPgokit(`tune ${budget}`, EARLIER) }),
      ...others,
    };
  return {
    'C and C++': {
      'by-hand': rivals.gccByHand,
      run,
      ...tuned({ 'tune-allocator': withAllocator(minutes(1 / 2)) }),
    },
    CPython: { 'its-own': rivals.ownOptimizations, ...tuned() },
    Rust: { 'cargo-pgo': rivals.cargoPgo, 'cargo-pgo-bolt': rivals.cargoPgoWithBolt, run, ...tuned() },
    // No recipe applies to Go.
    Go: { 'by-hand': rivals.goByHand, run },
  }[kind];
}

function buildAll(name, program, kind) {
  const methods = Object.entries({ released: rivals.released, ...methodsFor(kind) });
  const [trees, seconds] = [{}, {}];
  for (const [method, build] of methods) {
    const tree = path.join(WORK, `${name}-${method}`);
    const stamp = `${tree}.json`;
    const search = /^(tune|earlier)/.test(method) ? [options.minutes, method === 'earlier' && EARLIER] : [];
    const inputs = JSON.stringify([program.config, /^(run|tune)/.test(method) && pgokitVersion, ...search]);
    const kept = () => fs.existsSync(stamp) && JSON.parse(fs.readFileSync(stamp, 'utf8'));
    if (kept().inputs !== inputs && (options.prepare?.split(',').includes(method) ?? true)) {
      fs.rmSync(stamp, { force: true });
      const started = performance.now();
      build(program, tree, trees);
      fs.writeFileSync(stamp, JSON.stringify({ inputs, seconds: (performance.now() - started) / 1000 }));
    }
    [trees[method], seconds[method]] = [tree, kept().seconds];
  }
  return { trees, seconds };
}

/** Returns how many recipes it got through. One that the end of the time cut short does not count. */
function describeSearch(name, method, tree, seconds) {
  const { recipes } = JSON.parse(fs.readFileSync(`${tree}-result.json`, 'utf8'));
  const count = recipes.filter(({ outcome }) => outcome !== 'dropped').length;
  const winner = recipes.find(({ outcome }) => outcome === 'won').name;
  console.log(`      ${name}, ${method}: ${winner}, of ${count} recipes in ${seconds.toFixed(0)} s`);
  return count;
}

console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
const gains = Object.fromEntries(Object.keys(GOALS).map((kind) => [kind, []]));
for (const given of positionals.length > 0 ? positionals : PROGRAMS) {
  const name = path.basename(given);
  const program = fetchProgram(given, `source-${process.pid}`);
  const kind = kindOf(name, program);
  const { trees, seconds } = buildAll(name, program, kind);
  const hasThird = fs.existsSync(path.join(program.folder, 'workloads/third.sh'));
  fs.rmSync(program.folder, { recursive: true });
  if (options.prepare) continue;

  const workload = hasThird ? 'sh workloads/third.sh' : program.config.bench[0].run;
  const speedup = await race(trees, workload, Number(options.rounds));
  for (const method of Object.keys(trees).slice(1))
    console.log(`      ${name}, ${method} over released: ${show(speedup(method, 'released'))}`);

  const [, plainRival] = Object.keys(trees);
  const withBolt = kind === 'Rust' && speedup('cargo-pgo-bolt', plainRival).ratio > 1;
  const rival = withBolt ? 'cargo-pgo-bolt' : plainRival;
  const atLeast = (method, other, goal) => {
    const measured = speedup(method, other);
    verdict(`${name}, ${method} over ${other}`, show(measured), measured.ratio >= goal(measured));
  };
  if (trees.run) atLeast('run', plainRival, () => RUN_TO_RIVAL);
  const counts = {};
  for (const method of ['earlier', 'tune', 'tune-allocator'].filter((method) => trees[method])) {
    counts[method] = describeSearch(name, method, trees[method], seconds[method]);
    console.log(`      ${name}, ${method} over ${rival}: ${show(speedup(method, rival))}`);
    if (method === 'earlier') continue;
    if (trees.run) atLeast(method, 'run', ({ spread }) => 1 - spread);
    gains[method === 'tune' ? kind : `${kind} with an allocator`].push(speedup(method, rival).ratio);
  }
  const pace = counts.tune / counts.earlier;
  if (pace)
    verdict(`${name}, recipes over the earlier search's`, pace.toFixed(2), pace >= RECIPES_TO_EARLIER);
}
for (const [kind, ratios] of Object.entries(gains).filter(([, ratios]) => ratios.length > 0)) {
  const mean = ratios.reduce((a, b) => a * b) ** (1 / ratios.length);
  verdict(`${kind}, geometric mean of tune over its rival`, mean.toFixed(3), mean >= GOALS[kind]);
}
