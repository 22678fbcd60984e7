import { expect, test } from 'vitest';
import { C_PROGRAM, config, exercise, hotFunction, mainWith, RUST_WORK } from './support/programs.js';
import { OUT, project } from './support/project.js';

const manifest = (name, rest = '') =>
  `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${rest}\n`;
const sumOf = (call) =>
  `fn main() { println!("{}", (0..20000u32).fold(0u32, |sum, n| sum.wrapping_add(${call}))); }\n`;
const LINK_MAP =
  'println!("cargo:rustc-link-arg-bins=-Wl,-Map={}/app.map", std::env::var("CARGO_MANIFEST_DIR").unwrap());';
const CARGO = 'cargo build --release --offline';
const RUST_APP = {
  'Cargo.toml': manifest('app'),
  'src/main.rs': RUST_WORK + sumOf('rust_work(n)'),
  'build.rs': `fn main() { ${LINK_MAP} }`,
};

const BUILDS_C = `fn main() {
    let script = r#"$CC -O2 -fPIC -ffunction-sections -c work.c -o "$OUT_DIR/work.o" && ar rcs "$OUT_DIR/libwork.a" "$OUT_DIR/work.o""#;
    assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());
    println!("cargo:rustc-link-search={}\\ncargo:rustc-link-lib=static=work", std::env::var("OUT_DIR").unwrap());
    ${LINK_MAP}
}`;
const CALLS_C = `extern "C" { fn work(n: u32) -> u32; }\n${RUST_WORK}${sumOf('unsafe { work(n) } ^ rust_work(n)')}`;

test.each([
  ['gcc', 1],
  ['clang-22', 1],
  ['clang-14', 2],
])('cargo links C that a build script compiled with %s, trained in %i passes', async (compiler, passes) => {
  const app = project(
    { ...RUST_APP, 'work.c': hotFunction(), 'build.rs': BUILDS_C, 'src/main.rs': CALLS_C },
    { env: { CC: compiler } },
  );
  const { result, stderr } = await app.optimizes(
    '--build',
    CARGO,
    '--train',
    'target/release/app',
    '--artifact',
    'app.map',
    '--artifact',
    'target/release/app',
  );
  app.expectHot(`${OUT}/app.map`, 'work', 'rust_work');
  app.expectPlain(`${OUT}/target/release/app`);
  expect(stderr.match(/^plan: .*instruments/gm)).toHaveLength(passes);
  expect(stderr.indexOf('plan:')).toBeLessThan(stderr.indexOf('instrumented'));
  expect(result).toMatchObject({ match: 1, diagnostics: [] });
  expect(result.languages.map(({ language }) => language).sort()).toEqual(['c', 'rust']);
  expect(result.languages[0].share + result.languages[1].share).toBeCloseTo(1, 9);
  expect(app.unit('build.rs')).toMatchObject({ profile: 'skipped', reason: 'a build script' });
});

test("a workspace with a macro, LTO, strip, --target, rustflags and a wrapper of the user's own", async () => {
  const app = project({
    'Cargo.toml': `${manifest('my-app', '[dependencies]\nengine = { path = "engine" }\nidentity = { path = "identity" }')}[workspace]\n[profile.release]\nlto = true\nstrip = true\n[[test]]\nname = "runs"\nharness = false\n`,
    '.cargo/config.toml':
      '[build]\nrustflags = ["--cfg", "from_config", "-Aunexpected_cfgs", "-Dwarnings"]\nrustc-wrapper = "./wrapper"\n',
    wrapper: '#!/bin/bash\necho "$*" >>"$SCRATCH/wrapped"\nexec "$@"\n',
    'build.rs': RUST_APP['build.rs'],
    'src/main.rs': `#[cfg(not(from_config))]\ncompile_error!("the rustflags were lost");\n${sumOf('engine::rust_work(identity::same!(n))')}`,
    'tests/runs.rs':
      'fn main() { assert!(std::process::Command::new(env!("CARGO_BIN_EXE_my-app")).status().unwrap().success()); }',
    'engine/Cargo.toml': manifest('engine'),
    'engine/src/lib.rs': RUST_WORK,
    'identity/Cargo.toml': manifest('identity', '[lib]\nproc-macro = true'),
    'identity/src/lib.rs':
      '#[proc_macro] pub fn same(input: proc_macro::TokenStream) -> proc_macro::TokenStream { input }',
  });
  const options = '--release --offline --target x86_64-unknown-linux-gnu';
  const program = 'target/x86_64-unknown-linux-gnu/release/my-app';
  const { result } = await app.optimizes(
    '--build',
    `cargo build ${options}`,
    '--train',
    program,
    '--test',
    `cargo test ${options} --test runs && cp app.map "$SCRATCH/tested.map"`,
  );
  expect(app.read('../tested.map')).toContain('text.hot.rust_work');
  expect(result.artifacts.map(({ path }) => path)).toEqual([program]);
  expect(result.match).toBe(1);
  expect(app.unit('engine/src/lib.rs').profile).toBe('used');
  expect(app.unit('identity/src/lib.rs')).toMatchObject({ profile: 'skipped', reason: 'a procedural macro' });
  expect(app.read('../wrapped')).toMatch(/--crate-name engine .*-Cprofile-use/);
  expect(app.read('.pgokit/logs/optimized.log')).not.toMatch(/BB:|Dump Function|warning/);
});

