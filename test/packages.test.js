// Builds whose product is a package, and debug info that lies outside the program.
import fs from 'node:fs';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { matchFiles } from '../src/build/artifacts.js';
import { C_PROGRAM, hotFunction, mainWith, exercise } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** Keeps the names of hot sections in what is linked, even when that is stripped. */
const KEEP_HOT = '-Wl,--unique=.text.hot.*';
const delivered = ({ result }) => result.artifacts.map(({ path }) => path);

async function expectOptimized(app, file) {
  expect(await app.sh(`readelf -SW ${file}`)).toContain('.text.hot.work');
  app.expectPlain((await app.sh(`ls ${file}`)).trim());
}

const EXTENSION = {
  'work.c': hotFunction(),
  'module.c': `#include <Python.h>
unsigned work(unsigned);
static PyObject *total(PyObject *self, PyObject *count) {
  unsigned sum = 0, end = PyLong_AsLong(count);
  for (unsigned n = 0; n < end; n++) sum += work(n);
  return PyLong_FromUnsignedLong(sum);
}
static PyMethodDef methods[] = {{"total", total, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "core", 0, -1, methods};
PyMODINIT_FUNC PyInit_core(void) { return PyModule_Create(&module); }`,
  'fast/__init__.py': 'from .core import total',
  'pyproject.toml': '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"',
  'setup.py': `from setuptools import Extension, setup
core = Extension("fast.core", ["module.c", "work.c"], extra_compile_args=["-ffunction-sections"], extra_link_args=["${KEEP_HOT}"])
setup(name="fast", version="1", packages=["fast"], ext_modules=[core])`,
  'train.py': 'import fast\nprint(fast.total(20000))',
};

/** Debian's own Python, and no downloads. */
const PYTHON = {
  PATH: `/usr/bin:${process.env.PATH}`,
  PIP_NO_INDEX: '1',
  PIP_FIND_LINKS: '/usr/share/python-wheels',
};

describe('with no `artifacts`', () => {
  test('a wheel that is built in a temporary folder is delivered and verified, and an old one is not', async () => {
    const app = project(
      {
        ...EXTENSION,
        'pgokit.toml': `build = "python3 -m build -n"
[[train]]
setup = "python3 -m zipfile -e dist/fast-1-*.whl site"
run = "PYTHONPATH=site python3 -P train.py"`,
      },
      { env: PYTHON },
    );
    await app.sh('mkdir dist && python3 -m zipfile -c dist/fast-0-py3-none-any.whl /bin/true');
    const ran = await app.optimizes();
    expect(delivered(ran)).toEqual([expect.stringMatching(/^dist\/fast-1-.*\.whl$/)]);
    expect(ran.result.verified).toBe(true);
    await app.sh(`python3 -m zipfile -e ${OUT}/dist/*.whl ../site`);
    await expectOptimized(app, '../site/fast/core*.so');
  });

  test("Debian's packages are taken from above the root, and have the changelog's date", async () => {
    const app = project(
      {
        ...C_PROGRAM,
        'debian/control':
          'Source: demo\nMaintainer: A <a@example.org>\nRules-Requires-Root: no\n\nPackage: demo\nArchitecture: any\nDescription: a\n',
        'debian/changelog':
          'demo (1) unstable; urgency=low\n\n  * First.\n\n -- A <a@example.org>  Fri, 17 Jun 2022 12:00:00 +0000\n',
        'debian/compat': '13\n',
        'debian/install': 'app usr/bin\n',
        'debian/rules': `#!/usr/bin/make -f
clean:
binary:
\tcc -O2 -g -ffunction-sections main.c work.c -o app '${KEEP_HOT}'
\tdh_install && dh_strip && dh_gencontrol && dh_builddeb
`,
      },
      { env: { SOURCE_DATE_EPOCH: undefined } },
    );
    await app.pgokit('init', '--train', 'app');
    app.edit('pgokit.toml', 'artifacts =', '# artifacts =');
    const ran = await app.optimizes();
    expect(delivered(ran).map((name) => name.split('_')[0])).toEqual(['demo-dbgsym', 'demo']);
    expect(ran.result).toMatchObject({ verified: true, diagnostics: [] });
    expect(await app.sh(`TZ=UTC dpkg-deb -c ${OUT}/demo_1_*.deb`)).toContain(
      '2022-06-17 12:00 ./usr/bin/app',
    );
    await app.sh(`dpkg-deb -x ${OUT}/demo_1_*.deb ../installed`);
    await expectOptimized(app, '../installed/usr/bin/app');
  });

  test('what no package holds is delivered too, but no spare copy and no dependency', async () => {
    const app = project({
      ...C_PROGRAM,
      'build.sh': `mkdir -p dist target/wheels build/obj.target node_modules/tool
cc -O2 main.c work.c -o app; cc -O2 -shared -fPIC work.c -o packed.so
cc -O1 -shared -fPIC work.c -o build/obj.target/addon.node; cp build/obj.target/addon.node build
python3 -m zipfile -c target/wheels/a.whl packed.so; cp target/wheels/a.whl dist; cp /bin/true node_modules/tool
mkdir -p env/bin; touch env/pyvenv.cfg; cp /bin/false env/bin/tool`,
    });
    const ran = await app.optimizes('--build', 'sh -e build.sh', '--train', './app');
    expect(delivered(ran)).toEqual(['app', 'build/addon.node', 'dist/a.whl']);
  });
});

