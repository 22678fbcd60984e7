// `pgokit run` on one real program, with its summary.
// usage: node benchmarks/run.js ldc | memcached | ...
import { spawnSync } from 'node:child_process';
import { fetchProgram } from './programs.js';
import { CLI } from './support.js';

const [program, ...options] = process.argv.slice(2);
const { folder } = fetchProgram(program, 'pgokit');
process.exitCode = spawnSync(CLI, ['run', ...options], { cwd: folder, stdio: 'inherit' }).status;
