import { expect, test } from 'vitest';
import { C_PROGRAM, exercise, hotFunction, mainWith, RUST_WORK } from './support/programs.js';
import { OUT, TOOLS } from './support/project.js';
import {
  expectHot,
  keepWineRunning,
  mingwProject,
  RUST_FOR_WINDOWS,
  TRIPLE,
  WINDOWS,
  windowsConfig,
  windowsProject,
} from './support/windows.js';

keepWineRunning();

const SUM = '201699364';
const LONE_LINKER = `${WINDOWS}/linker/lld-link`;

async function expectOptimized(app, folder = '', hot = ['work']) {
  const { result } = await app.optimizes();
  expectHot(app, `${OUT}/${folder}app.map`, ...hot);
  app.expectPlain(`${OUT}/${folder}app.exe`);
  expect((await app.sh(`wine ${OUT}/${folder}app.exe`)).trim()).toBe(SUM);
  expect(result.diagnostics.map(({ id }) => id)).toEqual(
    app.env.PGOKIT_GUARD === 'off' ? ['unguarded', 'not-verified'] : [],
  );
  expect(result).toMatchObject({ delivered: 'optimized', match: 1 });
  return result;
}

const cmakeProject = (lists, toolchain) => ({
  'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)\nproject(demo C)\n${lists}`,
  'windows.cmake': `set(CMAKE_SYSTEM_NAME Windows)\nset(CMAKE_SYSTEM_PROCESSOR AMD64)\n${toolchain}`,
});
const CMAKE = 'cmake -B b -G Ninja --toolchain windows.cmake -DCMAKE_BUILD_TYPE=Release && cmake --build b';

test('CMake, with a DLL, /NODEFAULTLIB and an older runtime on LIB', async () => {
  const app = windowsProject(
    {
      ...C_PROGRAM,
      ...cmakeProject(
        `add_link_options(-nodefaultlib msvcrt.lib ucrt.lib -WX)
        add_compile_options(-WX)
        add_library(work SHARED work.c)
        set_target_properties(work PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
        target_link_options(work PRIVATE -lldmap:app.map)
        add_executable(app main.c)
        target_link_libraries(app work)`,
        `set(CMAKE_C_COMPILER ${WINDOWS}/llvm-22/bin/clang-cl)\nset(CMAKE_LINKER ${LONE_LINKER})\nset(CMAKE_MT llvm-mt)`,
      ),
      'pgokit.toml': windowsConfig(CMAKE, { folder: 'b/', more: ['work.dll'] }),
    },
    { name: 'Program Files/café', env: { _LINK_: '/stack:3145728' } },
  );
  await app.sh(
    `mkdir $SCRATCH/old; cp ${WINDOWS}/llvm-14/lib/clang/*/lib/*/*.lib $SCRATCH/old/clang_rt.profile-x86_64.lib`,
  );
  app.env.LIB = `${app.scratch}/old;${app.env.LIB}`;
  await expectOptimized(app, 'b/');
  app.expectPlain(`${OUT}/b/work.dll`);
  expect(await app.sh(`llvm-readobj --file-headers ${OUT}/b/app.exe`)).toContain(
    'SizeOfStackReserve: 3145728',
  );
});

test('the PDB that is delivered is that of the optimized program', async () => {
  const build = 'clang-cl /O2 /Z7 -fuse-ld=lld main.c work.c /Feapp.exe /link /debug /pdb:symbols/app.pdb';
  const app = windowsProject({ ...C_PROGRAM, 'symbols/app.pdb': '', 'app.pdb': 'of an earlier build' });
  await app.optimizes('--build', build, '--train', 'wine app.exe');
  const [guid] = /(?<=GUID: \{)[^}]+/.exec(await app.sh(`llvm-pdbutil-22 dump --summary ${OUT}/app.pdb`));
  expect(await app.sh(`llvm-readobj-22 --coff-debug-directory ${OUT}/app.exe`)).toContain(guid);
});