test.each(['staticlib', 'cdylib'])(
  'a C program that GCC links with a Rust %s from bare rustc',
  async (type) => {
    // Debian's rustc gives a library a soname, which the loader has to search for.
    const library = type === 'cdylib' ? './libengine.so -Wl,-rpath,.' : 'libengine.a';
    const app = project({
      ...C_PROGRAM,
      'main.c': mainWith(exercise() + exercise('rust_work'), 'unsigned rust_work(unsigned);'),
      'engine.rs': RUST_WORK,
      'pgokit.toml': config(
        `rustc -O --crate-type ${type} engine.rs -Clink-arg=-Wl,-Map=engine.map && gcc -O2 -ffunction-sections main.c work.c ${library} -o app -Wl,-Map=app.map && cat *.map >all && mv all app.map`,
      ),
    });
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work', 'rust_work');
    expect(result).toMatchObject({ match: 1, diagnostics: [] });
  },
);

test.each(['clang-22', 'clang-14'])(
  'link-time optimization across Rust and %s reads one profile',
  async (compiler) => {
    const build = `${compiler} -O2 -flto=thin -c work.c && rustc -O app.rs -Clinker-plugin-lto -Clinker=clang-22 -Clink-arg=-fuse-ld=lld -Clink-arg=work.o -Clink-arg=-Wl,-Map=app.map`;
    const app = project({ 'work.c': hotFunction(), 'app.rs': CALLS_C, 'pgokit.toml': config(build) });
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work', 'rust_work');
    expect(result.match).toBe(1);
  },
);

test('cargo finds nothing to compile again after the optimized build', async () => {
  const app = project({ 'Cargo.toml': manifest('app'), 'src/main.rs': RUST_APP['src/main.rs'] });
  await app.optimizes(
    ...['--build', CARGO, '--train', 'target/release/app'],
    ...['--test', `${CARGO} 2>said && ! grep Compiling said && target/release/app`],
  );
  expect(app.result().match).toBe(1);
});

test('a target folder outside the project never gets instrumented code', async () => {
  const app = project(RUST_APP);
  app.env.CARGO_TARGET_DIR = app.path('../shared-target');
  await app.optimizes('--build', CARGO, '--train', 'cargo run --release --offline');
  app.expectPlain(`${OUT}/target/release/app`);
  await app.pgokit('instrument', '--', CARGO);
  await app.pgokit('train', '--', '"$CARGO_TARGET_DIR/release/app"');
  expect(app.has('../shared-target')).toBe(false);
  await app.pgokit('optimize', '--', CARGO);
  app.expectHot('app.map', 'rust_work');
  app.expectPlain('../shared-target/release/app');
});

test('in place, cargo builds each phase anew', async () => {
  const main = `${RUST_WORK.replace('#[no_mangle]\n', '')}${sumOf('rust_work(n)')}`;
  const app = project({ ...RUST_APP, 'src/main.rs': main });
  await app.pgokit('instrument', '--', CARGO);
  await app.pgokit('train', '--', 'target/release/app');
  await app.pgokit('optimize', '--min-match', '1', '--', CARGO);
  app.expectHot('app.map', 'rust_work');
  app.expectPlain('target/release/app');
});

test("rustc's threads neither garble its output nor hide a function from the match", async () => {
  const modules = Array.from({ length: 16 }, (_, module) => {
    const functions = Array.from({ length: 40 }, (_, n) =>
      RUST_WORK.replace('#[no_mangle]\n', '')
        .replace('rust_work', `f${n}`)
        .replace('47', 50 + module * 40 + n),
    );
    const calls = functions.map((_, n) => `f${n}(n)`).join(' ^ ');
    return `mod m${module} {\n${functions.join('')}#[inline(never)] pub fn all(n: u32) -> u32 { ${calls} } }\n`;
  });
  const main = `fn unused() {}\nfn main() { let n = std::env::args().count() as u32 * 30; println!("{}", ${modules.map((_, m) => `m${m}::all(n)`).join(' ^ ')}); }`;
  const app = project({ 'app.rs': modules.join('') + main });
  const { result } = await app.optimizes('--build', 'rustc -O -Ccodegen-units=16 app.rs', '--train', './app');
  expect(result.match).toBe(1);
  expect(app.read('.pgokit/logs/optimized.log')).toBe(app.read('.pgokit/logs/baseline.log'));
});

test('`cargo run` of a debug build is refused with advice that names --release', async () => {
  const app = project({ 'Cargo.toml': manifest('app'), 'src/main.rs': 'fn main() {}' });
  const { fix } = await app.fails(
    'other-program-ran',
    'run',
    '--build',
    CARGO,
    '--train',
    'cargo run --offline',
  );
  expect(fix).toContain('`cargo run --release`');
});
