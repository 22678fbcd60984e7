// The packed command line on Windows' own Node, with Windows' own cargo and rustc, all under Wine.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parse } from 'smol-toml';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { RUST_WORK } from './support/programs.js';
import { OUT, project, REPOSITORY, TOOLS, until } from './support/project.js';
import { callsOf, expectHot, keepWineRunning, WINDOWS, WINE } from './support/windows.js';

keepWineRunning();
beforeEach(() => needs('windows-libraries'));

const HOST = path.join(TOOLS, 'windows-host');
const onDriveZ = (file) => `Z:${file.replaceAll('/', '\\')}`;
let installed;

beforeAll(() => {
  installed = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-packed-'));
  // `npm pack` would build dist again, under the other tests.
  const { files } = JSON.parse(fs.readFileSync(path.join(REPOSITORY, 'package.json'), 'utf8'));
  const shipped = ['package.json', ...files].filter((name) => fs.existsSync(path.join(REPOSITORY, name)));
  execFileSync('cp', ['-r', ...shipped, installed], { cwd: REPOSITORY });
  fs.symlinkSync(path.join(REPOSITORY, 'node_modules'), path.join(installed, 'node_modules'));
});
afterAll(() => fs.rmSync(installed, { recursive: true, force: true }));

function hostProject(files) {
  const app = project(files, { name: 'My Café' });
  app.env = {
    ...WINE,
    PATH: process.env.PATH,
    HOME: app.scratch,
    LANG: 'C.UTF-8',
    WINEPATH: [HOST, `${HOST}/Library/bin`].map(onDriveZ).join(';'),
    LIB: onDriveZ(`${WINDOWS}/sdk/lib`),
    CARGO_HOME: onDriveZ(`${app.scratch}/cargo`),
  };
  // Node cannot use a Unix pipe as one of its streams.
  const redirected = 'exec wine "$@" </dev/null >../said 2>&1';
  app.wine = async (...words) => {
    const { status } = await app.start('sh', ['-c', redirected, 'sh', ...words]).done;
    return { status, said: app.read('../said') };
  };
  app.onWindows = (...args) => app.wine('node', onDriveZ(`${installed}/dist/cli.js`), ...args);
  return app;
}

const MAIN = `${RUST_WORK}
#[no_mangle] #[inline(never)] pub fn counted(n: u32) { std::hint::black_box(rust_work(n)); }
fn main() {
    for n in 0..20000 { counted(n); }
    if std::env::args().len() > 1 { std::fs::write("ready", "").unwrap(); loop { std::thread::park(); } }
    println!("done");
    std::process::exit(0);
}`;

test('cargo, from the baseline to the delivery', async () => {
  const app = hostProject({
    'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
    '.cargo/config.toml': '[build]\nrustflags = ["-Clinker=rust-lld", "-Clink-arg=/lldmap:app.map"]\n',
    'src/main.rs': MAIN,
    'pgokit.toml': `build = """
cargo build --release --offline
echo "a & b/c" >note.txt
"""
artifacts = ["target/release/*.exe", "app.map", "note.txt"]
[[train]]
run = "target/release/app"
outputs = []
[[train]]
serve = "target/release/app serve"
# Under Wine, move also succeeds if the file is not there yet.
ready = "if exist ready (move /y ready was-ready) else exit 1"
run = "echo asked"
outputs = []
`,
  });
  fs.symlinkSync('src/main.rs', app.path('link.rs'));
  const before = app.fingerprint();
  const { status, said } = await app.onWindows('run', '--no-measure');
  expect(status, said).toBe(0);
  expect(app.fingerprint()).toEqual(before);
  expect(app.result()).toMatchObject({
    match: 1,
    diagnostics: [],
    units: [{ source: 'src/main.rs', profile: 'used' }],
  });
  expect(callsOf(app, 'counted')).toBe(40000);
  expectHot(app, `${OUT}/app.map`, 'rust_work');
  app.expectPlain(`${OUT}/target/release/app.exe`);
  expect(app.read(`${OUT}/note.txt`).trim()).toBe('"a & b/c"');
  expect(await app.wine(`${OUT}/target/release/app.exe`)).toEqual({ status: 0, said: 'done\n' });

  // A build that pgokit does not start gets the same profile.
  app.write({
    '../release.js': `const { execFileSync } = require('child_process');
      const pgokit = (args, env) => execFileSync('node', [process.argv[2], ...args], { env });
      const env = { ...process.env, Path: undefined, ...JSON.parse(pgokit(['env', '--json'])).variables };
      execFileSync('cargo', ['build', '--release', '--offline'], { env });
      pgokit(['check', '--min-match', '0.99'], env);`,
  });
  const released = await app.wine('node', '../release.js', onDriveZ(`${installed}/dist/cli.js`));
  expect(released.status, released.said).toBe(0);
  expectHot(app, 'app.map', 'rust_work');
});