test.each([
  'clang-cl -fuse-ld=lld main.obj work.lib /Feapp.exe /link',
  'lld-link main.obj work.lib /out:app.exe',
])("clang-cl follows a recipe's level and LTO, linked by %s", async (link) => {
  const build = `clang-cl /O2 /Gy /WX /c main.c work.c && llvm-lib /out:work.lib work.obj && ${link} /lldmap:app.map`;
  const app = windowsProject({
    'main.c': mainWith(`${exercise()} ${exercise('helper')}`, 'unsigned helper(unsigned);'),
    'work.c': `${hotFunction()}unsigned helper(unsigned n) { return n ^ 5; }\n`,
    'pgokit.toml': `${windowsConfig(build)}[recipe]\nlevel = 2\nlto = "thin"\nswitches = ["placement"]`,
  });
  expect((await app.optimizes()).result.match).toBe(1);
  expect(app.read(`${OUT}/app.map`)).not.toMatch(/\bhelper\b/);
  expect((await app.pgokit('explain', 'work.c')).stdout).toContain('added by the recipe: /clang:-O2');
});

test('Make with clang-cl 14, a static library, and response files in UTF-16', async () => {
  const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
  const app = windowsProject(
    {
      'main.c': C_PROGRAM['main.c'],
      'my sources/wörk.c': hotFunction(),
      'compile.rsp': utf16('/O2 /Gy /WX /DNOTE="\\"a b\\"" /c\r\nmain.c "my sources/wörk.c"'),
      'link.rsp': utf16(
        '/OUT:app.exe /lldmap:app.map\r\n/NODEFAULTLIB main.obj work.lib libcmt.lib ucrt.lib',
      ),
      Makefile: 'all: ; clang-cl @compile.rsp && llvm-lib /out:work.lib wörk.obj && lld-link @link.rsp\n',
      'pgokit.toml': windowsConfig('make'),
    },
    { llvm: 14 },
  );
  const { units } = await expectOptimized(app);
  expect(units.map(({ source, profile }) => [source, profile])).toEqual([
    ['main.c', 'used'],
    ['my sources/wörk.c', 'used'],
  ]);
  // This version ignores the usual flag, so a command that only applies the profile needs the whole probe too.
  expect((await app.pgokit('optimize')).result.match).toBe(1);
});

test('Meson, with the libraries named only by flags', async () => {
  const flags = (...words) => JSON.stringify(words).replaceAll('"', "'");
  const app = windowsProject(
    {
      ...C_PROGRAM,
      'meson.build': `project('demo', 'c')
        executable('app', 'main.c', link_with: static_library('work', 'work.c'), link_args: '/lldmap:app.map')`,
      'cross.ini': `[binaries]\nc = 'clang-cl'\nc_ld = 'lld-link'\nar = 'llvm-lib'\n[built-in options]
c_args = ${flags('/imsvc', `${WINDOWS}/sdk/include`, '/imsvc', '/usr/share/mingw-w64/include')}
c_link_args = ${flags(`/LIBPATH:${WINDOWS}/sdk/lib`)}
[host_machine]\nsystem = 'windows'\ncpu_family = 'x86_64'\ncpu = 'x86_64'\nendian = 'little'\n`,
      'pgokit.toml': windowsConfig('meson setup b --cross-file cross.ini --buildtype release && ninja -C b', {
        folder: 'b/',
      }),
    },
    // Meson 1.0 takes clang-cl 22 for GCC.
    { llvm: 14, env: { LIB: undefined } },
  );
  await expectOptimized(app, 'b/');
});

test.each([
  'clang --driver-mode=cl /O2 /Gy /WX -flto=thin -fuse-ld=lld /Feapp main.c work.c /link /lldmap:app.map',
  `clang --target=${TRIPLE} -O2 -Werror -ffunction-sections -c main.c work.c && clang --target=${TRIPLE} -fuse-ld=lld main.o work.o -o app.exe -Wl,/lldmap:app.map`,
])('%s', async (command) => {
  await expectOptimized(windowsProject({ ...C_PROGRAM, 'pgokit.toml': windowsConfig(command) }));
});

