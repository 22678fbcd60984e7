import { type Command } from '@commander-js/extra-typings';
import { describeBytes, duration, ratioWithInterval } from '../base/wording.js';
import { tune, type Result, type Tuning } from '../index.js';
import { recipeName } from '../ingredients/recipe.js';
import { withLabels } from '../tune/labels.js';
import { CURE_BUDGET, defineRunCommand } from './build-commands.js';
import { numberBetween, parseSeconds, perform } from './command.js';
import { table, type Style } from './style.js';
import { summarizeRun } from './summary.js';

function summarizeTuning(result: Result & Partial<Tuning>, style: Style): string[] {
  const rows = withLabels(result.recipes ?? [])
    .toSorted((a, b) => (b.speedup?.ratio ?? 0) - (a.speedup?.ratio ?? 0))
    .map(({ label, outcome, reason, speedup, size, peakMemory, buildSeconds }) => [
      label,
      peakMemory === undefined ? '' : describeBytes(peakMemory),
      speedup ? ratioWithInterval(speedup) : '',
      size === undefined ? '' : describeBytes(size),
      buildSeconds === undefined ? '' : duration(buildSeconds),
      outcome === 'lost' ? (reason ?? '') : `${outcome}${reason ? `: ${reason}` : ''}`,
    ]);
  const recipes =
    rows.length > 0
      ? [...table([['recipe', 'peak memory', 'speed-up', 'size', 'build', ''], ...rows]), '']
      : [];
  const winner = result.recipe
    ? [
        `winner: ${style('bold', recipeName(result.recipe))}${result.recipe.compiler ? ', which changes the compiler' : ''}`,
      ]
    : [];
  return [...recipes, ...winner, ...summarizeRun(result, style)];
}

export function addTuneCommand(program: Command): void {
  defineRunCommand(program, 'tune', 'pgokit tune --budget 30m --write')
    .description('like run, with a search for the fastest recipe')
    .option('--budget <time>', 'how long it may take (default: 100 plain builds)', parseSeconds)
    .option(...CURE_BUDGET)
    .option('--write', 'save the winner in the config, for run and optimize to follow')
    .option('--resume', 'go on from the last search, if the sources and workloads are unchanged')
    .option('--min-speedup <ratio>', 'fail if the measured speed-up is below this', numberBetween(0, 1000))
    .option('--save-profile <folder>', "also save the winner's profile here")
    .action((options) => perform(tune, { ...options, stdin: 0 }, summarizeTuning));
}
