// The speed-up is that of what is delivered, and not of the program that drives it.
import { once } from 'node:events';
import net from 'node:net';
import { expect, test } from 'vitest';
import { exercise, hotFunction, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** A file's part in the score: `gain` if it was compiled with a profile, and otherwise 1. */
const partOf = (name, gain) => `int ${name}(void) { return PROFILED ? ${gain} : 1; }\n`;

/** The library is twice as fast with a profile, and its driver five times. */
function driven(build, top, run = './driver') {
  const app = project({
    'work.c': hotFunction() + partOf('library', 2),
    'main.c': mainWith(
      `${exercise()} printf("score %d00\\n", library() * driver());`,
      `int library(void);\n${partOf('driver', 5)}`,
    ),
    Makefile: `driver: libwork.a\n\t${LINK}\n`,
    'bin/cc':
      '#!/bin/sh\ncase "$*" in *profile-use*) n=1 ;; *) n=0 ;; esac\nexec /usr/bin/gcc -DPROFILED=$n "$@"\n',
    'pgokit.toml': `build = "${build}"\n${top}\n[[train]]\nrun = "${run}"\nverify = "status"
metric = { pattern = 'score (\\d+)', better = "higher" }\n[measure]\ntime = "50ms"\n`,
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  return app;
}

const SHARED =
  'cc -O2 -shared -fPIC work.c -o libwork.so && cc -O2 main.c -L. -lwork -Wl,-rpath,$PWD -o driver';
const ARCHIVE = 'cc -O2 -c work.c && ar rcs libwork.a work.o';
const LINK = 'cc -O2 main.c -L. -lwork -o driver';
const STATIC = 'artifacts = ["libwork.a"]';
const harnessMessage = ({ diagnostics }) =>
  diagnostics.find(({ id }) => id === 'undelivered-harness')?.message;

test.each([
  ['a shared library', SHARED, 'artifacts = ["libwork.so"]', /driver, .* with the baseline's copy/],
  ['a static library', `${ARCHIVE} && ${LINK}`, STATIC, /driver, .* linked against each build's code/],
  [
    'a library with the same objects',
    `${ARCHIVE} && cc -O2 main.c work.o -o driver`,
    STATIC,
    /linked against/,
  ],
  ['a library whose bench make builds', ARCHIVE, STATIC, /linked against/, 'make -s driver && ./driver'],
])("the speed-up is the library's own where %s is delivered", async (_, build, top, said, run) => {
  const { result, stdout, stderr } = await driven(build, top, run).pgokit('run');
  expect(harnessMessage(result)).toMatch(said);
  expect(result.speedup.ratio).toBeCloseTo(2);
  expect(/measure +(\d+) rounds/.exec(stderr)[1]).toBe(/ over (\d+) rounds/.exec(stdout)[1]);
});

test.each([
  ['is compiled on every run', ARCHIVE, /cannot be exchanged/, `${LINK} && ./driver`],
  ['has its own copy of the code', `${ARCHIVE} && cc -O2 main.c work.c -o driver`, /neither loads/],
  [
    'has lost its objects',
    `${ARCHIVE} && cc -O2 -c main.c && cc main.o libwork.a -o driver && rm main.o`,
    /could not be linked/,
  ],
])('a harness that %s gives no speed-up', async (_, build, said, run) => {
  const { result } = await driven(build, STATIC, run).pgokit('run');
  expect(result).toMatchObject({ speedup: null, delivered: 'optimized', unmeasured: [expect.any(String)] });
  expect(harnessMessage(result)).toMatch(said);
});

test.each(['true', 'cargo bench --no-run'])(
  '`cargo bench` keeps its figure where the build ends with `%s`',
  async (last) => {
    const app = project({
      'Cargo.toml': '[package]\nname = "app"\nedition = "2021"\n[[bench]]\nname = "sum"\nharness = false',
      'src/lib.rs': 'pub fn work(n: u64) -> u64 { (0..std::hint::black_box(n)).fold(1, |x, i| x ^ i % 13) }',
      'src/main.rs': 'fn main() { println!("{}", app::work(900000)) }',
      'benches/sum.rs':
        'fn main() { println!("test sum ... bench: {} ns/iter (+/- 0)", 100 + app::work(9)) }',
      'pgokit.toml': `build = "cargo build --release && ${last}"\nartifacts = ["target/release/app"]\n[measure]\ntime = "50ms"
[[train]]\nrun = "target/release/app"\n[[bench]]\nrun = "cargo bench --bench sum"\nverify = "status"`,
    });
    const { result } = await app.pgokit('run');
    expect(result.measurements).toMatchObject([{ benchmark: 'sum', ratio: 1 }]);
    expect(harnessMessage(result)).toMatch(/project's own code/);
  },
);

test('a bench that runs none of the build is measured only if it connects to a socket that is not its own', async () => {
  const server = net.createServer((socket) => socket.end());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const app = project({
    'work.c': hotFunction(),
    'main.c': mainWith(exercise()),
    'own.py': `import socket
server = socket.create_server(("127.0.0.1", 0), reuse_port=True)
again = socket.create_server(server.getsockname(), reuse_port=True)
socket.create_connection(again.getsockname())`,
    'pgokit.toml': `build = "cc -O2 main.c work.c -o app"\n[[train]]\nrun = "./app"\n[measure]\ntime = "50ms"
[[bench]]\nname = "idle"\nrun = "id"\n[[bench]]\nname = "own"\nrun = "python3 own.py"
[[bench]]\nname = "remote"\nrun = "bash -c 'cat </dev/tcp/127.0.0.1/${server.address().port}'"`,
  });
  const { result } = await app.pgokit('run').finally(() => server.close());
  expect(result.unmeasured).toEqual(['idle', 'own']);
  expect(result.measurements.map(({ workload }) => workload)).toEqual(['remote']);
  expect(result.diagnostics.filter(({ id }) => id === 'bench-ran-nothing')).toHaveLength(2);
});

test('a recipe that changes only a program that `package` delivers is measured, and wins', async () => {
  const app = project({
    'version.c': 'int version(void) { return 1; }',
    'work.c': hotFunction(),
    'main.c': mainWith(`${exercise()} puts(system("grep -q ltrans app.map") ? "score 100" : "score 300");`),
    'pgokit.toml': `build = "cc -O0 -shared version.c -o libversion.so && cc -O2 main.c work.c -o app -Wl,-Map=app.map"
artifacts = ["libversion.so"]\npackage = 'cp app app.map "$PGOKIT_OUT"'\n[[train]]\nrun = "./app"\nverify = "status"
metric = { pattern = 'score (\\d+)', better = "higher" }\n[recipe]\nlto = "full"\n[tune]\nchange_compiler = false\n[measure]\ntime = "50ms"`,
  });
  const { result } = await app.tuneUntil(/leads[^]*full LTO[^]*x: /);
  expect(result.recipes[1]).toMatchObject({ name: 'PGO + full LTO', outcome: 'won' });
  expect(app.read(`${OUT}/app.map`)).toContain('ltrans');
});
