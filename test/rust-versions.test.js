// A saved Rust profile, after the versions of the workspace and of its dependencies have changed.
import { expect, test } from 'vitest';
import { OUT, project } from './support/project.js';

const CARGO = 'cargo build --release --offline';
const APP = 'target/release/app';

const manifest = (name, version, rest = '') =>
  `[package]\nname = "${name}"\nversion = "${version}"\nedition = "2021"\n${rest}\n`;

const loop = (factor) =>
  `(0..n % 47).fold(n, |sum, at| if sum % 9 == 0 { sum / 9 + at } else { sum.wrapping_mul(${factor}) })`;

/** Each release of `digits` has the same paths, and its own numbers. */
const digits = (version, factor) => ({
  [`vendor/digits-${version}/.cargo-checksum.json`]: '{"files":{}}',
  [`vendor/digits-${version}/Cargo.toml`]: manifest('digits', version),
  [`vendor/digits-${version}/src/lib.rs`]: `#![no_std]
pub struct Mill;
impl Mill { #[inline(never)] pub fn grind(&self, n: u32) -> u32 { ${loop(factor)} } }
#[inline(never)] pub fn edited(n: u32) -> u32 { ${loop(factor + 2)} }
`,
});

const dependencies = (old, recent) =>
  `[dependencies]\nengine = { path = "engine" }\nold = { package = "digits", version = "${old}" }\nnew = { package = "digits", version = "${recent}" }\n`;

/** It is `no_std`, because LTO and BOLT would spend nearly all their time on the standard library. */
const workspace = ({ rustflags = [], profile = '' } = {}) => ({
  'Cargo.toml': manifest(
    'app',
    '0.1.0',
    `${dependencies(1, 2)}[profile.release]\npanic = "abort"\n${profile}`,
  ),
  '.cargo/config.toml': `[source.crates-io]\nreplace-with = "local"\n[source.local]\ndirectory = "vendor"
[build]\nrustflags = ${JSON.stringify(['-Clink-arg=-Wl,-Map=app.map', ...rustflags])}\n`,
  ...digits('1.0.0', 5),
  ...digits('2.0.0', 11),
  'engine/Cargo.toml': manifest('engine', '0.1.0'),
  'engine/src/lib.rs': `#![no_std]
pub trait Step { fn step(&self, n: u32) -> u32; }
pub struct Often; pub struct Rare;
impl Step for Often { fn step(&self, n: u32) -> u32 { n ^ 0x51f3 } }
impl Step for Rare { fn step(&self, n: u32) -> u32 { n / 3 } }
#[inline(never)] pub fn generic<S: Step>(step: S, n: u32) -> u32 { (0..n % 31).fold(n, |sum, at| step.step(sum) + at) }
#[inline(never)] pub fn each(n: u32, f: impl Fn(u32) -> u32) -> u32 { (0..n % 29).fold(n, |sum, _| f(sum)) }
`,
  'src/main.rs': `#![no_std]
#![no_main]
use engine::*;
use core::hint::black_box;
#[link(name = "c")] extern "C" { fn printf(format: *const u8, ...) -> i32; fn abort() -> !; }
#[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { unsafe { abort() } }
#[no_mangle] extern "C" fn rust_eh_personality() {}
#[export_name = "main"] extern "C" fn start() -> i32 { main(); 0 }
#[inline(never)] fn dispatch(step: &dyn Step, n: u32) -> u32 { step.step(n).wrapping_mul(7) }
#[inline(never)] fn main() {
    let mut sum = generic(Rare, black_box(9));
    for n in 0..20000u32 {
        let step: &dyn Step = if n % 512 == 0 { &Rare } else { &Often };
        sum ^= dispatch(black_box(step), n) ^ generic(Often, n) ^ each(n, |x| if x % 5 == 0 { x / 5 } else { x + 3 });
        sum ^= old::Mill.grind(n) ^ old::edited(n) ^ new::Mill.grind(n + 1) ^ new::edited(n + 1);
    }
    unsafe { printf(concat!(env!("CARGO_PKG_VERSION"), " %u\\n\\0").as_ptr(), sum) };
}
`,
});

async function raiseVersions(app) {
  app.edit('Cargo.toml', '0.1.0', '0.2.0').edit('engine/Cargo.toml', '0.1.0', '1.0.0');
  app.edit('Cargo.toml', dependencies(1, 2), dependencies(1, 3));
  await app.sh('rm -rf vendor Cargo.lock target');
  app.write({ ...digits('1.0.1', 5), ...digits('3.0.0', 11) });
}

