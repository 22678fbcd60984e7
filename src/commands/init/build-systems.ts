// Recognizes a project's build system, and suggests a build command and workloads.
import path from 'node:path';
import { quote } from 'shlex';
import { globSync } from 'tinyglobby';
import { isFile, listFolder, readText } from '../../system/files.js';
import { isBazelWorkspace } from '../../workspace/bazel.js';

export interface Suggestion {
  system: string;
  build: string;
  test?: string;
  /** Best first. */
  workloads: string[];
  /** The suggested workload that is merely a test suite, if it differs from `test`. */
  suite?: string;
  artifacts?: string[];
  /** Set if the build makes a package. `enter` is prefixed to a workload, so that it finds what `setup` installed. */
  install?: { setup: string; enter: string; example: string };
}

const JOBS = '-j"$(getconf _NPROCESSORS_ONLN)"';
export const BENCHMARK_TARGET = String.raw`(?:run[-_])?(?:bench(?:marks?)?|perf)`;

export class Folder {
  constructor(readonly root: string) {}

  /** The text of the first of these that exists. */
  read(...names: string[]): string | undefined {
    const file = names.map((name) => path.join(this.root, name)).find(isFile);
    return file && readText(file);
  }

  /** Concatenates this file from the root and its direct subfolders, where tests and benchmarks usually are. */
  readAll(name: string): string {
    return ['', ...listFolder(this.root)]
      .map((folder) => this.read(path.join(folder, name)) ?? '')
      .join('\n');
  }
}

function cargo(folder: Folder): Suggestion | undefined {
  const manifest = folder.read('Cargo.toml');
  if (manifest === undefined) return undefined;
  const hasBenches =
    listFolder(path.join(folder.root, 'benches')).length > 0 || /^\[\[bench\]\]/m.test(manifest);
  const build = 'cargo build --release';
  // The benchmarks are compiled once, and first, so that their features do not end up in the delivered programs.
  return hasBenches
    ? { system: 'Cargo', build: `cargo bench --no-run && ${build}`, workloads: ['cargo bench'] }
    : { system: 'Cargo', build, workloads: [] };
}

