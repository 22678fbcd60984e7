// The commands that build, train and apply profiles.
import { InvalidArgumentError, Option, type Command } from '@commander-js/extra-typings';
import { join as joinWords } from 'shlex';
import * as pgokit from '../index.js';
import { ownTerminal } from '../system/terminal.js';
import {
  BUILD,
  defineCommand,
  MIN_MATCH,
  numberBetween,
  parseSeconds,
  perform,
  repeatable,
  SUPPLIED_PROFILE,
  TRAIN,
} from './command.js';
import * as summary from './summary.js';

const OUT = [
  '--out <folder>',
  'deliver here, and keep the other files of that folder (default: .pgokit/out)',
] as const;
const REQUIRE_VERIFIED = [
  '--require-verified',
  'fail, and deliver nothing, unless the build is verified',
] as const;
const CURE_BUDGET = [
  '--cure-budget <time>',
  'if PGO breaks the build, how long to search for per-file changes that fix it; 0 fails at once',
  (text: string) => (text === '0' ? 0 : parseSeconds(text)),
] as const;
const BUILD_COMMAND = [
  '[command...]',
  'the build command, after -- (default: `build` in the config)',
] as const;

function parseShard(text: string): { index: number; count: number } {
  const [index = 0, count = 0] = /^\d+\/\d+$/.test(text) ? text.split('/').map(Number) : [];
  if (index < 1 || index > count) throw new InvalidArgumentError('It must be I/N, with I from 1 to N.');
  return { index, count };
}

/** Defines a command with the flags that can replace a config file. */
export const defineRunCommand = (...definition: Parameters<typeof defineCommand>) =>
  defineCommand(...definition)
    .option(...BUILD)
    .option(...TRAIN)
    .option(
      '--bench <command>',
      'a run of the program to time in both builds (repeatable; default: the training)',
      repeatable,
    )
    .option(
      '--concurrent',
      'allow several copies of a workload to run at once, which makes timing much more precise',
    )
    .option('--test <command>', 'a test command that must pass before a build is delivered')
    .option(
      '--artifact <glob>',
      'files to deliver to .pgokit/out (repeatable; default: packages, executables and shared libraries)',
      repeatable,
    );

