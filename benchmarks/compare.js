// Builds real programs as released, by each rival method and with pgokit, and measures them side by side.
// The figures are from each program's third.sh, which no training and no search sees, or else from its bench.
// The Rust programs need `cargo install cargo-pgo`. Builds are kept: pgokit's until pgokit changes.
// `--builds` is each search's budget, in plain builds. `--prepare` makes only the builds that it names, and measures nothing.
// usage: node benchmarks/compare.js [--builds 40 | --no-tune] [--rounds N | --prepare BUILD,...] [PROGRAM | FOLDER]...
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { stringify } from 'smol-toml';
import { fetchMimalloc, fetchProgram } from './programs.js';
import * as rivals from './rivals.js';
import { CLI, quote, race, sh, show, summarize, verdict, WORK } from './support.js';

const PROGRAMS = [
  ...['lua', 'sqlite', 'ninja', 'tcc', 'bzip2', 'mujs', 'jq', 'nasm'],
  ...['astyle', 'jsonnet', 'minisat', 'ragel'],
  ...['cpython', 'ripgrep', 'csv-query', 'gopher-lua', 'shfmt'],
];
/** For each kind of program, what its second search may use, and the goal of each search over the rival. */
const KINDS = {
  'C and C++': { allow: ['allocator', 'huge_pages'], goals: { tune: 1.2, 'tune-allowed': 1.33 } },
  CPython: { goals: { tune: 1 } },
  Rust: { allow: ['allocator'], goals: { tune: 1.08, 'tune-allowed': 1.15 } },
  Go: { allow: ['go_heap'], goals: { 'tune-allowed': 1.05 } },
};
const RUN_TO_RIVAL = 0.98;

const { values: options, positionals } = parseArgs({
  options: {
    builds: { type: 'string', default: '40' },
    'no-tune': { type: 'boolean' },
    prepare: { type: 'string' },
    rounds: { type: 'string', default: '20' },
  },
  allowPositionals: true,
});
const pgokitVersion = createHash('sha256').update(fs.readFileSync(CLI)).digest('hex');

/** Fills `tree` with the released one, and with what pgokit delivers in the place of its artifacts. Nothing is cached. */
function deliver(command, settings, { folder }, tree, released) {
  const [project, cache] = [`${tree}-project`, `${tree}-cache`];
  sh(`rm -rf ${quote(project)} ${quote(cache)} && cp -a ${quote(folder)} ${quote(project)}`);
  fs.appendFileSync(path.join(project, 'pgokit.toml'), `\n${stringify(settings)}\n`);
  const keep = `cp .pgokit/result.json ${quote(`${tree}-result.json`)}`;
  sh(`"$PGOKIT" ${command} >${quote(`${tree}.log`)} 2>&1 && ${keep}`, project, { XDG_CACHE_HOME: cache });
  sh(`rm -rf ${quote(tree)} ${quote(cache)} && cp -a ${quote(released)} ${quote(tree)}`);
  sh(`cp -a --remove-destination .pgokit/out/. ${quote(tree)}`, project);
}

const run = (program, tree, { released }) => deliver('run --no-measure', {}, program, tree, released);

const tune =
  (allow) =>
  (program, tree, { released }, seconds) => {
    const budget = `${Math.ceil(options.builds * seconds.released)}s`;
    const settings = { tune: { allow, budget }, allocators: { mimalloc: fetchMimalloc() } };
    deliver('tune', settings, program, tree, released);
  };

function kindOf(name, { config }) {
  if (name === 'cpython') return 'CPython';
  return { cargo: 'Rust', go: 'Go' }[config.build.split(' ')[0]] ?? 'C and C++';
}

/** Each way to build a program of this kind. The plainest rival comes first. */
function methodsFor(kind) {
  const { allow, goals } = KINDS[kind];
  const searches = Object.keys(options['no-tune'] ? {} : goals);
  return {
    ...{
      'C and C++': { 'by-hand': rivals.gccByHand, run },
      CPython: { 'its-own': rivals.ownOptimizations },
      Rust: { 'cargo-pgo': rivals.cargoPgo, 'cargo-pgo-bolt': rivals.cargoPgoWithBolt, run },
      Go: { 'by-hand': rivals.goByHand, run },
    }[kind],
    ...Object.fromEntries(searches.map((method) => [method, tune(method === 'tune' ? [] : allow)])),
  };
}

function buildAll(name, program, kind) {
  const methods = Object.entries({ released: rivals.released, ...methodsFor(kind) });
  const [trees, seconds] = [{}, {}];
  for (const [method, build] of methods) {
    const tree = path.join(WORK, `${name}-${method}`);
    const stamp = `${tree}.json`;
    const search = method.startsWith('tune') ? [options.builds] : [];
    const inputs = JSON.stringify([program.config, /^(run|tune)/.test(method) && pgokitVersion, ...search]);
    const kept = () => fs.existsSync(stamp) && JSON.parse(fs.readFileSync(stamp, 'utf8'));
    if (kept().inputs !== inputs && (options.prepare?.split(',').includes(method) ?? true)) {
      fs.rmSync(stamp, { force: true });
      const started = performance.now();
      build(program, tree, trees, seconds);
      fs.writeFileSync(stamp, JSON.stringify({ inputs, seconds: (performance.now() - started) / 1000 }));
    }
    [trees[method], seconds[method]] = [tree, kept().seconds];
  }
  return { trees, seconds };
}

/** A recipe that the end of the time cut short does not count. */
function describeSearch(name, method, tree, seconds) {
  const { recipes } = JSON.parse(fs.readFileSync(`${tree}-result.json`, 'utf8'));
  const count = recipes.filter(({ outcome }) => outcome !== 'dropped').length;
  const winner = recipes.find(({ outcome }) => outcome === 'won').name;
  console.log(`      ${name}, ${method}: ${winner}, of ${count} recipes in ${seconds.toFixed(0)} s`);
}

console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
const gains = [];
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
  for (const method of Object.keys(KINDS[kind].goals).filter((method) => trees[method])) {
    describeSearch(name, method, trees[method], seconds[method]);
    console.log(`      ${name}, ${method} over ${rival}: ${show(speedup(method, rival))}`);
    if (trees.run) atLeast(method, 'run', ({ spread }) => 1 - spread);
    gains.push({ kind, method, ratio: speedup(method, rival).ratio });
  }
}
for (const [kind, { goals }] of Object.entries(KINDS))
  for (const [method, goal] of Object.entries(goals)) {
    const ratios = gains.flatMap((gain) => (gain.kind === kind && gain.method === method ? gain.ratio : []));
    if (ratios.length === 0) continue;
    const mean = summarize(ratios).ratio;
    const others = ratios.toSorted((a, b) => b - a).slice(1);
    const withoutBest =
      others.length > 1 ? `, or ${summarize(others).ratio.toFixed(3)} without the best` : '';
    verdict(
      `${kind}, geometric mean of ${method} over its rival`,
      mean.toFixed(3) + withoutBest,
      mean >= goal,
    );
  }
