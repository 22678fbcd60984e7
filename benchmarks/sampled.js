// Builds Lua from an emulated recording of its previous delivery, and measures that beside the instrumented profile's build.
// Each compiler is a command such as clang-22, or a path.
// usage: node benchmarks/sampled.js [--rounds N] COMPILER...
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { fetchProgram, resultOf } from './programs.js';
import { freshFolder, HERE, quote, race, sh, show, verdict } from './support.js';

const { values: options, positionals: compilers } = parseArgs({
  options: { rounds: { type: 'string', default: '20' } },
  allowPositionals: true,
});
const RECORD = `${quote(path.join(HERE, '../scripts/record-branches'))} recording/perf.data 5003`;

/** Moves most of the interpreter's loop, the hottest function, down by three lines. */
const REWRITE = String.raw`sed -i 's/^ *vmcase(OP_GETTABUP) {/\n\n\n&/' src/lvm.c`;

console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
for (const compiler of compilers) {
  const name = path.basename(compiler);
  const { folder } = fetchProgram('lua', `sampled-${name}`);
  const build = `make -j2 linux CC=${quote(`${compiler} -std=gnu99`)}`;
  const configFile = path.join(folder, 'pgokit.toml');
  const config = fs
    .readFileSync(configFile, 'utf8')
    .replace(
      /^build = .*/,
      `build = ${JSON.stringify(build)}\nprofiling_debug_info = true\nexclude = ["recording"]`,
    );

  const trees = {};
  function keep(label, from) {
    trees[label] = freshFolder(`lua-sampled-${name}-${Object.keys(trees).length}`);
    sh(`cp -a workloads ${quote(from)}/src ${quote(trees[label])}`, folder);
  }
  function run(flags, recipe = '') {
    fs.writeFileSync(configFile, `${config}\n[recipe]\n${recipe}\n`);
    sh(`"$PGOKIT" run --no-measure ${flags}`, folder);
    return resultOf(folder);
  }
  function deliver(label, flags, recipe) {
    const { match, verified } = run(flags, recipe);
    verdict(`${name}, ${label}: verified, with a match of`, match.toFixed(3), verified);
    keep(label, '.pgokit/out');
    return match;
  }

  const released = fetchProgram('lua', `sampled-${name}-released`).folder;
  sh(build, released);
  keep('released', released);
  deliver('instrumented', '');
  sh(
    `mkdir recording && cp .pgokit/out/src/lua recording && ${RECORD} recording/lua workloads/train.lua`,
    folder,
  );
  const sampled = '--profile recording/perf.data';
  const match = deliver('sampled', sampled);
  deliver('instrumented with dispatch', '', 'switches = ["dispatch"]');
  deliver('sampled with dispatch', sampled, 'switches = ["dispatch"]');
  sh(REWRITE, folder);
  const after = run(sampled).match;
  verdict(`${name}, the match once luaV_execute has changed`, after.toFixed(3), after < match - 0.1);

  const speedup = await race(trees, 'sh workloads/third.sh', Number(options.rounds));
  for (const label of Object.keys(trees).slice(1))
    console.log(`      ${name}, ${label} over released: ${show(speedup(label, 'released'))}`);
}
