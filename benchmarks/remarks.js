// The remark reader against js-yaml on the same file, and its memory on a gigabyte.
// Usage: node benchmarks/remarks.js
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const SCRIPT = fileURLToPath(import.meta.url);
const GOALS = { ratio: 10, megabytes: 300 };
const ROUNDS = 5;

const PROGRAM = `#include <algorithm>
#include <iostream>
#include <map>
#include <regex>
int main() {
  std::map<std::string, std::vector<int>> seen;
  std::regex pattern("([a-f]+)([0-9]*)");
  std::smatch parts;
  for (int n = 0; n < 3000; n++) {
    std::string word = "cafe" + std::to_string(n * 7919 % 1000);
    if (std::regex_match(word, parts, pattern)) seen[parts[2]].push_back(n * 31 % 97);
  }
  for (auto &[word, numbers] : seen) std::sort(numbers.begin(), numbers.end());
  std::cout << seen.size() << '\\n';
}
`;

/** Each counts the passed and missed remarks of a file. pgokit's also ranks the misses. */
const READERS = {
  async pgokit(file, bundle) {
    const { addLlvmRemarks, bytesAsText, emptyFigures, Misses } = await import(pathToFileURL(bundle));
    return async () => {
      const [figures, misses] = [emptyFigures(), new Misses()];
      await addLlvmRemarks(bytesAsText(file), { unit: '', cwd: '', beforeLto: false }, figures, misses);
      if (misses.all().length === 0) throw new Error('no miss was ranked');
      return Object.values(figures.remarks)
        .flatMap(Object.values)
        .reduce((a, b) => a + b);
    };
  },
  async 'js-yaml'(file) {
    const { default: yaml } = await import('js-yaml');
    const tagged = new yaml.Type('!', {
      kind: 'mapping',
      multi: true,
      construct: (fields, tag) => ({ tag, fields }),
    });
    const schema = yaml.FAILSAFE_SCHEMA.extend([tagged]);
    return () => {
      let total = 0;
      yaml.loadAll(fs.readFileSync(file, 'utf8'), ({ tag }) => (total += /^!(Passed|Missed)$/.test(tag)), {
        schema,
      });
      return total;
    };
  },
};

/** Runs in a process of its own, so that neither reader pays for the other's garbage. */
async function measure(name, ...args) {
  const read = await READERS[name](...args);
  const started = process.cpuUsage();
  const remarks = await read();
  const { user, system } = process.cpuUsage(started);
  const megabytes = (process.resourceUsage().maxRSS * 1024) / 1e6;
  console.log(JSON.stringify({ remarks, seconds: (user + system) / 1e6, megabytes }));
}

/** Clang's remarks on a profiled C++ program. */
function realRemarks(folder) {
  fs.writeFileSync(path.join(folder, 'app.cpp'), PROGRAM);
  const script = `clang++-22 -O2 -fprofile-generate=raw app.cpp -o app && ./app && llvm-profdata-22 merge raw -o app.profdata &&
    clang++-22 -O2 -fprofile-use=app.profdata -fsave-optimization-record -c app.cpp`;
  execFileSync('sh', ['-c', script], { cwd: folder, stdio: ['ignore', 'ignore', 'inherit'] });
  return fs.readFileSync(path.join(folder, 'app.opt.yaml'), 'latin1');
}

/** Each copy names other functions, as the files of a large build would. */
function repeatTo(file, text, bytes) {
  fs.writeFileSync(file, '');
  for (let copy = 0; copy * text.length < bytes; copy++)
    fs.appendFileSync(file, text.replace(/^Function: +_Z/gm, `$&${copy}`), 'latin1');
  return fs.statSync(file).size / 1e6;
}

function verdict(label, figure, isMet) {
  console.log(`${isMet ? 'ok  ' : 'MISS'}  ${label}: ${figure}`);
  if (!isMet) process.exitCode = 1;
}

async function compare(folder) {
  const [file, bundle] = [path.join(folder, 'remarks.yaml'), path.join(folder, 'reader.mjs')];
  const contents = ['llvm-remarks', 'misses', 'reporter', 'tally']
    .map((name) => `export * from './${name}.ts';`)
    .join('');
  const resolveDir = path.join(path.dirname(SCRIPT), '../src/insight/stats');
  const banner = {
    js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url), __filename = '';",
  };
  const { build } = await import('esbuild');
  await build({
    stdin: { contents, resolveDir },
    outfile: bundle,
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner,
  });
  const run = (name) => JSON.parse(execFileSync(process.execPath, [SCRIPT, name, file, bundle]));

  console.log(`${os.cpus()[0].model}, ${os.availableParallelism()} cores`);
  const text = realRemarks(folder);
  const size = repeatTo(file, text, 100e6);
  const rounds = Array.from({ length: ROUNDS }, () => [run('pgokit'), run('js-yaml')]);
  if (rounds.some(([ours, theirs]) => ours.remarks !== theirs.remarks))
    throw new Error('the readers disagree');
  const ratios = rounds.map(([ours, theirs]) => theirs.seconds / ours.seconds).sort((a, b) => a - b);
  const median = ratios[ROUNDS >> 1];
  const speeds = rounds[0].map(({ seconds }) => (size / seconds).toFixed(0));
  const figure = `${median.toFixed(1)}x (${ratios[0].toFixed(1)} to ${ratios.at(-1).toFixed(1)}), ${speeds.join(' against ')} MB/s`;
  verdict(`processor time against js-yaml on ${size.toFixed(0)} MB`, figure, median >= GOALS.ratio);

  const large = repeatTo(file, text, 1e9);
  const { megabytes, seconds } = run('pgokit');
  verdict(
    `peak memory on ${large.toFixed(0)} MB`,
    `${megabytes.toFixed(0)} MB, in ${seconds.toFixed(1)} s`,
    megabytes < GOALS.megabytes,
  );
}

if (process.argv.length > 2) await measure(...process.argv.slice(2));
else {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-remarks-'));
  await compare(folder).finally(() => fs.rmSync(folder, { recursive: true }));
}
