// What pgokit itself costs.
// usage: node benchmarks/overhead.js [shim | lua | calls | self | matching]...
import fs from 'node:fs';
import path from 'node:path';
import { fetchProgram, resultOf } from './programs.js';
import { buildWithFlags } from './script.js';
import { CLI, freshFolder, quote, runParts, sh, show, summarize, timed, verdict } from './support.js';

/** Answers as GCC does and compiles nothing, so that all that is timed is the way to it. */
const IDLE_COMPILER = `#!/bin/sh
case $1 in
  --version) echo 'Free Software Foundation' ;;
  -v) printf 'Target: x86_64-linux-gnu\\ngcc version 12.2.0\\n' >&2 ;;
esac
`;

function idleBuild(name, calls) {
  const folder = freshFolder(name);
  fs.mkdirSync(path.join(folder, 'bin'));
  fs.writeFileSync(path.join(folder, 'bin/gcc'), IDLE_COMPILER, { mode: 0o755 });
  const flags = Array.from({ length: 30 }, (_, index) => `-Iinclude/component${index}`).join(' ');
  const lines = Array.from(
    { length: calls },
    (_, index) => `gcc -O2 ${flags} -c unit${index}.c -o unit${index}.o`,
  );
  fs.writeFileSync(path.join(folder, 'build.sh'), lines.join('\n'));
  return { folder, env: { PATH: `${folder}/bin:${process.env.PATH}` } };
}

/** The processor time and peak memory of pgokit's own process, without its children. */
function ownUsage(args, folder, env) {
  const report = path.join(folder, '..', 'usage.json');
  const hook = `process.on('exit', () => fs.writeFileSync(${JSON.stringify(report)}, JSON.stringify(process.resourceUsage())))`;
  sh(
    `node --import ${quote(`data:text/javascript,import fs from 'node:fs'; ${hook}`)} ${quote(CLI)} ${args}`,
    folder,
    env,
  );
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(fs.readFileSync(report, 'utf8'));
  return { cpu: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024 };
}

function expectLinear(label, small, large, megabytes = Infinity) {
  const describe = ({ cpu, megabytes }) => `${cpu.toFixed(1)} s and ${Math.round(megabytes)} MB`;
  const [time, memory] = [large.cpu / small.cpu, large.megabytes / small.megabytes];
  const figure = `${describe(small)}, then ${describe(large)}: ${time.toFixed(1)}x the time and ${memory.toFixed(1)}x the memory`;
  verdict(label, figure, time <= 11 && memory <= 11 && large.megabytes < megabytes);
}

async function shim() {
  const CALLS = 1000;
  const { folder, env } = idleBuild('shim', CALLS);
  const plain = await timed('sh build.sh', folder, { env });
  const shimmed = await timed('"$PGOKIT" exec -- sh build.sh', folder, { env });
  const milliseconds = ((shimmed.cpu - plain.cpu) / CALLS) * 1000;
  const figure = `${milliseconds.toFixed(1)} ms, ${(shimmed.cpu / plain.cpu).toFixed(1)}x a call that does nothing`;
  verdict('processor time that a shim and the broker add to a call', figure, milliseconds <= 10);
}

async function lua() {
  const { folder, config } = fetchProgram('lua', 'overhead');
  const [tree, counts] = [`${folder}-script`, `${folder}-counts`];
  const workloads = (...lists) => lists.flat().map(({ run }) => `(cd ${quote(tree)} && ${run})`);
  const script = [
    `rm -rf ${quote(counts)}`,
    ...[buildWithFlags(folder, tree, config.build, ''), ...workloads(config.train, config.bench)],
    ...[
      buildWithFlags(folder, tree, config.build, `-fprofile-generate=${quote(counts)}`),
      ...workloads(config.train),
    ],
    buildWithFlags(folder, tree, config.build, `-fprofile-use=${quote(counts)} -Wno-missing-profile`),
    ...workloads(config.train, config.bench),
  ].join(' &&\n');
  sh('"$PGOKIT" run --quiet --no-measure', folder);
  const pairs = [];
  for (let round = 0; round < 3; round++) {
    const lines = [script, '"$PGOKIT" run --quiet --no-measure'];
    const [first, second] = round % 2 ? lines : lines.toReversed();
    const times = [await timed(first, folder), await timed(second, folder)];
    pairs.push(round % 2 ? times : times.toReversed());
  }
  const ratio = (clock) => summarize(pairs.map(([byScript, byPgokit]) => byPgokit[clock] / byScript[clock]));
  verdict(
    'run --no-measure on Lua over a plain script',
    `wall time ${show(ratio('wall'))}, processor time ${show(ratio('cpu'))}`,
    ratio('wall').ratio <= 1.1,
  );
}

