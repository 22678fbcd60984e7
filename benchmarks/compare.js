// Builds real programs as released, by each rival method and with pgokit, and measures them side by side.
// The figures are from each program's third.sh, which no training and no search sees, or else from its bench.
// The Rust programs need `cargo install cargo-pgo`. Builds are kept: pgokit's until pgokit changes.
// usage: node benchmarks/compare.js [--budget 10m | --no-tune] [--rounds N] [PROGRAM | FOLDER]...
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
  ...['ripgrep', 'csv-query', 'gopher-lua', 'shfmt'],
];
const GOALS = { 'C and C++': 1.12, 'C and C++ with an allocator': 1.2, Rust: 1.08, runToRival: 0.98 };

const { values: options, positionals } = parseArgs({
  options: {
    budget: { type: 'string' },
    'no-tune': { type: 'boolean' },
    rounds: { type: 'string', default: '20' },
  },
  allowPositionals: true,
});
const pgokitVersion = createHash('sha256').update(fs.readFileSync(CLI)).digest('hex');

/** Fills `tree` with the released one, and with what pgokit delivers in the place of its artifacts. */
function deliver(command, project, tree, released) {
  sh(
    `"$PGOKIT" ${command} >${quote(`${tree}.log`)} 2>&1 && cp .pgokit/result.json ${quote(`${tree}-result.json`)}`,
    project,
  );
  sh(`rm -rf ${quote(tree)} && cp -a ${quote(released)} ${quote(tree)}`);
  sh(`cp -a --remove-destination .pgokit/out/. ${quote(tree)}`, project);
}

const byPgokit =
  (command) =>
  ({ folder }, tree, { released }) => {
    const project = `${tree}-project`;
    sh(`rm -rf ${quote(project)} && cp -a ${quote(folder)} ${quote(project)}`);
    fs.appendFileSync(
      path.join(project, 'pgokit.toml'),
      `\n[allocators]\nmimalloc = ${JSON.stringify(fetchMimalloc())}\n`,
    );
    deliver(command, project, tree, released);
  };

/** Goes on from the search that was not allowed one. */
const withAllocator =
  (budget) =>
  (_program, tree, { released, tune }) => {
    const config = path.join(`${tune}-project`, 'pgokit.toml');
    if (!fs.readFileSync(config, 'utf8').includes('[tune]'))
      fs.appendFileSync(config, '[tune]\nallow = ["allocator"]\n');
    deliver(`tune --resume ${budget}`, path.dirname(config), tree, released);
  };

const isGo = ({ config }) => config.build.startsWith('go ');

function buildAll(name, program, isRust) {
  const budget = options.budget ? `--budget ${quote(options.budget)}` : '';
  const methods = {
    released: rivals.released,
    ...(isRust
      ? { 'cargo-pgo': rivals.cargoPgo, 'cargo-pgo-bolt': rivals.cargoPgoWithBolt }
      : { 'by-hand': isGo(program) ? rivals.goByHand : rivals.gccByHand }),
    run: byPgokit('run --no-measure'),
    // No recipe applies to Go.
    ...(!options['no-tune'] &&
      !isGo(program) && {
        tune: byPgokit(`tune ${budget}`),
        ...(!isRust && { 'tune-allocator': withAllocator(budget) }),
      }),
  };
  const [trees, seconds] = [{}, {}];
  for (const [method, build] of Object.entries(methods)) {
    const tree = path.join(WORK, `${name}-${method}`);
    const stamp = `${tree}.json`;
    const inputs = JSON.stringify([program.config, /^(run|tune)/.test(method) && pgokitVersion]);
    const kept = () => fs.existsSync(stamp) && JSON.parse(fs.readFileSync(stamp, 'utf8'));
    if (kept().inputs !== inputs) {
      fs.rmSync(stamp, { force: true });
      const started = performance.now();
      build(program, tree, trees);
      fs.writeFileSync(stamp, JSON.stringify({ inputs, seconds: (performance.now() - started) / 1000 }));
    }
    [trees[method], seconds[method]] = [tree, kept().seconds];
  }
  return { trees, seconds };
}

function describeSearch(name, method, tree, seconds) {
  const { recipes } = JSON.parse(fs.readFileSync(`${tree}-result.json`, 'utf8'));
  const winner = recipes.find(({ outcome }) => outcome === 'won').name;
  console.log(`      ${name}, ${method}: ${winner}, of ${recipes.length} recipes in ${seconds.toFixed(0)} s`);
}

console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
const gains = { 'C and C++': [], 'C and C++ with an allocator': [], Rust: [] };
for (const given of positionals.length > 0 ? positionals : PROGRAMS) {
  const name = path.basename(given);
  const program = fetchProgram(given, 'source');
  const isRust = program.config.build.startsWith('cargo');
  const { trees, seconds } = buildAll(name, program, isRust);
  const hasThird = fs.existsSync(path.join(program.folder, 'workloads/third.sh'));
  const workload = hasThird ? 'sh workloads/third.sh' : program.config.bench[0].run;
  const speedup = await race(trees, workload, Number(options.rounds));
  for (const method of Object.keys(trees).slice(1))
    console.log(`      ${name}, ${method} over released: ${show(speedup(method, 'released'))}`);

  const withBolt = isRust && speedup('cargo-pgo-bolt', 'cargo-pgo').ratio > 1;
  const rival = withBolt ? 'cargo-pgo-bolt' : isRust ? 'cargo-pgo' : 'by-hand';
  const atLeast = (method, other, goal) => {
    const measured = speedup(method, other);
    verdict(`${name}, ${method} over ${other}`, show(measured), measured.ratio >= goal(measured));
  };
  atLeast('run', isRust ? 'cargo-pgo' : 'by-hand', () => GOALS.runToRival);
  const kinds = { tune: isRust ? 'Rust' : 'C and C++', 'tune-allocator': 'C and C++ with an allocator' };
  for (const [method, kind] of Object.entries(kinds).filter(([method]) => trees[method])) {
    describeSearch(name, method, trees[method], seconds[method]);
    atLeast(method, 'run', ({ spread }) => 1 - spread);
    console.log(`      ${name}, ${method} over ${rival}: ${show(speedup(method, rival))}`);
    gains[kind].push(speedup(method, rival).ratio);
  }
}
for (const [kind, ratios] of Object.entries(gains).filter(([, ratios]) => ratios.length > 0)) {
  const mean = ratios.reduce((a, b) => a * b) ** (1 / ratios.length);
  verdict(`${kind}, geometric mean of tune over its rival`, mean.toFixed(3), mean >= GOALS[kind]);
}