test('a prebuilt program can go into a ZIP file, and an old program is built again from sources of any age', async () => {
  const app = project({ ...C_PROGRAM, Makefile: 'app: main.c work.c; cc -O2 $^ -o $@' });
  await app.sh('cp /bin/true tool; cp /bin/false app');
  const options = ['--train', './app', '--artifact', 'app'];
  await app.optimizes('--build', 'make && python3 -m zipfile -c a.zip tool', ...options);
  await app.sh('touch -d 1980-01-01 *.c');
  expect((await app.optimizes('--build', 'make', ...options)).result.verified).toBe(true);
});

test('two artifacts that would get one name are refused', async () => {
  const build = 'cc -O2 main.c work.c -o app && strip app -o ../app';
  const artifacts = ['--artifact', 'app', '--artifact', '../app'];
  await project(C_PROGRAM).fails(
    'artifact-clash',
    'run',
    '--no-measure',
    '--build',
    build,
    '--train',
    './app',
    ...artifacts,
  );
});

test.each([
  ['build', 'build = "sh build.sh && python3 -m zipfile -c a.whl $SCRATCH/kept"\nartifacts = ["a.whl"]'],
  ['package', 'build = "sh build.sh"\npackage = "python3 -m zipfile -c $PGOKIT_OUT/a.whl $SCRATCH/kept"'],
])('instrumented code in a wheel that `%s` makes is refused', async (_, top) => {
  // The second build is the instrumented one, and the third does not replace its program.
  const app = project(
    {
      ...C_PROGRAM,
      'build.sh': `cc -O2 main.c work.c -o app; echo >>$SCRATCH/builds
[ $(wc -l <$SCRATCH/builds) = 3 ] || cp app $SCRATCH/kept`,
      'pgokit.toml': `${top}\ncure_budget = 0\n[[train]]\nrun = "./app"`,
    },
    { env: { PGOKIT_GUARD: 'off' } },
  );
  expect((await app.fails('still-instrumented', 'run', '--no-measure')).message).toContain('kept in a.whl');
});

test.each([
  ['has a date of its own keeps it', 'export SOURCE_DATE_EPOCH ?= 86400', 'Jan  2 1970'],
  ['only reads the date gets that of the sources', '', 'Sep  9 2001'],
])('a build that %s', async (_, setting, date) => {
  const app = project(
    {
      ...C_PROGRAM,
      'main.c': mainWith(`puts(__DATE__ " " STAMP); ${exercise()}`),
      Makefile: `${setting}
app: ; cc -O2 "-DSTAMP=\\"$$(date -u -d @$\${SOURCE_DATE_EPOCH:-$$(date +%s)} '+%b %e %Y')\\"" main.c work.c -o app`,
    },
    { env: { SOURCE_DATE_EPOCH: undefined } },
  );
  await app.sh('touch -d @1000000000 *');
  await app.optimizes('--build', 'make', '--train', './app');
  expect(await app.sh(`${OUT}/app`)).toContain(`${date} ${date}\n`);
});

