// The amendments that put faster code in front of some functions of the C and C++ libraries.
import { Failure } from '../../base/diagnostic.js';
import type { Linkage } from '../../binary/linkage.js';
import { FAST_CALLS, NEW_AND_DELETE } from '../../ingredients/library-time.js';
import type { Ledger } from '../../intercept/ledger.js';
import type { Job } from '../../toolchains/family.js';
import { BY_RECIPE, isSanitized, withLinkerWords } from '../../toolchains/job.js';
import { runtimeObject } from '../allocators.js';
import type { Amendment, LinkSetting } from './amending.js';
import { linksLibraryDefining } from './inputs.js';
import { callsAny, NO_GLIBC } from './loaded.js';

const NO_NUMBER_BUILTINS = /^-(ffreestanding|fno-builtin(-(fmod|strtod|v?(f|sn?)?printf))?)$/;

const SANITIZED = 'a sanitizer has to see its calls';

export async function withFastCalls(job: Job, setting: LinkSetting): Promise<Amendment | string> {
  if (job.step.target.arch !== 'x86_64') return 'it is not for x86-64';
  if (isSanitized(job)) return SANITIZED;
  const { context, recipe } = setting;
  const parts = recipe.fast_calls?.toSorted() ?? [];
  if (parts.includes('fflush') && (await linksLibraryDefining(job, setting, ['fflush'])))
    return 'one of its libraries defines fflush';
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
  throw new Failure('bad-recipe', message, 'Take `fast_calls` out of the recipe.');
}

export async function withCachedCasts(job: Job, { context }: LinkSetting): Promise<Amendment> {
  const object = await runtimeObject(context, job.step.target.arch, 'cached-casts.c', []);
  return {
    job: withLinkerWords(job, [object, '--wrap=__dynamic_cast'], 'cached casts', BY_RECIPE),
    causeOfFailure: ({ imports }) => (imports.has('__dynamic_cast') ? undefined : 'it has no dynamic_cast'),
  };
}

const definesNew = ({ exports }: Linkage) => NEW_AND_DELETE.some((name) => exports.has(name));

/** All of libstdc++'s symbols have a version. */
export const callsStandardNew = (linked: Linkage): boolean =>
  NEW_AND_DELETE.some((name) => linked.imports.get(name)) && !definesNew(linked);

const OWN_NEW = 'it brings an operator new or delete of its own';

export async function withDirectNew(job: Job, setting: LinkSetting): Promise<Amendment | string> {
  const { arch } = job.step.target;
  // The mangled names depend on the size of a pointer.
  if (!arch.includes('64')) return 'it is not a 64-bit program';
  if (isSanitized(job)) return SANITIZED;
  if (await linksLibraryDefining(job, setting, NEW_AND_DELETE)) return OWN_NEW;
  const object = await runtimeObject(setting.context, arch, 'direct-new.c', []);
  return {
    job: withLinkerWords(job, [object], 'direct new', BY_RECIPE),
    causeOfFailure: (linked) => (definesNew(linked) ? OWN_NEW : undefined),
    obstacleIn: ({ libraries }) =>
      libraries.includes('libstdc++.so.6') ? undefined : 'it does not load libstdc++',
  };
}
