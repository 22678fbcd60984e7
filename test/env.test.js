// Builds that pgokit does not start: `env` gives them a profile, and `check` tells whether they got it.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { variableLines } from '../src/cli/env-commands.ts';
import {
  C_PROGRAM,
  config,
  exercise,
  hotFunction,
  mainWith,
  makefile,
  NEW_BRANCH,
  RUST_WORK,
} from './support/programs.js';
import { project, until } from './support/project.js';

/** Gives the project's commands the variables, as a shell's `eval` sets them. */
async function useProfile(app) {
  const names = `eval "$($PGOKIT env --profile "$SCRATCH/saved")" && node -p 'JSON.stringify(process.env)'`;
  app.env = JSON.parse(await app.sh(names));
  const folder = app.env.PGOKIT_BROKER;
  onTestFinished(() => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
}

const serversOf = ({ env }) =>
  fs.readdirSync('/proc').filter((pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(`${env.PGOKIT_BROKER}\0--serve`);
    } catch {
      return false;
    }
  });

async function trainedC(compiler) {
  const trained = project({ ...C_PROGRAM, Makefile: makefile(compiler) });
  await trained.optimizes('--build', 'make', '--train', './app', '--save-profile', '../saved');
  return trained;
}

test('make gets the profile from the variables alone, and check judges its latest objects', async () => {
  const app = (await trainedC('gcc')).checkout("it's $(a) release");
  await app.fails('nothing-built', 'check');
  await app.sh('make');
  const usual = app.env;
  await useProfile(app);
  await app.sh('make');
  await app.fails('nothing-built', 'check');
  await app.sh('rm main.o && make');
  await app.fails('match-too-low', 'check', '--min-match', '0.99');
  expect(app.diagnostic('source-not-built').message).toContain('work.c');

  await app.sh('make clean && make -j2');
  app.expectHot('app.map', 'work');
  // A server that was killed is started again, and remembers what was built.
  process.kill(Number(serversOf(app)[0]), 'SIGKILL');
  await until(() => serversOf(app).length === 0);
  await app.sh('rm main.o && make');
  expect((await app.pgokit('check', '--min-match', '0.99')).result.match).toBe(1);
  await until(() => serversOf(app).length === 0);

  await app.sh('rm work.o && make');
  await app.edit('work.c', ...NEW_BRANCH).sh('rm work.o && make');
  // A later step of a pipeline may lack the variables.
  app.env = usual;
  await app.fails('match-too-low', 'check', '--min-match', '0.3');
  expect(app.unit('work.c').causes).toEqual(['source-changed']);
  expect((await app.pgokit('explain', 'work.c')).stdout).toContain('because of source-changed');

  const failed = await app.start('sh', ['-c', 'eval "$($PGOKIT env --profile missing)"']).done;
  expect(failed.status).toBe(1);
  await app.fails('nothing-built', 'check');
});

test('a copy of the sources elsewhere gets the profile, and one good build does not hide a bad one', async () => {
  const app = await trainedC('clang-22');
  await useProfile(app);
  const first = app.env.CMAKE_C_COMPILER_LAUNCHER;
  await useProfile(app);
  expect([app.env.CMAKE_C_COMPILER_LAUNCHER, app.env.PATH.match(/broker-/g).length]).toEqual([first, 1]);

  const copy = app.checkout('unpacked');
  // Some build systems keep only PATH.
  await copy.sh('env -i PATH="$PATH" make');
  copy.expectHot('app.map', 'work');
  const changed = app.checkout('changed').edit('work.c', ...NEW_BRANCH);
  fs.rmSync(copy.root, { recursive: true });
  expect((await app.pgokit('check')).result.match).toBe(1);
  await changed.sh('make');
  await app.fails('match-too-low', 'check', '--min-match', '0.3');
});

test('a release need not build the bench that the training ran, but must build what is delivered', async () => {
  const app = project({
    ...C_PROGRAM,
    'bench.c': hotFunction('harness', 'static') + mainWith(exercise('harness') + exercise()),
    'pgokit.toml': config('make', 'run = "make -s bench && ./bench"'),
    Makefile: `${makefile('gcc')}bench: bench.o libwork.a ; $(CC) -o $@ $^\n`,
  });
  await app.optimizes('--save-profile', '../saved');
  await useProfile(app);
  await app.sh('make main.o');
  await app.fails('profile-unused', 'check');
  await app.sh('make');
  expect((await app.pgokit('check')).result).toMatchObject({ match: 1, diagnostics: [] });
});