describe('split debug info', () => {
  test.each([
    'gcc -O2 -g -gsplit-dwarf a/unit.c b/unit.c -o bin/app',
    'for f in a b; do clang-22 -O2 -g -gsplit-dwarf -c $f/unit.c -o $f/unit.o; done && clang-22 */unit.o -o bin/app',
    'gcc -O2 -gdwarf-4 -gsplit-dwarf */unit.c -o bin/app && dwp -o bin/app.dwp bin/*.dwo && rm bin/*.dwo',
    'gcc -O2 -g a/unit.c b/unit.c -o bin/app && cd bin && objcopy --only-keep-debug app app.dbg && objcopy -S --add-gnu-debuglink=app.dbg app',
    'gcc -O2 -g */unit.c -o bin/app && objcopy --only-keep-debug bin/app a/x && chmod -x a/x && objcopy -S --add-gnu-debuglink=a/x bin/app',
  ])('is found without the private copies: %s', async (build) => {
    const app = project({ 'a/unit.c': C_PROGRAM['main.c'], 'b/unit.c': C_PROGRAM['work.c'], 'bin/keep': '' });
    const { result } = await app.optimizes('--build', build, '--train', 'bin/app', '--artifact', 'bin/app');
    expect(result.diagnostics).toEqual([]);
    fs.renameSync(app.path(OUT), app.path('../shipped'));
    await app.pgokit('clean');
    const scopes = await app.sh(
      `gdb -nx -batch -ex 'info scope work' -ex 'info scope main' ../shipped/bin/app`,
    );
    expect(scopes).toMatch(/Symbol seed.*Symbol words/s);
  });

  test("a debug file that no link names is known by the program's build id", async () => {
    const build = `for level in 1 2; do gcc -O$level -g -Wl,--build-id main.c work.c -o app$level &&
      objcopy --only-keep-debug app$level $level.debug && strip app$level; done`;
    const ran = await project(C_PROGRAM).optimizes(
      '--build',
      build,
      '--train',
      './app2',
      '--artifact',
      'app2',
    );
    expect(delivered(ran)).toEqual(['app2', '2.debug']);
  });

  test('units that a debugger cannot find beside the program keep their place, with a warning', async () => {
    const app = project({ 'a/unit.c': C_PROGRAM['main.c'], 'b/unit.c': C_PROGRAM['work.c'] });
    const build =
      'for f in a b; do (cd $f && gcc -O2 -g -gsplit-dwarf -c unit.c); done && gcc */unit.o -o app';
    const ran = await app.optimizes('--build', build, '--train', './app');
    expect(delivered(ran)).toEqual(['app', 'a/unit.dwo', 'b/unit.dwo']);
    expect(app.diagnostic('debug-info-missing').message).toContain('a/unit.dwo, b/unit.dwo');
  });

  test("a dSYM goes with its program, and files that are lost or hidden by the user's own are named", async () => {
    const app = project({ ...C_PROGRAM, 'work.dwo': 'of another build' });
    const build = `gcc -O2 -g -gsplit-dwarf -c main.c work.c && gcc main.o work.o -o app && rm main.dwo &&
      mkdir -p app.dSYM/Contents && echo text >app.dSYM/Contents/Info.plist`;
    const ran = await app.optimizes('--build', build, '--train', './app');
    expect(delivered(ran)).toEqual(['app', 'app.dSYM/Contents/Info.plist', 'work.dwo']);
    expect(app.diagnostic('debug-info-missing').message).toContain('main.dwo');
    expect(app.diagnostic('debug-info-hidden').message).toContain('work.dwo');
  });
});