test.each(['on', 'off'])(
  'links past the shims, with a cleared environment and with /NODEFAULTLIB, with the guard %s',
  async (guard) => {
    const build = `clang-cl /O2 /Gy /c main.c work.c &&
    env -i LIB="$LIB" ${LONE_LINKER} /dll work.obj /export:work /lldmap:app.map &&
    ${LONE_LINKER} /nodefaultlib main.obj work.lib libcmt.lib ucrt.lib /out:app.exe`;
    const app = windowsProject({ ...C_PROGRAM, 'pgokit.toml': windowsConfig(build, { more: ['work.dll'] }) });
    app.env.PGOKIT_GUARD = guard;
    await expectOptimized(app);
  },
);

test('MinGW, with a DLL that exports everything', async () => {
  const gcc = 'x86_64-w64-mingw32-gcc -O2 -Werror -ffunction-sections';
  const build = `${gcc} -shared work.c -o work.dll -Wl,--out-implib,libwork.a,-Map=app.map && ${gcc} main.c -L. -lwork -o app`;
  await expectOptimized(
    mingwProject({ ...C_PROGRAM, 'pgokit.toml': windowsConfig(build, { more: ['work.dll'] }) }),
  );
});

test.each([22, 14])('cargo, with C from clang-cl %i, ending by process::exit', async (llvm) => {
  const app = windowsProject(
    {
      'work.c': hotFunction(),
      'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
      'build.rs': `fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let line = format!("clang-cl /O2 /Gy /MD /imsvc ${WINDOWS}/sdk/include /c work.c /Fo{out}/ && llvm-lib /out:{out}/work.lib {out}/work.obj");
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
        println!("cargo:rustc-link-search={out}\\ncargo:rustc-link-lib=static=work");
        println!("cargo:rustc-link-arg=/lldmap:{out}/../../../app.map");
      }`,
      'src/main.rs': `${RUST_WORK}extern "C" { fn work(n: u32) -> u32; }
      fn main() {
        for n in 0..20000 { std::hint::black_box(rust_work(n)); }
        println!("{}", (0..20000).map(|n| unsafe { work(n) }).sum::<u32>());
        std::process::exit(0);
      }`,
      'pgokit.toml': windowsConfig(`cargo build --release --offline --target ${TRIPLE}`, {
        folder: `target/${TRIPLE}/release/`,
      }),
    },
    {
      llvm,
      env: {
        LIB: undefined,
        RUSTFLAGS: `--sysroot ${TOOLS}/windows-libraries -Clinker=rust-lld -Lnative=${WINDOWS}/sdk/lib`,
      },
    },
  );
  const { stages } = await expectOptimized(app, `target/${TRIPLE}/release/`, ['work', 'rust_work']);
  expect(stages.filter(({ name }) => name.startsWith('training'))).toHaveLength(llvm === 22 ? 1 : 2);
});

test("a Rust static library in a C program, linked by Rust's own LLD", async () => {
  const app = windowsProject({
    'main.c': mainWith(
      `for (unsigned n = 0; n < 20000; n++) rust_work(n); ${exercise()}`,
      'unsigned rust_work(unsigned);',
    ),
    'work.c': hotFunction(),
    'part.rs': RUST_WORK,
    'pgokit.toml': windowsConfig(
      `rustc ${RUST_FOR_WINDOWS} -O --crate-type staticlib part.rs && clang-cl /O2 /Gy /c main.c work.c &&
      rust-lld -flavor link /out:app.exe /lldmap:app.map main.obj work.obj part.lib ntdll.lib userenv.lib ws2_32.lib dbghelp.lib`,
    ),
  });
  app.env.PATH += `:${(await app.sh('rustc --print target-libdir')).trim()}/../bin`;
  await expectOptimized(app, '', ['work', 'rust_work']);
});

test('a missing runtime stops the first compile', async () => {
  const app = windowsProject({
    ...C_PROGRAM,
    'pgokit.toml': windowsConfig('clang-cl -resource-dir=$SCRATCH /O2 /c work.c && touch $SCRATCH/went-on'),
  });
  const { message, fix } = await app.fails('runtime-missing', 'run');
  expect(message).toContain('clang_rt.profile-x86_64.lib');
  expect(fix).toContain('x86_64-windows-msvc');
  expect(app.has(`${app.scratch}/went-on`)).toBe(false);
});
