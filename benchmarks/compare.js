// Builds real programs as released, by each rival method and with pgokit, and measures them side by side.
// The Rust programs need `cargo install cargo-pgo`. Builds are kept: pgokit's until pgokit changes.
// usage: node benchmarks/compare.js [--budget 10m | --no-tune] [--rounds N] [PROGRAM | FOLDER]...
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { fetchProgram, resultOf } from './programs.js';
import * as rivals from './rivals.js';
import { CLI, quote, race, sh, show, verdict, WORK } from './support.js';

const PROGRAMS = ['lua', 'sqlite', 'ninja', 'tcc', 'bzip2', 'ripgrep', 'csv-query', 'gopher-lua', 'shfmt'];
/** The best recipe that is known for a program, made by hand. */
const EXPERT = { lua: rivals.clangInContext, sqlite: rivals.clangWithBolt, ninja: rivals.clangInContext };
const GOALS = { 'C and C++': 1.1, Rust: 1.05, toExpert: 0.98, inPlainBuilds: 120 };

const { values: options, positionals } = parseArgs({
  options: {
    budget: { type: 'string' },
    'no-tune': { type: 'boolean' },
    rounds: { type: 'string', default: '20' },
  },
  allowPositionals: true,
});
const pgokitVersion = createHash('sha256').update(fs.readFileSync(CLI)).digest('hex');

/** The released tree, with what pgokit delivers in the place of its artifacts. */
const byPgokit =
  (command) =>
  ({ folder }, tree, { released }) => {
    const project = `${tree}-project`;
    sh(`rm -rf ${quote(project)} ${quote(tree)} && cp -a ${quote(folder)} ${quote(project)}`);
    sh(`"$PGOKIT" ${command} >../${quote(path.basename(project))}.log 2>&1`, project);
    sh(`cp -a ${quote(released)} ${quote(tree)}`);
    sh(`cp -a --remove-destination .pgokit/out/. ${quote(tree)}`, project);
  };

const isGo = ({ config }) => config.build.startsWith('go ');

function buildAll(name, program, isRust) {
  const budget = options.budget ? `--budget ${quote(options.budget)}` : '';
  const methods = {
    released: rivals.released,
    ...(isRust
      ? { 'cargo-pgo': rivals.cargoPgo, 'cargo-pgo-bolt': rivals.cargoPgoWithBolt }
      : { 'by-hand': isGo(program) ? rivals.goByHand : rivals.gccByHand }),
    ...(EXPERT[name] && { expert: EXPERT[name] }),
    run: byPgokit('run --no-measure'),
    // No recipe applies to Go.
    ...(!options['no-tune'] && !isGo(program) && { tune: byPgokit(`tune ${budget}`) }),
  };
  const [trees, seconds] = [{}, {}];
  for (const [method, build] of Object.entries(methods)) {
    const tree = path.join(WORK, `${name}-${method}`);
    const stamp = `${tree}.json`;
    const inputs = JSON.stringify([program.config, /^(run|tune)$/.test(method) && pgokitVersion]);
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

function describeSearch(name, tree, seconds) {
  const { recipes } = resultOf(`${tree}-project`);
  const cost = seconds.tune / seconds.released;
  const winner = recipes.find(({ outcome }) => outcome === 'won').name;
  const effort = `${recipes.length} recipes in ${seconds.tune.toFixed(0)} s, or ${cost.toFixed(0)} plain builds`;
  verdict(`${name}, the search`, `${winner}, of ${effort}`, cost <= GOALS.inPlainBuilds);
}

console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
const gains = { 'C and C++': [], Rust: [] };
for (const given of positionals.length > 0 ? positionals : PROGRAMS) {
  const name = path.basename(given);
  const program = fetchProgram(given, 'source');
  const isRust = program.config.build.startsWith('cargo');
  const { trees, seconds } = buildAll(name, program, isRust);
  const speedup = await race(trees, program.config.bench[0].run, Number(options.rounds));
  for (const method of Object.keys(trees).slice(1))
    console.log(`      ${name}, ${method} over released: ${show(speedup(method, 'released'))}`);

  const withBolt = isRust && speedup('cargo-pgo-bolt', 'cargo-pgo').ratio > 1;
  const rival = withBolt ? 'cargo-pgo-bolt' : isRust ? 'cargo-pgo' : 'by-hand';
  const atLeast = (method, other, goal) => {
    const measured = speedup(method, other);
    verdict(`${name}, ${method} over ${other}`, show(measured), measured.ratio >= goal(measured));
  };
  atLeast('run', isRust ? 'cargo-pgo' : 'by-hand', () => GOALS.toExpert);
  if (!trees.tune) continue;
  describeSearch(name, trees.tune, seconds);
  atLeast('tune', 'run', ({ spread }) => 1 - spread);
  if (trees.expert) atLeast('tune', 'expert', () => GOALS.toExpert);
  console.log(`      ${name}, tune over ${rival}: ${show(speedup('tune', rival))}`);
  gains[isRust ? 'Rust' : 'C and C++'].push(speedup('tune', rival).ratio);
}
for (const [kind, ratios] of Object.entries(gains).filter(([, ratios]) => ratios.length > 0)) {
  const mean = ratios.reduce((a, b) => a * b) ** (1 / ratios.length);
  verdict(`${kind}, geometric mean of tune over its rival`, mean.toFixed(3), mean >= GOALS[kind]);
}