function cmake(folder: Folder): Suggestion | undefined {
  if (folder.read('CMakeLists.txt') === undefined) return undefined;
  const lists = folder.readAll('CMakeLists.txt');
  const target = new RegExp(String.raw`add_custom_target\s*\(\s*(${BENCHMARK_TARGET})[\s)]`, 'i').exec(
    lists,
  )?.[1];
  const test = /enable_testing|include\s*\(\s*CTest/i.test(lists)
    ? 'ctest --test-dir build --output-on-failure'
    : undefined;
  return {
    system: 'CMake',
    build: `cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build ${JOBS}`,
    test,
    workloads: [target ? `cmake --build build --target ${target}` : [], test ?? []].flat(),
  };
}

function meson(folder: Folder): Suggestion | undefined {
  if (folder.read('meson.build') === undefined) return undefined;
  const has = (call: string) =>
    new RegExp(String.raw`^\s*${call}\s*\(`, 'm').test(folder.readAll('meson.build'));
  const test = has('test') ? 'meson test -C build' : undefined;
  return {
    system: 'Meson',
    build: 'meson setup build --buildtype=release && meson compile -C build',
    test,
    // Without --verbose, Meson does not print the benchmarks' scores.
    workloads: [has('benchmark') ? 'meson test -C build --benchmark --verbose' : [], test ?? []].flat(),
  };
}

function makeTargets(makefile: string): Pick<Suggestion, 'test' | 'workloads'> {
  const find = (names: string) => new RegExp(String.raw`^(${names})\s*:(?!=)`, 'm').exec(makefile)?.[1];
  const [benchmark, tests] = [
    find(BENCHMARK_TARGET),
    find('check|test') ?? (/^TESTS\s*\+?=/m.test(makefile) ? 'check' : undefined),
  ];
  return {
    test: tests && `make ${tests}`,
    workloads: [benchmark, tests].flatMap((target) => (target ? `make ${target}` : [])),
  };
}

function autotools(folder: Folder): Suggestion | undefined {
  const isConfigurable = folder.read('configure') !== undefined;
  if (!isConfigurable && folder.read('configure.ac') === undefined) return undefined;
  const build = `${isConfigurable ? '' : 'autoreconf -i && '}./configure && make ${JOBS}`;
  return {
    system: 'autotools',
    build,
    ...makeTargets(folder.readAll('Makefile.am') + (folder.read('Makefile.in') ?? '')),
  };
}

function dub(folder: Folder): Suggestion | undefined {
  const recipe = folder.read('dub.json', 'dub.sdl');
  if (recipe === undefined) return undefined;
  const options = '--build=release --compiler=ldc2';
  const configuration = new RegExp(`"(${BENCHMARK_TARGET})"`).exec(recipe)?.[1];
  return {
    system: 'dub',
    build: `dub build ${options}`,
    workloads: configuration ? [`dub run ${options} --config=${configuration}`] : [],
  };
}

function make(folder: Folder): Suggestion | undefined {
  const makefile = folder.read('GNUmakefile', 'makefile', 'Makefile');
  if (makefile === undefined) return undefined;
  const release = /^release\s*:(?!=)/m.test(makefile) ? ' release' : '';
  return { system: 'Make', build: `make ${JOBS}${release}`, ...makeTargets(makefile) };
}

function goModule(folder: Folder): Suggestion | undefined {
  const { root } = folder;
  if (folder.read('go.mod') === undefined) return undefined;
  const tests = globSync('**/*_test.go', { cwd: root, ignore: ['**/{vendor,testdata,node_modules}/**'] });
  const hasBenchmarks = tests.some((file) => /^func Benchmark/m.test(readText(path.join(root, file))));
  // A Go project's default make target often prints help or runs linters, but `build` has the release flags.
  const hasTarget = /^build\s*:(?!=)/m.test(folder.read('GNUmakefile', 'makefile', 'Makefile') ?? '');
  return {
    system: 'Go',
    build: hasTarget ? 'make build' : 'go build -o bin/ ./...',
    test: tests.length > 0 ? 'go test ./...' : undefined,
    workloads: hasBenchmarks ? ['go test -run=NONE -bench=. ./...'] : [],
  };
}

function scons(folder: Folder): Suggestion | undefined {
  if (folder.read('SConstruct', 'Sconstruct', 'sconstruct') === undefined) return undefined;
  return { system: 'SCons', build: `scons ${JOBS}`, workloads: [] };
}

/** Bazel's outputs are outside the project, so `artifacts` has to list them. */
function bazel({ root }: Folder): Suggestion | undefined {
  if (!isBazelWorkspace(root)) return undefined;
  const rule = /^(?:cc|rust)_binary\(\s*name\s*=\s*["']([\w.+-]+)["']/gm;
  const programs = globSync('**/BUILD{,.bazel}', {
    cwd: root,
    followSymbolicLinks: false,
    ignore: ['**/third_party/**'],
  })
    .sort()
    .flatMap((file) =>
      [...readText(path.join(root, file)).matchAll(rule)].map(([, name = '']) => ({
        folder: path.posix.dirname(`/${file}`),
        name,
      })),
    );
  const targets = programs.map(({ folder, name }) => quote(`/${folder}:${name}`));
  return {
    system: 'Bazel',
    build: `bazel build -c opt ${targets.join(' ') || '//...'}`,
    artifacts:
      programs.length > 0
        ? programs.map(({ folder, name }) => path.posix.join('bazel-bin', folder, name))
        : undefined,
    workloads: [],
  };
}

/** Make comes last, because projects that use the others often have a makefile too. */
export const BUILD_SYSTEMS = [cargo, dub, meson, cmake, autotools, goModule, scons, bazel, make];