test('a shim keeps every word and the status, near the longest command, and with no pgokit running', async () => {
  const app = hostProject({
    'app.rs': '#[cfg(all(note = "a \\"b\\" & é\\\\", last))] fn main() {}',
    'build.js': `const { spawnSync } = require('child_process');
      const shim = process.argv[2] ?? process.env.PATH.split(';').map((at) => at + '\\\\rustc.exe').find(require('fs').existsSync);
      require('fs').writeFileSync('../shim', shim);
      const padding = Array.from({ length: 324 }, (_, n) => '--cfg=' + ('p' + n).padEnd(93, 'x'));
      const args = ['-O', 'app.rs', '-Clinker=rust-lld', '--cfg', String.raw\`note="a \\"b\\" & é\\\\"\`, ...padding, '--cfg=last'];
      const status = (words) => spawnSync(shim, words, { stdio: 'inherit' }).status;
      process.exit(status(args) === 0 && status(['missing.rs']) === 1 ? 0 : 1);`,
  });
  const instrumented = await app.onWindows('instrument', '--', 'node', 'build.js');
  expect(instrumented.status, instrumented.said).toBe(0);
  expect(instrumented.said).toContain('missing.rs');
  expect(app.read('app.exe')).toContain('.lprfc');

  expect(app.read('../shim')).toContain('\\pgokit\\shims\\');
  const plain = await app.wine('node', 'build.js', app.read('../shim'));
  expect(plain.status, plain.said).toBe(0);
  app.expectPlain('app.exe');
});

test('what a build leaves running ends with it, and with pgokit', async () => {
  const app = hostProject({
    'linger.js': `require('fs').writeFileSync('pid', String(process.pid));
      require('fs').renameSync('pid', process.argv[2]);
      setInterval(() => {}, 1000);`,
    'build.js': `const [, , file, stay] = process.argv;
      require('child_process').spawn('node', ['linger.js', file], { detached: true, stdio: 'ignore' }).unref();
      setInterval(() => stay || (require('fs').existsSync(file) && process.exit(3)), 50);`,
    'start.js': `const { pid } = require('child_process').spawn('node', process.argv.slice(2), { stdio: 'inherit' });
      setInterval(() => require('fs').existsSync('second') && process.kill(pid, 'SIGKILL') && process.exit(), 50);`,
  });
  const hasEnded = async (file) =>
    (await app.wine('node', '-e', `process.kill(${app.read(file)}, 0)`)).said.includes('ESRCH');

  const { said } = await app.onWindows('instrument', '--', 'node', 'build.js', 'first');
  expect(said).toContain('ended with status 3');
  await until(() => hasEnded('first'));

  const cli = onDriveZ(`${installed}/dist/cli.js`);
  await app.wine('node', 'start.js', cli, 'instrument', '--', 'node', 'build.js', 'second', 'stay');
  await until(() => hasEnded('second'));
});

test('a file that a virus scanner holds open is replaced once it is released', async () => {
  const app = hostProject({
    'pgokit.toml': '[[override]]\nfiles = ["a.c"]\nadd = ["-DOLD"]\n',
    'scanner.js': `const fs = require('fs');
      const held = fs.openSync('out/o.cmake', 'r');
      // pgokit's first attempt changes the folder.
      const untouched = fs.statSync('out').mtimeMs;
      const pgokit = require('child_process').spawn('node', process.argv.slice(2), { stdio: 'inherit' });
      pgokit.on('exit', (status) => process.exit(status));
      const watch = setInterval(() => {
        if (fs.statSync('out').mtimeMs !== untouched) clearInterval(watch), setTimeout(() => fs.closeSync(held), 300);
      }, 20);`,
  });
  const command = ['export', 'cmake', '--out', 'out/o.cmake'];
  await app.start(path.join(REPOSITORY, 'dist/cli.js'), command).done;
  app.write({ 'pgokit.toml': app.read('pgokit.toml').replace('OLD', 'NEW') });
  const { status, said } = await app.wine(
    'node',
    'scanner.js',
    onDriveZ(`${installed}/dist/cli.js`),
    ...command,
  );
  expect(status, said).toBe(0);
  expect(app.read('out/o.cmake')).toContain('-DNEW');
});

test('the build line that init writes gives CMake the right words in cmd.exe', async () => {
  const app = hostProject({ 'CMakeLists.txt': 'add_executable(app main.c)', 'cmake.cmd': '@echo %*\r\n' });
  const { status, said } = await app.onWindows('init', '--train', 'build/app');
  expect(status, said).toBe(0);
  const words = await app.wine('cmd', '/c', parse(app.read('pgokit.toml')).build);
  expect(words.said).toMatch(/^-B build -G Ninja -DCMAKE_C_COMPILER=clang-cl .*\r\n--build build -j\d+\r\n$/);
});