export function addBuildCommands(program: Command): void {
  defineRunCommand(
    program,
    'run',
    "pgokit run --build make --train './app small.txt' --bench './app other.txt'",
  )
    .description('optimize the project in a private copy: instrument, train, rebuild, verify and measure')
    .option('--no-measure', 'skip measuring the speed-up')
    .option(...MIN_MATCH)
    .option(
      '--min-speedup <ratio>',
      'fail if the measured speed-up is below this, such as 1.05',
      numberBetween(0, 1000),
    )
    .option(...SUPPLIED_PROFILE)
    .option(...REQUIRE_VERIFIED)
    .option(...OUT)
    .option('--save-profile <folder>', 'also save the profile here, where it can be committed')
    .option(...CURE_BUDGET)
    .option('--write', 'save any cures (per-file fixes of a broken build) in the config, as overrides')
    .option('--resume', 'does nothing: every run reuses the compiles of earlier ones')
    .action((options) => perform(pgokit.run, { ...options, stdin: 0 }, summary.summarizeRun));

  defineRunCommand(program, 'tune', 'pgokit tune --budget 30m --write')
    .description('like run, with a search for the fastest recipe')
    .option('--budget <time>', 'how long it may take (default: 100 plain builds)', parseSeconds)
    .option(...CURE_BUDGET)
    .option('--write', 'save the winner in the config, for run and optimize to follow')
    .option('--resume', 'go on from the last search, if the sources and workloads are unchanged')
    .option('--min-speedup <ratio>', 'fail if the measured speed-up is below this', numberBetween(0, 1000))
    .option(...REQUIRE_VERIFIED)
    .option(...OUT)
    .option('--save-profile <folder>', "also save the winner's profile here")
    .option('--shard <I/N>', 'split the recipes into N parts, and search part I', parseShard)
    .option(
      '--from <folder>',
      'race the saved winners of other searches, in place of a search (repeatable)',
      repeatable,
    )
    .action((options) => perform(pgokit.tune, { ...options, stdin: 0 }, summary.summarizeTuning));

  defineCommand(program, 'instrument', 'pgokit instrument -- make -j8')
    .description('build in your own tree, with counters for `pgokit train`')
    .argument(...BUILD_COMMAND)
    .option('--group <format>', 'instrument only the compilers with this profile format, such as llvm-10')
    .passThroughOptions()
    .action((command, options) =>
      perform(pgokit.instrument, { ...options, command }, summary.summarizeInstrumented),
    );

  defineCommand(program, 'train', 'pgokit train -- ./app input.txt')
    .description('run workloads on the build of `pgokit instrument`, and add their counts to the profile')
    .argument('[command...]', 'the workload, after -- (default: each [[train]] in the config)')
    .option(
      '--from <folder>',
      'add the counts that a program wrote to PGOKIT_COUNTS on another machine (repeatable)',
      repeatable,
    )
    .option('--weight <number>', 'the relative weight of the command, or of each folder', Number)
    .option('--shard <I/N>', 'split the configured workloads into N parts, and run part I', parseShard)
    .option('--profile <folder>', 'the profile to add to (default: .pgokit/profile)')
    .addOption(new Option('--save-profile <folder>', 'the same as --profile').conflicts('profile'))
    .passThroughOptions()
    .action((command, options) => {
      const profile = options.profile ?? options.saveProfile;
      const terminal = command.length > 0 ? ownTerminal(options.json ? 2 : 1) : undefined;
      return perform(pgokit.train, { ...options, command, profile, terminal }, summary.summarizeWorkloads);
    });

  defineCommand(program, 'merge', 'pgokit merge shard-1 shard-2 --out pgo')
    .description('merge saved profiles that were trained on the same build')
    .argument('<profiles...>')
    .requiredOption('--out <folder>', 'where to save the result')
    .action((profiles, options) =>
      perform(pgokit.merge, { ...options, profiles }, summary.summarizeWorkloads),
    );

  defineCommand(program, 'optimize', 'pgokit optimize --profile pgo -- make install')
    .description('build in your own tree, optimized with a profile')
    .argument(...BUILD_COMMAND)
    .option(
      '--profile <path>',
      'a saved profile, a .profdata, a pprof file or a perf recording (default: .pgokit/profile)',
    )
    .option(...MIN_MATCH)
    .passThroughOptions()
    .action((command, options) => perform(pgokit.optimize, { ...options, command }, summary.summarizeMatch));

  defineCommand(program, 'exec', 'pgokit exec -- make')
    .description('build in your own tree with the per-file overrides, and no PGO')
    .argument(...BUILD_COMMAND)
    .passThroughOptions()
    .action((command, options) => perform(pgokit.exec, { ...options, command }));

  defineCommand(
    program,
    'flags',
    'CFLAGS="$(pgokit flags --compiler clang)" LDFLAGS="$(pgokit flags --compiler clang --link)"',
  )
    .description('print the compiler flags for PGO, for builds whose compilers pgokit cannot intercept')
    .option('--compiler <name>', 'the compiler that the flags are for (default: $CC, or cc)')
    .option('--link', 'print the flags for linking')
    .addOption(
      new Option('--phase <phase>', 'default: that of the enclosing pgokit build').choices([
        'instrument',
        'optimize',
      ] as const),
    )
    .option('--profile <path>', 'the profile for --phase optimize (default: .pgokit/profile)')
    .action((options) =>
      perform(pgokit.flags, options, ({ flags }) =>
        flags ? [joinWords(options.link ? flags.link : flags.compile)] : [],
      ),
    );

  defineCommand(program, 'explain', 'pgokit explain src/vm.c')
    .description("show one file's flags in each build, and how much of its profile was used")
    .argument('<file>', 'a source file, a linked file, or the name of a crate')
    .action((file, options) => perform(pgokit.explain, { ...options, file }, summary.summarizeExplanation));

  defineCommand(program, 'doctor', 'pgokit doctor clang-22')
    .description('check that PGO works with each compiler, and name any missing packages')
    .argument('[compilers...]', 'default: every compiler on PATH')
    .action((compilers, options) =>
      perform(pgokit.doctor, { ...options, compilers }, summary.summarizeCheckups),
    );

  defineCommand(program, 'clean', 'pgokit clean')
    .description('remove .pgokit and the private copies')
    .action((options) => perform(pgokit.clean, options));
}