/** The instructions of the crates' own functions, less what depends on where their data lies. */
async function codeOf(app, program) {
  const listing = await app.sh(`objdump -d -j .text --no-addresses --no-show-raw-insn ${program}`);
  const functions = listing
    .replace(/\w+\(%rip\)| *#.*|\.llvm\.\d+|^\t(int3|nop|cs nop|data16|xchg +%ax).*\n/gm, '')
    .split('\n\n');
  const own = functions.filter((text) => /^<.*(3app|6engine|6digits)/.test(text));
  expect(own.length).toBeGreaterThan(6);
  return own.sort().join('\n\n');
}

const hotCopies = (app, name) =>
  new Set(app.read('app.map').match(new RegExp(`text\\.hot\\.\\S*\\d${name}\\S*`, 'g'))).size;

test.each([
  ['legacy symbols', {}],
  ['v0 symbols and LTO', { rustflags: ['-Csymbol-mangling-version=v0'], profile: 'lto = true' }],
])(
  'with %s, new versions give the same code, and an edit costs only the edited function',
  async (_, settings) => {
    const app = project(workspace(settings));
    const optimize = async () => (await app.pgokit('optimize', '--profile', '../saved', '--', CARGO)).result;
    await app.pgokit('instrument', '--', CARGO);
    await app.pgokit('train', '--profile', '../saved', '--', APP);
    await optimize();
    const [code, said] = [await codeOf(app, APP), await app.sh(APP)];
    // The likely target of the indirect call is inlined in front of it.
    expect(await app.sh(`objdump -d ${APP} | sed -n '/^[0-9a-f]* <.*8dispatch/,/^$/p'`)).toContain('$0x51f3');
    expect(hotCopies(app, 'generic')).toBe(1);

    await raiseVersions(app);
    expect(await optimize()).toMatchObject({ match: 1, diagnostics: [] });
    expect(await codeOf(app, APP)).toBe(code);
    expect(await app.sh(APP)).toBe(said.replace('0.1.0', '0.2.0'));

    // The new `impl` renames `grind`.
    const source = 'vendor/digits-3.0.0/src/lib.rs';
    app.edit(source, 'impl Mill', 'impl Default for Mill { fn default() -> Mill { Mill } }\nimpl Mill');
    app.edit(
      source,
      'edited(n: u32) -> u32 {',
      'edited(mut n: u32) -> u32 { while n > 4_000_000_000 { n /= n % 5 + 2 }',
    );
    await app.sh('rm -r target');
    const { lost, match, units, diagnostics } = await optimize();
    expect(lost).toMatchObject([{ function: 'digits::edited' }]);
    expect(match).toBeCloseTo(1 - lost[0].share, 9);
    expect(units.filter(({ profile }) => profile === 'stale').map((unit) => unit.source)).toEqual([source]);
    expect(diagnostics.map(({ id }) => id)).toEqual(['stale-function', 'source-changed']);
    expect([hotCopies(app, 'grind'), hotCopies(app, 'edited')]).toEqual([2, 1]);
    app.expectPlain(APP);
    expect(await app.sh(APP)).toBe(said.replace('0.1.0', '0.2.0'));
  },
);

test('a second version that joins the build does not take the counts of the first, and an excluded crate keeps its names', async () => {
  const files = workspace();
  const app = project({ ...files, 'pgokit.toml': '[instrument]\nexclude = ["engine"]\n' });
  app
    .edit('Cargo.toml', /old = .*\n/.exec(files['Cargo.toml'])[0], '')
    .edit('src/main.rs', 'use engine', 'use new as old;\nuse engine');
  await app.pgokit('instrument', '--', CARGO);
  await app.pgokit('train', '--profile', '../saved', '--', APP);

  await app.sh('rm -rf vendor Cargo.lock target');
  app.write({ ...digits('1.0.0', 5), ...digits('2.1.0', 11), 'Cargo.toml': files['Cargo.toml'] });
  app.edit('engine/Cargo.toml', '0.1.0', '1.0.0');
  app.edit('Cargo.toml', 'old =', 'unused =');
  const { result } = await app.pgokit(
    'optimize',
    '--profile',
    '../saved',
    '--',
    `${CARGO} -j1 -p digits@1 && ${CARGO}`,
  );
  expect(result.match).toBe(1);
  expect(app.unit('vendor/digits-1.0.0/src/lib.rs').profile).toBe('untrained');
  expect(app.unit('vendor/digits-2.1.0/src/lib.rs').profile).toBe('used');
  expect(hotCopies(app, 'generic')).toBe(1);
});

test("BOLT's counts follow the program to its new name, and those that no longer fit are reported", async () => {
  const app = project({
    ...workspace(),
    'pgokit.toml': `build = "${CARGO}"\n[[train]]\nrun = "${APP}"\n[recipe]\nbolt = true\n`,
  });
  await app.optimizes('--save-profile', '../saved');
  const code = await codeOf(app, `${OUT}/${APP}`);
  const optimize = async () => (await app.pgokit('optimize', '--profile', '../saved')).result;

  await raiseVersions(app);
  const { match, diagnostics } = await optimize();
  expect([match, diagnostics.filter(({ severity }) => severity !== 'note')]).toEqual([1, []]);
  expect(await app.sh(`readelf -S -W ${APP}`)).toContain('.bolt.org.text');
  expect(await codeOf(app, APP)).toBe(code);

  app.edit(
    'vendor/digits-3.0.0/src/lib.rs',
    'edited(n: u32) -> u32 {',
    'edited(mut n: u32) -> u32 { while n > 4_000_000_000 { n /= n % 5 + 2 }',
  );
  await app.sh('rm -r target');
  await optimize();
  expect(app.diagnostic('stale-refinement').message).toMatch(
    /BOLT could not use [1-4]?\d\.\d% of its counts for target\/release\/deps\/app-/,
  );
});
