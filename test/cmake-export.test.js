import { expect, test } from 'vitest';
import { project } from './support/project.js';

const HEAD = 'cmake_minimum_required(VERSION 3.10)\nproject(p C)\nset(CMAKE_EXPORT_COMPILE_COMMANDS ON)\n';
const commands = (app) => JSON.parse(app.read('build/compile_commands.json'));

test.each([
  ['gcc', '-fno-tree-pre'],
  ['clang-14', '-mllvm -enable-gvn-memdep=false -mllvm -enable-misched=false'],
  ['clang-22', '-mllvm -opt-disable=gvn -mllvm -opt-disable=machine-scheduler'],
])('with %s, CMake alone builds with the overrides', async (compiler, switches) => {
  const text = 'a;b ${x} $<1:y> \\n';
  const app = project(
    {
      'CMakeLists.txt': `${HEAD}include(cmake/overrides.cmake)\nadd_subdirectory(lib)\nadd_executable(app main.c)\ntarget_link_libraries(app lib)\n`,
      'lib/CMakeLists.txt':
        'add_library(lib work.c plain.c skip.c)\nset_source_files_properties(plain.c PROPERTIES COMPILE_OPTIONS "-O0;-Wa,--noexecstack")\n',
      'main.c':
        'int puts(const char *); const char *work(void);\nint main(void) { puts(work()); return 0; }\n',
      'lib/work.c': 'const char *work(void) { return TEXT; }\n',
      'lib/plain.c': 'int plain;\n',
      'lib/skip.c': 'int skip;\n',
      'pgokit.toml': `[[override]]\nfiles = ["**/work.c"]\nadd = ['-DTEXT="${text}"']
[[override]]\nfiles = ["lib/*.{c,cc}", "!lib/skip.c"]\nwhen = { compiler = "gcc", version = ">=10", os = "linux", language = "c", arch = ["amd64", "arm64"] }\nwithout = ["-ftree-pre"]
[[override]]\nfiles = ["lib/*.c", "!lib/skip.c"]\nwhen = { compiler = "clang" }\nwithout = ["gvn", "machine-scheduler"]
[[override]]\nfiles = ["**"]\nwhen = { version = "<9 || 13.1" }\nadd = ["-DEXPIRED"]\nremove = ["-g"]\n`,
    },
    { name: 'my café' },
  );
  const { said } = await app.pgokit('export', 'cmake', '--out', 'cmake/overrides.cmake');
  expect(said).toMatch(/override-not-exported.*`remove` of override 4/);
  const configured = await app.sh(
    `CC=${compiler} cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release 2>&1 && cmake --build build`,
  );
  expect(configured).not.toContain('Warning');
  expect(await app.sh('build/app')).toBe(`${text.replace('\\n', '\n')}\n`);
  const having = (flags) =>
    commands(app).flatMap(({ file, command }) => (command.includes(flags) ? file.split('/').at(-1) : []));
  expect(having(switches)).toEqual(['work.c']);
  expect(having('-Wa,--noexecstack')).toEqual(['plain.c']);
  expect(having('EXPIRED')).toEqual([]);
});

test("MSVC's level is read from the flags of each target and configuration", async () => {
  // Only what CMake believes of the compiler is MSVC's. Nothing is compiled.
  const pretend =
    'set(CMAKE_C_COMPILER_ID MSVC)\nset(CMAKE_C_COMPILER_VERSION 19.36.32532.0)\nset(CMAKE_C_COMPILER_ARCHITECTURE_ID ARM64)\n';
  const app = project({
    'a.c': '',
    'CMakeLists.txt': `${HEAD}${pretend}include(overrides.cmake)
set(CMAKE_C_FLAGS_RELEASE "/O2 /Ob2")
add_library(small INTERFACE)
target_compile_options(small INTERFACE "$<$<CONFIG:Release>:/O1;/Oy->")
foreach(name usual inlines inherits off)
  add_library(\${name} a.c)
endforeach()
target_compile_options(inlines PRIVATE /Ob1 /Gw)
target_link_libraries(inherits small)
target_compile_options(off PRIVATE /Od)\n`,
    'pgokit.toml':
      '[[override]]\nfiles = ["a.c"]\nwhen = { compiler = "msvc", version = ">=19.32 <19.39", arch = "aarch64" }\nwithout = ["/Og"]\n',
  });
  app.write({ 'overrides.cmake': (await app.pgokit('export', 'cmake')).stdout });
  await app.sh('cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release');
  expect(
    commands(app).map(({ command }) =>
      command
        .match(/ \/[OG][\w-]+(?= )/g)
        .join('')
        .trim(),
    ),
  ).toEqual([
    '/O2 /Ob2 /Od /Oi /Ot /Oy /Ob2 /GF /Gy',
    '/O2 /Ob2 /Ob1 /Gw /Od /Oi /Ot /Oy /Ob1 /GF /Gy',
    '/O2 /Ob2 /O1 /Oy- /Od /Os /Oy- /Ob2 /GF /Gy',
    '/O2 /Ob2 /Od',
  ]);
});

test("an export does not replace a file of the user's", async () => {
  const app = project({
    'CMakeLists.txt': HEAD,
    'pgokit.toml': '[[override]]\nfiles = ["a.c"]\nadd = ["-g"]\n',
  });
  expect((await app.exits(1, 'export', 'cmake', '--out', 'CMakeLists.txt')).said).toContain(
    'bad-destination',
  );
  expect(app.read('CMakeLists.txt')).toBe(HEAD);
});
