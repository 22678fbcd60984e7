// Recognizes a project's build system, and suggests a build command and workloads.
import path from 'node:path';
import { quote } from 'shlex';
import { globSync } from 'tinyglobby';
import { readText } from '../../system/files.js';
import { isWindows } from '../../system/platform.js';
import { isBazelWorkspace } from '../../workspace/bazel.js';
import { cargo } from './cargo.js';
import { cmake } from './cmake.js';
import {
  BENCHMARK_TARGET,
  buildFolderIn,
  isPlainWord,
  JOBS,
  type Folder,
  type Suggestion,
} from './suggestion.js';

function meson(folder: Folder, chosenBuild = ''): Suggestion | undefined {
  if (folder.read('meson.build') === undefined) return undefined;
  const has = (call: string) =>
    new RegExp(String.raw`^\s*${call}\s*\(`, 'm').test(folder.readAll('meson.build'));
  const runTests = `meson test -C ${buildFolderIn(chosenBuild, 'meson')}`;
  const test = has('test') ? runTests : undefined;
  const compilers = folder.compilersToName();
  const choice = compilers ? `set "CC=${compilers.c}" && set "CXX=${compilers.cpp}" && ` : '';
  return {
    system: 'Meson',
    build: `${choice}meson setup build --buildtype=release && meson compile -C build`,
    test,
    // Without --verbose, Meson does not print the benchmarks' scores.
    workloads: [has('benchmark') ? `${runTests} --benchmark --verbose` : [], test ?? []].flat(),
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
    // cmd.exe cannot run a shell script.
    build: isWindows ? `sh -c "${build}"` : build,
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
  const files = programs.map(({ folder, name }) => path.posix.join('bazel-bin', folder, name));
  return {
    system: 'Bazel',
    build: `bazel build -c opt ${targets.join(' ') || '//...'}`,
    artifacts: files.length > 0 ? files : undefined,
    program: files.find(isPlainWord),
    workloads: [],
  };
}

/** Make comes last, because projects that use the others often have a makefile too. */
export const BUILD_SYSTEMS: ((folder: Folder, chosenBuild?: string) => Suggestion | undefined)[] = [
  cargo,
  dub,
  meson,
  cmake,
  autotools,
  goModule,
  scons,
  bazel,
  make,
];
