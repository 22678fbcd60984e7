// The amendments that put faster code in front of some functions of the C and C++ libraries.
import { FAST_CALLS, NEW_AND_DELETE } from '../../ingredients/library-time.js';
import type { Ledger } from '../../intercept/ledger.js';
import type { Job } from '../../toolchains/family.js';
import { BY_RECIPE, isSanitized, withLinkerWords, wraps, type RunJob } from '../../toolchains/job.js';
import { runtimeObject } from '../allocators.js';
import { UnusableIngredient } from '../failure-kinds.js';
import type { Amendment, LinkSetting } from './amending.js';
import { callsAny, glibcFor, NO_GLIBC } from './loaded.js';
import { replacesAny } from './replaced.js';

const NO_NUMBER_BUILTINS = /^-(ffreestanding|fno-builtin(-(fmod|strtod|v?(f|sn?)?printf))?)$/;

const SANITIZED = 'a sanitizer has to see its calls';

export async function withFastCalls(
  job: Job,
  setting: LinkSetting,
  next: RunJob,
): Promise<Amendment | string> {
  if (job.step.target.arch !== 'x86_64') return 'it is not for x86-64';
  if (isSanitized(job)) return SANITIZED;
  const { context, recipe } = setting;
  const parts = recipe.fast_calls?.toSorted() ?? [];
  if (parts.includes('fflush') && (await replacesAny(['fflush'], job, setting, next)))
    return 'it brings an fflush of its own';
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
      if (!linked.interpreter) return 'it is linked statically';
      // All of glibc's symbols have a version.
      const own = wrapped.find((name) => linked.imports.get(name) !== true);
      if (own !== undefined) return `it does not get ${own} from glibc's shared library`;
      const changesFormats =
        parts.includes('printf') &&
        callsAny(file, context.env, ['register_printf_specifier', 'register_printf_function']);
      return changesFormats ? 'it changes the conversions of printf' : undefined;
    },
  };
}

/** Only a compile shows -fno-builtin, and by then the link has changed the calls of every object. */
export function refuseLiteralCalls(ledger: Ledger): void {
  const literal = ledger.compiles().find(({ ran }) => ran.some((word) => NO_NUMBER_BUILTINS.test(word)));
  if (!literal) return;
  const message = `${literal.sources[0].path} is compiled with -fno-builtin, which asks for real calls of the C library.`;
  throw new UnusableIngredient('fast_calls', message, 'Take `fast_calls` out of the recipe.');
}

export async function withCachedCasts(job: Job, { context }: LinkSetting): Promise<Amendment> {
  const object = await runtimeObject(context, job.step.target.arch, 'cached-casts.c', []);
  return {
    job: withLinkerWords(job, [object, '--wrap=__dynamic_cast'], 'cached casts', BY_RECIPE),
    causeOfFailure: ({ imports }) => (imports.has('__dynamic_cast') ? undefined : 'it has no dynamic_cast'),
  };
}

export async function withDirectNew(
  job: Job,
  setting: LinkSetting,
  next: RunJob,
): Promise<Amendment | string> {
  const { arch } = job.step.target;
  // The mangled names depend on the size of a pointer.
  if (!arch.includes('64')) return 'it is not a 64-bit program';
  if (isSanitized(job)) return SANITIZED;
  if (wraps(job, 'malloc') || wraps(job, 'free'))
    return "its link wraps malloc or free, which libstdc++'s calls go past";
  if (await replacesAny(NEW_AND_DELETE, job, setting, next))
    return 'it brings an operator new or delete of its own';
  const object = await runtimeObject(setting.context, arch, 'direct-new.c', []);
  return {
    job: withLinkerWords(job, [object, ...glibcFor(job)], 'direct new', BY_RECIPE),
    obstacleIn: ({ libraries }) =>
      libraries.includes('libstdc++.so.6') ? undefined : 'it does not load libstdc++',
  };
}
