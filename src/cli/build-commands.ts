// The commands that build, train and apply profiles.
import { InvalidArgumentError, Option, type Command } from '@commander-js/extra-typings';
import { join as joinWords } from 'shlex';
import * as pgokit from '../index.js';
import { ownTerminal } from '../system/terminal.js';
import { BUILD, defineCommand, numberBetween, parseSeconds, perform, repeatable, TRAIN } from './command.js';
import * as summary from './summary.js';

const MIN_MATCH = [
  '--min-match <share>',
  'fail if the build can use less of the counts than this, from 0 to 1',
  numberBetween(0, 1),
] as const;
export const CURE_BUDGET = [
  '--cure-budget <time>',
  'how long to search for the cure of a build that breaks; 0 fails at once',
  (text: string) => (text === '0' ? 0 : parseSeconds(text)),
] as const;
const BUILD_COMMAND = ['[command...]', "the build, after -- (default: the config's)"] as const;

function parseShard(text: string): { index: number; count: number } {
  const [index = 0, count = 0] = /^\d+\/\d+$/.test(text) ? text.split('/').map(Number) : [];
  if (index < 1 || index > count) throw new InvalidArgumentError('It must be I/N, with I from 1 to N.');
  return { index, count };
}

/** With the flags that stand in for a config. */
export const defineRunCommand = (...definition: Parameters<typeof defineCommand>) =>
  defineCommand(...definition)
    .option(...BUILD)
    .option(...TRAIN)
    .option('--bench <command>', 'a workload to measure (repeatable)', repeatable)
    .option('--concurrent', 'two copies of a workload may run at once, which measures far more exactly')
    .option('--test <command>', 'must pass on the build that is delivered')
    .option(
      '--artifact <glob>',
      'what to deliver (repeatable; default: programs and shared libraries)',
      repeatable,
    );

export function addBuildCommands(program: Command): void {
  defineRunCommand(
    program,
    'run',
    'build, train, optimize, verify and measure, in a private copy',
    "pgokit run --build make --train './app small.txt' --bench './app other.txt'",
  )
    .option('--no-measure', 'deliver without measuring')
    .option(...MIN_MATCH)
    .option(
      '--min-speedup <ratio>',
      'fail if the measured speed-up is below this, such as 1.05',
      numberBetween(0, 1000),
    )
    .option('--profile <path>', 'use this saved profile, .profdata or pprof file, and skip the training')
    .option('--save-profile <folder>', 'also save the profile here, where it can be committed')
    .option(...CURE_BUDGET)
    .option('--write', 'save any cures in the config, as overrides')
    .option('--resume', 'keep the stages of the last run whose inputs are unchanged')
    .action((options) => perform(pgokit.run, { ...options, stdin: 0 }, summary.summarizeRun));

  defineCommand(program, 'instrument', 'run a build in place, instrumented', 'pgokit instrument -- make -j8')
    .argument(...BUILD_COMMAND)
    .option('--group <format>', 'instrument only the compilers of this raw format')
    .passThroughOptions()
    .action((command, options) =>
      perform(pgokit.instrument, { ...options, command }, summary.summarizeInstrumented),
    );

  defineCommand(
    program,
    'train',
    'run workloads in place, and add their counts to the profile',
    'pgokit train -- ./app input.txt',
  )
    .argument('[command...]', "the workload, after -- (default: the config's)")
    .option(
      '--from <folder>',
      'add the counts that a program wrote to PGOKIT_COUNTS on another machine (repeatable)',
      (folder: string, earlier: string[] | undefined) => [...(earlier ?? []), folder],
    )
    .option('--weight <number>', 'the share of the command, or of each folder, in the profile', Number)
    .option('--shard <I/N>', 'run every Nth configured workload, from the Ith', parseShard)
    .option('--profile <folder>', 'the profile to add to (default: .pgokit/profile)')
    .addOption(new Option('--save-profile <folder>', 'the same as --profile').conflicts('profile'))
    .passThroughOptions()
    .action((command, options) => {
      const profile = options.profile ?? options.saveProfile;
      const terminal = command.length > 0 ? ownTerminal(options.json ? 2 : 1) : undefined;
      return perform(pgokit.train, { ...options, command, profile, terminal }, summary.summarizeWorkloads);
    });

  defineCommand(
    program,
    'merge',
    'join saved profiles of one build',
    'pgokit merge shard-1 shard-2 --out pgo',
  )
    .argument('<profiles...>')
    .requiredOption('--out <folder>', 'where to save the result')
    .action((profiles, options) =>
      perform(pgokit.merge, { ...options, profiles }, summary.summarizeWorkloads),
    );

  defineCommand(
    program,
    'optimize',
    'run a build in place with a profile',
    'pgokit optimize --profile pgo -- make install',
  )
    .argument(...BUILD_COMMAND)
    .option('--profile <path>', 'a saved profile, a .profdata or a pprof file (default: .pgokit/profile)')
    .option(...MIN_MATCH)
    .passThroughOptions()
    .action((command, options) => perform(pgokit.optimize, { ...options, command }, summary.summarizeMatch));

  defineCommand(program, 'exec', 'run a build in place with the overrides alone', 'pgokit exec -- make')
    .argument(...BUILD_COMMAND)
    .passThroughOptions()
    .action((command, options) => perform(pgokit.exec, { ...options, command }));

  defineCommand(
    program,
    'flags',
    "print a phase's flags, for builds that take flags only",
    'CFLAGS="$(pgokit flags --compiler clang)" LDFLAGS="$(pgokit flags --compiler clang --link)"',
  )
    .option('--compiler <name>', 'the compiler that will get them (default: $CC, or cc)')
    .option('--link', 'print the flags for linking')
    .addOption(
      new Option('--phase <phase>', 'default: that of the pgokit which runs this build').choices([
        'instrument',
        'optimize',
      ] as const),
    )
    .option('--profile <path>', 'with --phase optimize (default: .pgokit/profile)')
    .action((options) =>
      perform(pgokit.flags, options, ({ flags }) =>
        flags ? [joinWords(options.link ? flags.link : flags.compile)] : [],
      ),
    );

  defineCommand(
    program,
    'explain',
    "show one file's flags in each build, and how its profile matched",
    'pgokit explain src/vm.c',
  )
    .argument('<file>', 'a source file, or the name of a crate')
    .action((file, options) =>
      perform(
        pgokit.explain,
        { ...options, file },
        ({ explanation }, style) => explanation && summary.summarizeExplanation(explanation, style),
      ),
    );

  defineCommand(
    program,
    'doctor',
    'prove each compiler, and name the packages that it lacks',
    'pgokit doctor clang-22',
  )
    .argument('[compilers...]', 'default: every compiler on PATH')
    .action((compilers, options) =>
      perform(pgokit.doctor, { ...options, compilers }, ({ checkups }) =>
        summary.summarizeCheckups(checkups),
      ),
    );

  defineCommand(program, 'clean', 'remove .pgokit and the private copies', 'pgokit clean').action((options) =>
    perform(pgokit.clean, options),
  );
}
