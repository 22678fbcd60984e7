// Plants a miscompile in one file of Lua, and then in two, and has `pgokit run` find and cure it.
import fs from 'node:fs';
import path from 'node:path';
import { fetchProgram, resultOf } from './programs.js';
import { freshFolder, runParts, sh, verdict } from './support.js';

/** Each edit does nothing until PLANTED is 1. `unless` is the flag that keeps it at 0, if any does. */
const PLANTS = [
  {
    file: 'lstrlib.c',
    from: '(end - start) + 1)',
    to: '(end - start) + 1 - PLANTED)',
    unless: '-fno-unroll-loops',
  },
  { file: 'lmathlib.c', from: 'lua_pushvalue(L, imax)', to: 'lua_pushvalue(L, imax * !PLANTED + PLANTED)' },
];

/** A GCC that gets these files wrong whenever it has a profile for them. */
function faultyCompiler(plants) {
  const real = sh('command -v gcc').trim();
  const rules = plants.map(
    ({ file, unless = 'no-such-flag' }) =>
      `case " $* " in *" ${unless} "*) ;; *" ${file} "*) case " $* " in *" -fprofile-use"*) planted=1 ;; esac ;; esac`,
  );
  const folder = freshFolder('faulty-compiler');
  const script = ['#!/bin/sh', 'planted=0', ...rules, `exec ${real} -DPLANTED=$planted "$@"`];
  fs.writeFileSync(path.join(folder, 'gcc'), `${script.join('\n')}\n`, { mode: 0o755 });
  return folder;
}

function plantAndCure(count) {
  const plants = PLANTS.slice(0, count);
  const { folder } = fetchProgram('lua', `cures-${count}`);
  for (const { file, from, to } of plants) {
    const source = path.join(folder, 'src', file);
    const text = fs.readFileSync(source, 'utf8');
    if (!text.includes(from)) throw new Error(`${file} lacks ${from}`);
    fs.writeFileSync(source, text.replace(from, to));
  }
  const env = { PATH: `${faultyCompiler(plants)}:${process.env.PATH}` };
  sh('"$PGOKIT" run --no-measure', folder, env);
  const { cures, stages, diagnostics, match, units } = resultOf(folder);
  sh('make -j2 linux', folder, env);
  const prints = (lua) => sh(`${lua} workloads/train.lua`, folder);
  const found = cures.map(({ files, flags }) => `${path.basename(files[0])} ${flags[0] ?? 'spared'}`).sort();
  const planted = plants.map(({ file, unless = 'spared' }) => `${file} ${unless}`).sort();
  const seconds = (name) => stages.findLast((stage) => stage.name === name).seconds.toFixed(1);
  const [trials] = /\d+ trials/.exec(diagnostics.find(({ id }) => id === 'cured').message);
  verdict(
    `${count} of ${units.length} files`,
    `${found.join(', ')}; ${trials} in ${seconds('cure')} s; an optimized build takes ${seconds('optimized build')} s; match ${(match * 100).toFixed(1)}%`,
    String(found) === String(planted) && prints('.pgokit/out/src/lua') === prints('src/lua'),
  );
}

await runParts({ one: () => plantAndCure(1), two: () => plantAndCure(2) });