/** A whole `run` with real GCC would spend its time compiling, so the compiles are of one line each. */
function calls() {
  const usage = (callsInThreeBuilds) => {
    const count = Math.round(callsInThreeBuilds / 3);
    const folder = freshFolder(`calls-${count}/project`);
    const numbers = Array.from({ length: count }, (_, index) => index);
    for (const number of numbers)
      fs.writeFileSync(
        path.join(folder, `f${number}.c`),
        `int f${number}(int x) { return x > ${number}; }\n`,
      );
    const body = numbers.map((number) => `  { int f${number}(int); sum += f${number}(count); }`).join('\n');
    fs.writeFileSync(
      path.join(folder, 'main.c'),
      `__attribute__((optimize(0))) int main(int count, char **words) {\n  int sum = 0;\n${body}\n  return sum > 1;\n}\n`,
    );
    const flags = Array.from({ length: 30 }, (_, index) => `-DSETTING_${index}=1`).join(' ');
    fs.writeFileSync(
      path.join(folder, 'Makefile'),
      `CFLAGS = -O1 ${flags}\napp: $(patsubst %.c,%.o,$(wildcard *.c)) ; $(CC) -o $@ *.o\n`,
    );
    const used = ownUsage("run --quiet --no-measure --build 'make -sj2' --train ./app", folder);
    if (resultOf(folder).units.filter(({ profile }) => profile === 'used').length !== count + 1)
      throw new Error('some files got no profile');
    return used;
  };
  expectLinear(
    "pgokit's own cost in a run of 1,000 and of 10,000 compile calls",
    usage(1000),
    usage(10_000),
    300,
  );
}

/** The two sides are the same program: a script that stands in for the build's product runs the system's gzip. */
function self() {
  const folder = freshFolder('self');
  fs.writeFileSync(path.join(folder, 'main.c'), 'int main(void) { return 0; }\n');
  const config = `build = "cc -O2 main.c -o app"
[[train]]
run = "./app"
[[bench]]
run = "seq 2000000 | gzip -6 | cksum"
concurrent = true
`;
  fs.writeFileSync(path.join(folder, 'pgokit.toml'), config);
  sh('"$PGOKIT" run --quiet', folder);
  const [{ ratio, low, high, method, samples }] = resultOf(folder).measurements;
  const figure = `${ratio.toFixed(3)} (${low.toFixed(3)} to ${high.toFixed(3)}), ${samples.length} rounds, ${method}`;
  verdict(
    'a program measured against itself',
    figure,
    Math.abs(ratio - 1) <= 0.015 && method === 'shared-core',
  );
}

/** Unoptimized, so that the compilers do not take all the time. One function in a hundred changes after the training. */
function matching() {
  for (const compiler of ['gcc', 'clang-22']) {
    const usage = (count) => {
      const PER_FILE = 1000;
      const folder = freshFolder(`matching-${count}/project`);
      const write = (edited) => {
        for (let file = 0; file < count / PER_FILE; file++) {
          const names = Array.from({ length: PER_FILE }, (_, index) => `f${file}_${index}`);
          const body = (index) =>
            edited && file % 20 === 0 && index % 5 === 0 ? 'if (x) x++; return x;' : 'return x;';
          const functions = names.map((name, index) => `int ${name}(int x) { ${body(index)} }`).join('\n');
          const caller = `__attribute__((constructor)) static void all(void) { ${names.map((name) => `${name}(1);`).join(' ')} }`;
          fs.writeFileSync(path.join(folder, `part${file}.c`), `${functions}\n${caller}\n`);
        }
      };
      fs.writeFileSync(path.join(folder, 'main.c'), 'int main(void) { return 0; }\n');
      fs.writeFileSync(
        path.join(folder, 'Makefile'),
        `CC = ${compiler}\napp: $(patsubst %.c,%.o,$(wildcard *.c)) ; $(CC) -o $@ $^\n`,
      );
      write(false);
      sh('"$PGOKIT" instrument -q -- make -sj2 && "$PGOKIT" train -q -- ./app', folder);
      write(true);
      const used = ownUsage('optimize -q -- make -sj2', folder);
      const stale = resultOf(folder).units.filter(({ profile }) => profile === 'stale');
      if (stale.length !== count / PER_FILE / 20) throw new Error(`${stale.length} files are stale`);
      return used;
    };
    expectLinear(
      `pgokit's own cost to apply and match 20,000 and 200,000 functions with ${compiler}`,
      usage(20_000),
      usage(200_000),
    );
  }
}

await runParts({ shim, lua, calls, self, matching });
