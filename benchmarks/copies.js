// What the private copies cost in a project with much data beside its sources.
// usage: [EARLIER=other/dist/cli.js] node benchmarks/copies.js [files | gigabytes | interrupt]...
// EARLIER is another build of pgokit, which is then run on the same project for comparison.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, freshFolder, quote, runParts, sh, timed, verdict } from './support.js';

const { EARLIER } = process.env;
const FILES = Number(process.env.FILES ?? 200_000);
const RUN = ['run', '--quiet', '--no-measure', '--build', 'cc -O2 main.c -o app', '--train', './app'];

function newProject(name) {
  const folder = freshFolder(`${name}/project`);
  fs.writeFileSync(path.join(folder, 'main.c'), 'int main(int count, char **words) { return count > 5; }\n');
  return folder;
}

let withManyFiles;
function manyFiles() {
  if (withManyFiles) return withManyFiles;
  withManyFiles = newProject('many-files');
  for (let index = 0; index < FILES; index++) {
    const folder = path.join(withManyFiles, 'data', String(Math.floor(index / 200)));
    if (index % 200 === 0) fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, `sample-${index}.txt`), `sample ${index}\n`.repeat(20));
  }
  return withManyFiles;
}

const freshCache = (folder) => ({
  XDG_CACHE_HOME: freshFolder(`${path.basename(path.dirname(folder))}/cache`),
});

/** The processor time of a run with all its children, and the peak memory and the writes of pgokit itself. */
async function usage(cli, folder, env) {
  const report = path.join(folder, '../usage.json');
  const hook = `process.on('exit', () => fs.writeFileSync(${JSON.stringify(report)}, JSON.stringify(process.resourceUsage())))`;
  const words = ['node', '--import', `data:text/javascript,import fs from 'node:fs'; ${hook}`, cli, ...RUN];
  const { cpu } = await timed(words.map(quote).join(' '), folder, { env });
  const { maxRSS, fsWrite } = JSON.parse(fs.readFileSync(report, 'utf8'));
  const [memory, writes] = [maxRSS / 1024, (fsWrite * 512) / 1e9];
  const text = `${cpu.toFixed(1)} s, ${Math.round(memory)} MB, ${writes.toFixed(1)} GB written`;
  return { time: cpu, memory, writes, text };
}

/** `goals` are the highest shares of the earlier build's figures that will do. */
async function compare(label, folder, goals) {
  const env = freshCache(folder);
  const runs = { first: await usage(CLI, folder, env), second: await usage(CLI, folder, env) };
  const earlier = EARLIER && (await usage(EARLIER, folder, freshCache(folder)));
  freshCache(folder);
  if (earlier) console.log(`      ${label}, earlier build, first run: ${earlier.text}`);
  for (const [name, run] of Object.entries(runs)) {
    console.log(`      ${label}, ${name} run: ${run.text}`);
    for (const [measure, goal] of earlier ? Object.entries(goals) : []) {
      const share = run[measure] / earlier[measure];
      verdict(`its ${measure} over the earlier build's`, share.toFixed(2), share <= goal);
    }
  }
}

const files = () => compare(`${FILES} small files`, manyFiles(), { time: 0.25, memory: 0.5 });

async function gigabytes() {
  const folder = newProject('gigabytes');
  const data = randomBytes(500e6);
  for (const name of ['a', 'b', 'c', 'd']) fs.writeFileSync(path.join(folder, `${name}.bin`), data);
  // The time goes to the kernel's search for free memory, and varies several-fold.
  await compare('2 GB in four files', folder, { writes: 0.55 });
  freshFolder('gigabytes');
}

/** Each run gets further than the last, so the signals meet the survey, the snapshot, the copies and the removal. */
async function interrupt() {
  const folder = manyFiles();
  const env = { ...process.env, ...freshCache(folder) };
  const delays = [];
  const stopAfter = async (seconds, args) => {
    const child = spawn(CLI, args, { cwd: folder, env, stdio: 'ignore' });
    const exited = once(child, 'exit');
    await Promise.race([sleep(seconds * 1000), exited]);
    const sent = performance.now();
    if (!child.kill('SIGINT')) return;
    await exited;
    delays.push((performance.now() - sent) / 1000);
  };
  for (const seconds of [1, 2, 3, 4, 6, 9, 13]) await stopAfter(seconds, RUN);
  sh([CLI, ...RUN].map(quote).join(' '), folder, env);
  for (const seconds of [1, 2]) await stopAfter(seconds, ['clean']);
  freshCache(folder);
  const longest = Math.max(...delays);
  verdict(`the longest of ${delays.length} waits after Ctrl-C`, `${longest.toFixed(2)} s`, longest < 1);
}

await runParts({ files, gigabytes, interrupt });
