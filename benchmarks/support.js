// What the benchmarks share. Each runs the built command line, so build it first.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const HERE = fileURLToPath(new URL('.', import.meta.url));
export const CLI = process.env.PGOKIT ?? path.join(HERE, '../dist/cli.js');
export const WORK = process.env.BENCHMARK_FOLDER ?? path.join(os.tmpdir(), 'pgokit-benchmarks');

export const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

export function freshFolder(name) {
  const folder = path.join(WORK, name);
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(folder, { recursive: true });
  return folder;
}

/** Runs a shell line that must succeed, and returns its stdout. */
export function sh(line, cwd, env = {}) {
  const options = { cwd, env: { ...process.env, PGOKIT: CLI, ...env }, encoding: 'utf8', maxBuffer: 1 << 30 };
  const { status, stdout, stderr } = spawnSync('bash', ['-ec', line], options);
  if (status !== 0)
    throw new Error(`${line} ended with status ${status}:\n${(stdout + stderr).slice(-3000)}`);
  return stdout;
}

/** The wall and processor seconds of a shell line. */
export async function timed(line, cwd, { env = {}, core } = {}) {
  const argv = [
    ...(core === undefined ? [] : ['taskset', '-c', String(core)]),
    'bash',
    '-c',
    `(${line}) >/dev/null && times`,
  ];
  const started = performance.now();
  const child = spawn(argv[0], argv.slice(1), {
    cwd,
    env: { ...process.env, PGOKIT: CLI, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let [report, errors] = ['', ''];
  child.stdout.on('data', (data) => (report += data));
  child.stderr.on('data', (data) => (errors += data));
  const [status] = await once(child, 'close');
  if (status !== 0) throw new Error(`${line} ended with status ${status}:\n${errors.slice(-3000)}`);
  const seconds = [...report.matchAll(/(\d+)m([\d.]+)s/g)].map(
    ([, minutes, rest]) => minutes * 60 + Number(rest),
  );
  return { wall: (performance.now() - started) / 1000, cpu: seconds[2] + seconds[3] };
}

/** The geometric mean of ratios, and twice its standard error as a share of it. */
export function summarize(ratios) {
  const logs = ratios.map(Math.log);
  const mean = logs.reduce((a, b) => a + b) / logs.length;
  const variance = logs.reduce((total, log) => total + (log - mean) ** 2, 0) / (logs.length - 1);
  return { ratio: Math.exp(mean), spread: 2 * Math.sqrt(variance / logs.length) };
}

export const show = ({ ratio, spread }) => `${ratio.toFixed(3)} ±${(spread * 100).toFixed(1)}%`;

/**
 * Starts a workload in every build's folder at once, on one core, and compares processor times.
 * Returns a function that gives one build's speed-up over another.
 */
export async function race(folders, workload, rounds) {
  const samples = [];
  const [, core] = /^Cpus_allowed_list:\s*(\d+)/m.exec(fs.readFileSync('/proc/self/status', 'utf8'));
  for (let round = 0; round < rounds; round++) {
    const order = Object.entries(folders).sort(() => Math.random() - 0.5);
    samples.push(
      Object.fromEntries(
        await Promise.all(
          order.map(async ([name, folder]) => [name, (await timed(workload, folder, { core })).cpu]),
        ),
      ),
    );
  }
  return (name, reference) => summarize(samples.map((sample) => sample[reference] / sample[name]));
}

/** Prints a figure, and makes the script fail if it misses its goal. */
export function verdict(label, figure, isMet) {
  console.log(`${isMet ? 'ok  ' : 'MISS'}  ${label}: ${figure}`);
  if (!isMet) process.exitCode = 1;
}

/** Runs the parts that the command line names, or all of them. */
export async function runParts(parts) {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
  const unknown = names.find((name) => !(name in parts));
  if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(parts).join(', ')}`);
  console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
  for (const name of names) await parts[name]();
}
