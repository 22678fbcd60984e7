// Suggests a build and workloads for a CMake project.
import { unique } from '../../base/collections.js';
import { isWindows } from '../../system/platform.js';
import { allWords } from '../../system/shell-line.js';
import { readCMakeProject, type CMakeProgram } from './cmake-project.js';
import {
  BENCHMARK_TARGET,
  buildFolderIn,
  isPlainWord,
  JOBS,
  type Folder,
  type Suggestion,
} from './suggestion.js';

const GOOGLE_BENCHMARK = /(^|::|\$\{)(g|google[-_]?)?benchmark(_main|_librar\w+\})?$/i;

/** Some projects link their tests against Google Benchmark too. */
const isBenchmark = ({ libraries }: CMakeProgram) =>
  libraries.some((name) => GOOGLE_BENCHMARK.test(name)) &&
  !libraries.some((name) => /gtest(_main)?$/i.test(name));

export function cmake(folder: Folder, chosenBuild = ''): Suggestion | undefined {
  if (folder.read('CMakeLists.txt') === undefined) return undefined;
  const tree = buildFolderIn(chosenBuild, 'cmake');
  const commandOf = ({ file }: CMakeProgram) => `${tree}/${file}`;
  const lists = folder.readAll('CMakeLists.txt');
  const target = new RegExp(String.raw`add_custom_target\s*\(\s*(${BENCHMARK_TARGET})[\s)]`, 'i').exec(
    lists,
  )?.[1];
  const test = /enable_testing|include\s*\(\s*CTest/i.test(lists)
    ? `ctest --test-dir ${tree} --output-on-failure`
    : undefined;
  const project = readCMakeProject(folder);
  const testOptions = project.testOptions.filter(isPlainWord);
  const programs = project.programs.filter(({ file, target, options }) =>
    [file, target, ...options].every(isPlainWord),
  );
  const product = programs.find(
    (each) =>
      each.options.length === 0 && !each.isExcludedFromAll && !/test|bench|example|fuzz/i.test(each.file),
  );

  function buildFor(workloads: readonly string[]): string {
    const words = workloads
      .flatMap(allWords)
      .map((word) => word.replaceAll('\\', '/').replace(/^\.\/|\.exe$/g, ''));
    const used = programs.filter((each) => words.includes(commandOf(each)));
    const options = [
      ...used.flatMap((each) => each.options),
      ...(words.includes('ctest') ? testOptions : []),
    ];
    const compilers = folder.compilersToName();
    const settings = [
      // Visual Studio's generator, the default, runs the compilers where pgokit cannot see them.
      ...(isWindows ? ['-G Ninja'] : []),
      ...(compilers ? [`-DCMAKE_C_COMPILER=${compilers.c}`, `-DCMAKE_CXX_COMPILER=${compilers.cpp}`] : []),
      '-DCMAKE_BUILD_TYPE=Release',
      ...unique(options).map((option) => `-D${option}=ON`),
    ];
    const extra = used.filter((each) => each.isExcludedFromAll).map((each) => each.target);
    const targets = extra.length > 0 ? ` --target all ${extra.join(' ')}` : '';
    return `cmake -B build ${settings.join(' ')} && cmake --build build ${JOBS}${targets}`;
  }

  return {
    system: 'CMake',
    build: buildFor([]),
    buildFor,
    // ctest succeeds where there are no tests.
    test: testOptions.length === 0 ? test : undefined,
    suite: test,
    workloads: [
      target ? `cmake --build ${tree} --target ${target}` : [],
      programs.filter(isBenchmark).map(commandOf),
      test ?? [],
    ].flat(),
    program: product && commandOf(product),
  };
}
