// What is delivered of projects that ship libraries, install a tree, or are members of a workspace.
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { describe, expect, test } from 'vitest';
import { enclosingWorkspace } from '../src/workspace/enclosing.js';
import { C_PROGRAM } from './support/programs.js';
import { OUT, project } from './support/project.js';

const delivered = ({ result }) => result.artifacts.map(({ path }) => path);
const ids = ({ result }) => result.diagnostics.map(({ id }) => id);
const config = (top, run = './app') => `${top}\n[[train]]\nrun = "${run}"\n`;

const ARCHIVE = 'cc -O2 -c main.c work.c && ar rcs libwork.a work.o && cc -O2 main.o libwork.a -o app';

describe('an archive that is shipped', () => {
  test.each([
    ['gcc', 'full', 'clang-22'],
    ['clang-22', 'thin', 'gcc'],
  ])('holds machine code though %s does LTO, and is listed', async (compiler, lto, other) => {
    const top = `build = "${ARCHIVE.replaceAll('cc ', `${compiler} `)}"
package = 'install -D libwork.a $PGOKIT_OUT/lib/libwork.a && strip $PGOKIT_OUT/app'`;
    const app = project({ ...C_PROGRAM, 'pgokit.toml': `${config(top)}[recipe]\nlto = "${lto}"` });
    const ran = await app.optimizes();
    expect(ran.result.verified).toBe(true);
    expect(await app.sh(`${other} -fno-lto main.c ${OUT}/lib/libwork.a -o ../user && ../user`)).toBe(
      await app.sh(`${OUT}/app`),
    );
    expect(delivered(ran)).toEqual(['app', 'lib/libwork.a']);
    for (const { path, sha256 } of ran.result.artifacts)
      expect(
        createHash('sha256')
          .update(fs.readFileSync(app.path(`${OUT}/${path}`)))
          .digest('hex'),
      ).toBe(sha256);
  });

  test('is refused if `package` takes one that the project does not install, and it has only LTO code', async () => {
    const app = project({
      ...C_PROGRAM,
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)\nproject(demo C)\nadd_library(work STATIC work.c)
add_executable(app main.c)\ntarget_link_libraries(app work)\ninstall(TARGETS app)`,
      'pgokit.toml': `${config(
        `build = "CC=gcc CFLAGS=-O2 cmake -B b && cmake --build b"\npackage = 'cp b/libwork.a $PGOKIT_OUT'`,
        'b/app',
      )}[recipe]\nlto = "full"`,
    });
    expect((await app.fails('needs-raised', 'run', '--no-measure')).message).toMatch(
      /libwork\.a holds no machine code/,
    );
    expect(app.has(`${OUT}/libwork.a`)).toBe(false);
  });
});

test.each([
  [
    'the same objects with another RPATH',
    'cc -O2 main.o libwork.a -o app -Wl,-rpath,/$(printf %0200d 0)',
    true,
  ],
  ['the same objects in another way', 'cc -O2 main.o libwork.a -o app -no-pie', false],
  ['objects that it has compiled again', ARCHIVE.replace('-O2', '-O1'), false],
  ['a program of a new name', 'cc -O1 main.c work.c -o app-1 && cp app-1 $PGOKIT_OUT', false],
])('a `package` that links %s', async (_, line, verified) => {
  const top = `build = "${ARCHIVE}"\npackage = '${line} && cp app $PGOKIT_OUT'`;
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(top) });
  expect((await app.optimizes()).result.verified).toBe(verified);
  expect(await app.sh(`${OUT}/app`)).toBe(await app.sh('cc main.c work.c -o ../plain && ../plain'));
});

describe('with no `artifacts`', () => {
  const CMAKE =
    'cmake_minimum_required(VERSION 3.21)\nproject(demo C)\nadd_executable(app main.c)\ntarget_link_libraries(app work)\n';
  const cmake = 'CFLAGS=-O2 cmake -B b && cmake --build b';
  test.each([
    [
      'CMake installs',
      { 'CMakeLists.txt': `${CMAKE}add_library(work work.c)\ninstall(TARGETS work)` },
      cmake,
      'b/app',
      ['b/libwork.a'],
    ],
    [
      'a bundled dependency installs, and the program too,',
      {
        'CMakeLists.txt': `${CMAKE}add_subdirectory(dep)\nadd_subdirectory(framework)`,
        'framework/CMakeLists.txt': 'project(gtest C)\nadd_library(gtest ../work.c)\ninstall(TARGETS gtest)',
        'dep/CMakeLists.txt':
          'project(dep C)\nset(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)\nadd_library(work ../work.c)\ninstall(TARGETS work)',
      },
      cmake,
      'b/app',
      ['b/app', 'b/lib/libwork.a'],
    ],
    [
      'Meson installs',
      {
        'meson.build':
          "project('demo', 'c')\nexecutable('app', 'main.c', link_with: static_library('work', 'work.c', install: true))",
      },
      'meson setup b --buildtype=release && ninja -C b',
      'b/app',
      ['b/libwork.a'],
    ],
    [
      "a makefile's rule installs, and the program too,",
      {
        Makefile: `LIB = lib$(NAME).a\nNAME = work\nall:\n\t${ARCHIVE}\ninstall: all\n\tcp $(LIB) /usr/lib\n`,
      },
      'make',
      './app',
      ['app', 'libwork.a'],
    ],
    [
      'Automake installs',
      {
        'configure.ac':
          'AC_INIT([demo], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nAC_PROG_CC\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n',
        'Makefile.am': `lib_LTLIBRARIES = libwork.la\nlibwork_la_SOURCES = work.c\nlibwork_la_LDFLAGS = -avoid-version
noinst_PROGRAMS = app\napp_SOURCES = main.c\napp_LDADD = libwork.la\n`,
        // Configured once, since that takes longer than the three builds.
        prepare: 'autoreconf -fi && ./configure',
      },
      'make',
      './app',
      ['libwork.a', 'libwork.so'],
    ],
  ])('what %s is delivered', async (_, files, build, train, names) => {
    const app = project({ ...C_PROGRAM, ...files });
    if (files.prepare) await app.sh(files.prepare);
    const ran = await app.optimizes('--build', build, '--train', train);
    expect(delivered(ran)).toEqual(names);
    expect(ran.result.verified).toBe(true);
    expect(ids(ran).includes('not-installed')).toBe(!names.some((name) => name.endsWith('app')));
    const archive = `${OUT}/${names.find((name) => name.endsWith('.a'))}`;
    app.expectPlain(archive);
    await app.sh(`cc main.c ${archive} -o ../user && ../user`);
  });
});

test('a delivered program that would load another copy of a delivered library is named, with a fix that works', async () => {
  const link = (name, flags) => `cc main.o -Llib -lwork ${flags} -o ${name}`;
  const app = project({
    ...C_PROGRAM,
    'build.sh': `mkdir lib; cc -O2 -shared -fPIC work.c -o lib/libwork.so; cc -O2 -c main.c
      ${link('app', '-Wl,--enable-new-dtags,-rpath,$SCRATCH')}; ${link('movable', "-Wl,-rpath,'$ORIGIN/lib'")}`,
    '../old.c': 'unsigned work(unsigned n) { return 0; }',
  });
  await app.sh('cc -shared -fPIC ../old.c -o ../libwork.so');
  await app.optimizes('--build', 'sh -e build.sh', '--train', './app');
  const { message, fix } = app.diagnostic('library-not-loaded');
  expect(message).toBe(
    `Run from the output folder, app will not load the delivered lib/libwork.so, but ${app.scratch}/libwork.so.`,
  );
  const [setting] = /LD_LIBRARY_PATH=.*(?=\.$)/.exec(fix);
  expect(await app.sh(`${OUT}/app; ${setting} ${OUT}/app; ${OUT}/movable`)).toBe('0\n201699364\n201699364\n');
});

test('a zstd .deb is opened without the zstd program, and a name that is not UTF-8 is delivered', async () => {
  const app = project({
    ...C_PROGRAM,
    'tools/zstd': '#!/bin/sh\nexit 127',
    control: 'Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: A <a@example.org>\nDescription: a\n',
    'build.sh': `cc -O2 main.c work.c -o app; install -D app stage/bin/app; install -Dm644 control stage/DEBIAN/control
odd=$(printf '\\223\\372'); mkdir -p dist/$odd; echo hello >dist/$odd/$odd; dpkg-deb -Zzstd -b stage dist/demo.deb`,
  });
  app.env.PATH = `${app.path('tools')}:${app.env.PATH}`;
  const ran = await app.pgokit(
    'run',
    '--no-measure',
    '--build',
    'sh -e build.sh',
    '--train',
    './app',
    '--artifact',
    'dist/**',
  );
  expect(ran.result.verified).toBe(true);
  expect(await app.sh(`odd=$(printf '\\223\\372'); cat ${OUT}/dist/$odd/$odd`)).toBe('hello\n');
});

describe('workspaces', () => {
  const crate = (name, rest = '') =>
    `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${rest}`;
  const STEP = `#[inline(never)]
pub fn step(n: u32) -> u32 { (0..n % 60).fold(n, |sum, i| if sum % 7 == 0 { sum / 7 + i } else { sum.wrapping_mul(3) }) }`;
  const SUM = '(0..20000).fold(0u32, |sum, n| sum.wrapping_add(engine::step(n)))';
  const WORKSPACE = {
    'Cargo.toml': '[workspace]\nmembers = ["crates/*"]\nresolver = "2"\n[profile.release]\npanic = "abort"',
    'crates/app/Cargo.toml': crate('app', '[dependencies]\nengine = { path = "../engine" }'),
    'crates/app/build.rs': 'fn main() {}',
    'crates/app/src/main.rs': `fn main() { println!("{} {}", ${SUM}, cfg!(panic = "abort")); }`,
    'crates/engine/Cargo.toml': crate('engine'),
    'crates/engine/src/lib.rs': STEP,
    'crates/macros/Cargo.toml': crate('macros', '[lib]\nproc-macro = true'),
    'crates/macros/src/lib.rs': '',
  };
  const BUILD = 'cargo build --release --offline';
  const inMember = async (app, member, line) => {
    await app.sh(`cd ${member} && $PGOKIT run --no-measure ${line}`);
    return JSON.parse(app.read(`${member}/.pgokit/result.json`));
  };

  test("a Cargo member is built with the workspace's profile and its other members", async () => {
    const app = project(WORKSPACE);
    await app.sh(
      'echo "/target/\nCargo.lock" >.gitignore; git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a',
    );
    const build = `${BUILD} && test -z "$(git status --porcelain)"`;
    const result = await inMember(app, 'crates/app', `--build '${build}' --train ../../target/release/app`);
    expect(await app.sh(`crates/app/${OUT}/target/release/app`)).toMatch(/ true\n$/);
    expect(result).toMatchObject({ verified: true, match: 1 });
    expect(result.units.map(({ source }) => source)).toContain('<workspace>/crates/engine/src/lib.rs');
    expect(await app.sh('cd crates/app && $PGOKIT explain ../engine/src/lib.rs')).toMatch(
      /^<workspace>\/crates\/engine\/src\/lib\.rs\n/,
    );
    expect(['target', 'Cargo.lock'].filter((name) => app.has(name))).toEqual([]);
  });

  test("neither a procedural macro nor Cargo's own copies in its new layout are delivered", async () => {
    const app = project(WORKSPACE, {
      env: { RUSTC_BOOTSTRAP: '1', CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT: 'true' },
    });
    await app.optimizes('--build', BUILD, '--train', 'target/release/app');
    expect(await app.sh(`cd ${OUT} && find . -type f`)).toBe('./target/release/app\n');
  });

  test('a Rust library is told to ship its profile', async () => {
    const app = project({
      'Cargo.toml': crate('engine'),
      'src/lib.rs': STEP,
      'tests/sum.rs': `#[test] fn sum() { assert!(${SUM} > 0); }`,
    });
    const train = 'cargo test --release --offline --test sum';
    const ran = await app.optimizes('--build', BUILD, '--train', train);
    expect(ids(ran)).toContain('rust-library');
    expect(ids(ran).filter((id) => /not-verified|artifact-not-run/.test(id))).toEqual([]);
    expect(app.has('.pgokit/profile')).toBe(true);
  });

  test.each([
    ['a Go module', { 'go.work': '', 'a/go.mod': '' }, {}, '.'],
    ['a Go module with GOWORK=off', { 'go.work': '', 'a/go.mod': '' }, { GOWORK: 'off' }, undefined],
    ['a crate below the root', { 'Cargo.toml': '[workspace]', 'a/rust/Cargo.toml': '' }, {}, '.'],
    [
      'an excluded crate',
      { 'Cargo.toml': '[workspace]\nexclude = ["a"]', 'a/Cargo.toml': '' },
      {},
      undefined,
    ],
    ['a workspace in another', { 'Cargo.toml': '[workspace]', 'a/Cargo.toml': '[workspace]' }, {}, undefined],
    ['a C project', { 'Cargo.toml': '[workspace]', 'go.work': '', 'a/main.c': '' }, {}, undefined],
  ])('what is copied around %s', (_, files, env, folder) => {
    const app = project(files);
    expect(enclosingWorkspace({ root: app.path('a'), config: {} }, env)?.folder).toBe(folder && app.root);
  });
});
