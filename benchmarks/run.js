// `pgokit run` on one real program, with its summary. RECIPE holds the lines of a [recipe], such as `bolt = true`.
// usage: [RECIPE=...] node benchmarks/run.js ldc | memcached | ...
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fetchProgram } from './programs.js';
import { CLI } from './support.js';

const [program, ...options] = process.argv.slice(2);
const { folder } = fetchProgram(program, 'pgokit');
const { RECIPE } = process.env;
if (RECIPE) fs.appendFileSync(path.join(folder, 'pgokit.toml'), `\n[recipe]\n${RECIPE}\n`);
process.exitCode = spawnSync(CLI, ['run', ...options], { cwd: folder, stdio: 'inherit' }).status;