test('a compiler with no profile runtime applies a saved profile', async () => {
  const app = await trainedC('clang-22');
  app.write({
    '../bare/clang-22': `#!/bin/sh
      exec ${execFileSync('which', ['clang-22'], { encoding: 'utf8' }).trim()} -resource-dir=$SCRATCH/bare -Qunused-arguments "$@"`,
  });
  await app.sh('ln -s "$(clang-22 -print-resource-dir)/include" ../bare');
  app.env.PATH = `${app.scratch}/bare:${app.env.PATH}`;
  await app.fails('runtime-missing', 'run', '--build', 'make', '--train', './app');
  await app.pgokit('optimize', '--profile', '../saved', '--min-match', '0.99', '--', 'make');
  app.expectHot('app.map', 'work');
});

test("Cargo's profile survives a warm target folder, --target, another Cargo profile and a new version", async () => {
  const app = project({
    'Cargo.toml': `[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[profile.dist]\ninherits = "release"\npanic = "abort"\n`,
    '.cargo/config.toml': '[build]\nrustflags = ["-Clink-arg=-Wl,-Map=app.map"]\n',
    'src/lib.rs': RUST_WORK.replace('#[no_mangle]', ''),
    'src/main.rs': 'fn main() { println!("{}", (0..20000).fold(0, |all, n| all ^ app::rust_work(n))); }',
  });
  const build = 'cargo build --offline --release';
  await app.sh(build);
  await app.optimizes('--build', build, '--train', 'target/release/app', '--save-profile', '../saved');
  const exported = await app.pgokit('export', 'profile', '--profile', '../saved', '--out', '../exported');
  expect(exported.stderr).toContain('export-fragile');

  // The second time, the folder holds crates that an earlier `env` has served.
  for (let time = 0; time < 2; time++) {
    await useProfile(app);
    await app.sh(`rm app.map && ${build}`);
    app.expectHot('app.map', 'rust_work');
    await app.pgokit('check', '--min-match', '0.99');
  }
  const copy = app.checkout('unpacked').edit('Cargo.toml', '0.1.0', '0.2.0');
  await copy.sh('cargo build --offline --profile dist --target "$(rustc --print host-tuple)"');
  copy.expectHot('app.map', 'rust_work');
  await app.pgokit('check', '--min-match', '0.99');
});

test('a dependency with the name of the crate that wraps it is not taken for a copy of the project', async () => {
  const manifest = (name) => `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n`;
  const app = project({
    '../work/Cargo.toml': manifest('work'),
    '../work/src/lib.rs': RUST_WORK.replace('#[no_mangle]', ''),
    'Cargo.toml': `${manifest('bindings')}[lib]\nname = "work"\ncrate-type = ["cdylib"]\n[dependencies]\nwork.path = "WORK"\n`,
    '.cargo/config.toml': '[build]\nrustflags = ["-Clink-arg=-Wl,-Map=app.map"]\n',
    'src/lib.rs':
      '#[no_mangle] pub extern "C" fn all() -> u32 { (0..20000).fold(0, |all, n| all ^ work::rust_work(n)) }',
  });
  app.edit('Cargo.toml', 'WORK', `${app.scratch}/work`);
  const build = 'cargo build --offline --release';
  const train = `python3 -c 'import ctypes; print(ctypes.CDLL("target/release/libwork.so").all())'`;
  await app.optimizes('--build', build, '--train', train, '--save-profile', '../saved');
  await useProfile(app);
  // Neither source is the trained one any more, and the project is unpacked elsewhere.
  const copy = app.checkout('unpacked').edit('Cargo.toml', '0.1.0', '0.2.0');
  await copy.sh('echo "// A new release." | tee -a src/lib.rs >>"$SCRATCH/work/src/lib.rs"');
  await copy.sh(build);
  copy.expectHot('app.map', 'rust_work');
  await app.pgokit('check', '--min-match', '0.99');
});

test('the lines keep any value as it is', () => {
  const value = `it's "$(false)" \\ \`a\`\né’`;
  const lines = variableLines({ A: value, B: null, 'CC_x86_64-linux': 'cc' }, false);
  const script = `B=1\n${lines.join('\n')}\nprintf %s "$A\${B-}"`;
  expect(execFileSync('sh', ['-ec', script], { encoding: 'utf8' })).toBe(value);
  expect(variableLines({ A: "it's ’", B: null }, true)).toEqual([
    "${env:A} = 'it''s ’’'",
    '${env:B} = $null',
  ]);
});
