// The amendments that put faster code in front of some functions of the C and C++ libraries.
import { Failure } from '../../base/diagnostic.js';
import { FAST_CALLS } from '../../ingredients/library-time.js';
import type { Ledger } from '../../intercept/ledger.js';
import type { Job } from '../../toolchains/family.js';
import { BY_RECIPE, withLinkerWords } from '../../toolchains/job.js';
import { runtimeObject } from '../allocators.js';
import type { Amendment, LinkSetting } from './amending.js';
import { callsAny, NO_GLIBC, withLibraries } from './loaded.js';

const NO_NUMBER_BUILTINS = /^-(ffreestanding|fno-builtin(-(fmod|strtod|v?(f|sn?)?printf))?)$/;

export async function withFastCalls(job: Job, { context, recipe }: LinkSetting): Promise<Amendment | string> {
  if (job.step.target.arch !== 'x86_64') return 'it is not for x86-64';
  if (job.args.some((word) => /sanitizer?=/.test(word))) return 'a sanitizer has to see its calls';
  const { env } = context;
  const parts = recipe.fast_calls?.toSorted() ?? [];
  const wrapped = parts.flatMap((part) => (part === 'fflush' ? [] : FAST_CALLS[part]));
  const words = [
    await runtimeObject(context, 'x86_64', 'fast-calls.c', parts),
    ...wrapped.map((name) => `--wrap=${name}`),
    ...['--undefined=pgokit_wrapped_functions', '--push-state', '--as-needed', '-lm', '-lc', '--pop-state'],
  ];
  return {
    job: withLinkerWords(job, words, 'fast calls', BY_RECIPE),
    obstacleIn(linked, file) {
      if (!linked.usesGlibc) return NO_GLIBC;
      // All of glibc's symbols have a version.
      const own = wrapped.find((name) => linked.imports.get(name) !== true);
      if (own !== undefined) return `it does not get ${own} from glibc's shared library`;
      if (
        parts.includes('fflush') &&
        withLibraries(file, env)
          .slice(1)
          .some(({ exports }) => exports.has('fflush'))
      )
        return 'one of its libraries defines fflush';
      const changesFormats =
        parts.includes('printf') &&
        callsAny(file, env, ['register_printf_specifier', 'register_printf_function']);
      return changesFormats ? 'it changes the conversions of printf' : undefined;
    },
  };
}

/** Only a compile shows -fno-builtin, and by then the link has changed the calls of every object. */
export function refuseLiteralCalls(ledger: Ledger): void {
  const literal = ledger.compiles().find(({ ran }) => ran.some((word) => NO_NUMBER_BUILTINS.test(word)));
  if (!literal) return;
  const message = `${literal.sources[0].path} is compiled with -fno-builtin, which asks for real calls of the C library.`;
  throw new Failure('bad-recipe', message, 'Take `fast_calls` out of the recipe.');
}

export async function withCachedCasts(job: Job, { context }: LinkSetting): Promise<Amendment> {
  const object = await runtimeObject(context, job.step.target.arch, 'cached-casts.c', []);
  return {
    job: withLinkerWords(job, [object, '--wrap=__dynamic_cast'], 'cached casts', BY_RECIPE),
    causeOfFailure: ({ imports }) => (imports.has('__dynamic_cast') ? undefined : 'it has no dynamic_cast'),
  };
}
