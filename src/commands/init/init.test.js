import fc from 'fast-check';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { C_PROGRAM } from '../../../test/support/programs.js';
import { project } from '../../../test/support/project.js';
import { readCMakeProject } from './cmake-project.ts';
import { init } from './init.ts';

async function written(files, options = {}) {
  const app = project(files);
  const { diagnostics } = await init({ cwd: app.path('.'), ...options });
  expect(diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
  const text = app.read('pgokit.toml');
  return { app, text, ...parse(text) };
}

const CRATE = {
  'Cargo.toml': '\ufeff[package]\r\nname = "app"\r\n',
  'src/main.rs': '',
  'benches/speed.rs': '',
};

test.each([
  [['target/release/app'], ''],
  [['cargo bench'], 'cargo bench --no-run && '],
  [
    ["A=1 cargo +beta bench -F 'a b' --bench speed -- --quick >log"],
    "A=1 cargo +beta bench -F 'a b' --bench speed --no-run && ",
  ],
])('for %j, Cargo builds only the benchmarks that are run', async (train, first) => {
  expect((await written(CRATE, { train })).build).toBe(`${first}cargo build --release`);
});

test.each([
  ['./configure --disable-shared && make -j4', 'make check'],
  ['make', 'make test'],
  ['cmake -B build && make -C build', 'ctest --test-dir build --output-on-failure'],
])('of several build systems, the test is that of the one in `%s`', async (build, expected) => {
  const files = {
    'CMakeLists.txt': 'project(app C)\nenable_testing()\nadd_test(NAME all COMMAND app)\n',
    configure: '',
    'Makefile.in': 'check:\n',
    Makefile: 'test:\n',
  };
  expect((await written(files, { build, train: ['./app'] })).test).toBe(expected);
});

test.each([
  ['cmake -B out -G Ninja && cmake --build out -j4', 'ctest --test-dir out '],
  ['make -C deps && cmake -B "my out" && ninja -C "my out"', 'ctest --test-dir "my out" '],
  ['mkdir -p a/b && cd a/b && cmake ../.. && make', 'ctest --test-dir a/b '],
  ['cmake . && cmake --build .', 'ctest --test-dir . '],
  ['meson setup _b && meson compile -C _b', 'meson test -C _b'],
])('the tests run in the folder of `%s`', async (build, start) => {
  const files = { 'CMakeLists.txt': 'enable_testing()', 'meson.build': "test('a', a)" };
  expect((await written(files, { build, train: ['./app'] })).test.slice(0, start.length)).toBe(start);
});

test('a benchmark that needs a nightly Rust is suggested only with one', async () => {
  const files = { ...CRATE, 'benches/unstable/main.rs': '#![feature(test)]\n' };
  expect((await written(files)).train).toEqual([{ run: 'cargo bench --bench speed' }]);
  expect((await written({ ...files, 'rust-toolchain': 'nightly' })).train).toEqual([{ run: 'cargo bench' }]);
});

test.each([
  [CRATE, 'target/release/app'],
  [
    { ...CRATE, 'Cargo.toml': '[package]\nname = "ripgrep"\n[[bin]]\nname = "rg"\npath = "src/main.rs"' },
    'target/release/rg',
  ],
  [
    {
      'Cargo.toml': '[workspace]\nmembers = ["crates/*"]',
      'crates/core/Cargo.toml': '[package]\nname = "core"',
      'crates/tools/Cargo.toml': '[package]\nname = "tools"',
      'crates/tools/src/bin/dump.rs': '',
    },
    'target/release/dump',
  ],
  [
    { 'CMakeLists.txt': 'project(demo)\nadd_executable(a_test t.c)\nadd_executable(${PROJECT_NAME} a.c)' },
    'build/demo',
  ],
  [{ 'CMakeLists.txt': 'add_executable("$(touch x)" a.c)' }, './program'],
])("the examples name the project's program: %#", async (files, program) => {
  expect((await written(files)).text).toContain(`# run = "${program} other-input"`);
});

test('a suite that is trained on is not the test too, and gets the option that builds it', async () => {
  const lists = 'enable_testing()\nif(WITH_TESTS)\nadd_test(NAME a COMMAND a)\nendif()';
  const usual = { 'CMakeLists.txt': lists };
  expect(await written(usual)).not.toHaveProperty('test');
  expect((await written(usual, { train: ['build/app'] })).test).toMatch(/^ctest/);

  const optional = { 'CMakeLists.txt': `option(WITH_TESTS "")\n${lists}` };
  expect((await written(optional)).build).toContain(' -DWITH_TESTS=ON ');
  expect(await written(optional, { train: ['build/app'] })).not.toHaveProperty('test');
});

test("Google Benchmark's programs are found where CMake puts them, with the options that build them", async () => {
  const { app, build, train, text } = await written({
    ...C_PROGRAM,
    'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)
      project(demo C)
      option(DEMO_BENCH "Build (slow) benchmarks # too" OFF)
      option(DEMO_ALL "" OFF)
      option(DEMO_SMALL "" OFF)
      add_library(benchmark::benchmark INTERFACE IMPORTED GLOBAL)
      set(CMAKE_RUNTIME_OUTPUT_DIRECTORY \${CMAKE_BINARY_DIR}/bin)
      #[[ add_executable(old main.c)
          target_link_libraries(old benchmark) ]]
      IF (NOT DEMO_SMALL AND (DEMO_BENCH OR DEMO_ALL))
        add_subdirectory(speed EXCLUDE_FROM_ALL)
      endif()`,
    'speed/CMakeLists.txt': `function(add_bench source)
        get_filename_component(name \${source} NAME_WE)
        add_executable(\${name}_bench ../main.c ../work.c)
        target_link_libraries(\${name}_bench PRIVATE benchmark::benchmark)
      endfunction()
      set(SOURCES read.cc write.cc)
      foreach(source IN LISTS SOURCES)
        add_bench(\${source})
      endforeach()
      set_target_properties(read_bench PROPERTIES OUTPUT_NAME reading)`,
  });
  expect(train).toEqual([{ run: 'build/bin/reading' }]);
  expect(text).toContain('# Also found: "build/bin/write_bench"');
  expect(build).toContain('Release -DDEMO_BENCH=ON &&');
  await app.sh(build);
  expect(await app.sh(train[0].run)).toMatch(/^\d+\n$/);
});

test('no CMake code makes the reader fail or run for ever', () => {
  const pieces =
    `function(f) f() endfunction() foreach(x a b) endforeach() if(A) else() endif() ( ) " # \${x} \n
    include(CMakeLists.txt) add_subdirectory(.) add_executable( set_target_properties(a OUTPUT_NAME)`.split(
      / +/,
    );
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 15 }), (words) => {
      const text = `add_executable(a a.c)\n${words.join(' ')}`;
      expect(readCMakeProject({ read: () => text }).programs[0].target).toBe('a');
    }),
    { numRuns: 40 },
  );
});

test.each([
  [{ 'tests/test_a.py': '' }, 'python a.py', undefined],
  [{}, 'python -m pytest --benchmark-only speed', 'pytest pytest-benchmark'],
  [{ 'tests/test_a.py': 'def test_a(data): pass' }, 'pytest', 'pytest'],
  [
    { 'tests/speed/test_a.py': 'def test_a(\n    data,\n    benchmark,\n): pass' },
    'pytest',
    'pytest pytest-benchmark',
  ],
])('with %j, `%s` gets the packages %s', async (files, train, packages) => {
  const { build } = await written({ 'setup.py': 'ext_modules=[]', ...files }, { train: [train] });
  expect(/pip install -q (.*?) &&/.exec(build)?.[1]).toBe(packages);
});