describe('init', () => {
  test("writes a build of a wheel, whose workload runs the installed package and not the root's", async () => {
    const app = project(EXTENSION, { env: PYTHON });
    await app.pgokit('init', '--train', 'python train.py');
    const { build, train, artifacts } = parse(app.read('pgokit.toml'));
    // What an earlier build and install by hand have left.
    const site = `.pgo-env/lib/python${(await app.sh('python3 -V')).match(/\d+\.\d+/)}/site-packages`;
    app.write({
      [`${site}/fast-1.dist-info/METADATA`]: 'Metadata-Version: 2.1\nName: fast\nVersion: 1\n',
      'pgo-dist/fast-0-py3-none-any.whl': '',
    });
    for (const line of [build, train[0].setup, `ls ${artifacts[0]}`]) await app.sh(line);
    expect(await app.sh(train[0].run)).toMatch(/^\d+\n$/);
  });

  test("writes a workload that finds a Debian package's program in sbin, and its library", async () => {
    const app = project(
      { ...C_PROGRAM, 'debian/control': 'Package: demo\n', 'debian/rules': '' },
      { name: 'my café-deb' },
    );
    await app.pgokit('init', '--train', 'demo');
    const { train, artifacts } = parse(app.read('pgokit.toml'));
    await app.sh(`lib=t/lib/x86_64-linux-gnu; mkdir -p t/DEBIAN t/usr/sbin $lib; cc -shared -fPIC work.c -o $lib/libwork.so
      cc main.c -L$lib -lwork -o t/usr/sbin/demo
      printf 'Package: demo\\nVersion: 1\\nArchitecture: all\\n' >t/DEBIAN/control; dpkg-deb -b t ..; ${train[0].setup}`);
    expect(await app.sh(train[0].run)).toMatch(/^\d+\n$/);
    expect(matchFiles(artifacts, app.path('.'))).toEqual(['../demo_1_all.deb']);
  });

  const backend = (name, rest = '') => `\ufeff[build-system]\r\nbuild-backend = "${name}"\r\n${rest}`;
  test.each([
    [{ 'pyproject.toml': backend('mesonpy'), 'meson.build': '' }, /pip wheel/, undefined],
    [
      { 'pyproject.toml': backend('scikit_build_core.build'), 'tests/test_a.py': '' },
      /pytest && pip wheel/,
      'trains-on-tests',
    ],
    [
      {
        'pyproject.toml': backend(
          'maturin',
          'requires = ["maturin>=1,<2"]\n[tool.maturin]\npgo-command = "python a.py"',
        ),
        'Cargo.toml': '',
      },
      /install -q 'maturin>=1,<2' && maturin build --release/,
      null,
    ],
    [{ 'pyproject.toml': '[tool.ruff]', 'CMakeLists.txt': 'include(CTest)' }, /^cmake/, 'trains-on-tests'],
    [
      { 'binding.gyp': '', 'package.json': '{"scripts":{"test":"a","bench":"b"}}' },
      /^npm exec.*node-gyp rebuild/,
      null,
    ],
    [{ 'binding.gyp': '', 'package.json': '{"scripts":{"test":"mocha"}}' }, /^npm exec/, undefined],
    [{ SConstruct: '' }, /^scons -j"\$\(getconf/, undefined],
    [{ 'MODULE.bazel': '' }, /^bazel build -c opt/, undefined],
  ])('recognizes %j', async (files, build, id = 'no-workload-found') => {
    const app = project(files);
    const { said } = await app.pgokit('init');
    expect(parse(app.read('pgokit.toml')).build).toMatch(build);
    expect(/note\[(.*?)\]/.exec(said)?.[1] ?? null).toBe(id);
  });

  test("names Bazel's programs, which lie outside the project", async () => {
    const app = project({
      WORKSPACE: '',
      BUILD: 'cc_library(name = "core")\ncc_binary(name = "app")',
      'tools/BUILD.bazel': 'cc_binary(\n    name = "dump",\n)',
    });
    await app.pgokit('init');
    expect(parse(app.read('pgokit.toml'))).toEqual({
      build: 'bazel build -c opt //:app //tools:dump',
      artifacts: ['bazel-bin/app', 'bazel-bin/tools/dump'],
    });
  });

  test('names a manifest that it cannot read', async () => {
    const { said } = await project({ 'pyproject.toml': '[build-system' }).exits(1, 'init');
    expect(said).toContain('error[bad-manifest]: pyproject.toml');
  });
});
