// What the ingredients that reach into the C and C++ libraries offer, from the time that a sample shows there.
import { sum } from '../base/collections.js';
import type { TimeProfile } from '../base/time-profile.js';
import type { Offer, ProjectFacts } from './ingredient.js';

/** The functions that each fast path defines inline, in runtime/fast-paths. */
export const FAST_PATHS = {
  strcmp: ['strcmp', 'strncmp'],
  memcmp: ['memcmp'],
  memcpy: ['memcpy', 'memmove'],
  stdio: ['getc', 'fgetc', 'putc', 'fputc', 'fwrite'],
  ctype: [
    ...['isalnum', 'isalpha', 'iscntrl', 'isgraph', 'islower', 'isprint', 'ispunct', 'isspace', 'isupper'],
    ...['isxdigit', 'tolower', 'toupper'],
  ],
};

export type FastPath = keyof typeof FAST_PATHS;

/** The functions of glibc whose calls each part of runtime/fast-calls.c takes. */
export const FAST_CALLS = {
  fmod: ['fmod'],
  strtod: ['strtod'],
  printf: ['printf', 'fprintf', 'sprintf', 'snprintf', 'vfprintf', 'vsprintf', 'vsnprintf'],
  fflush: ['fflush'],
};

/** The forms of `operator new` and `operator delete` that runtime/direct-new.c defines. */
export const NEW_AND_DELETE = ['_Znwm', '_Znam', '_ZdlPv', '_ZdaPv', '_ZdlPvm', '_ZdaPvm'];

export const namesIn = <Name extends string>(table: Record<Name, unknown>) =>
  Object.keys(table) as [Name, ...Name[]];

export const MALLOC_SETTINGS = ['no_fastbins', 'padding'] as const;

export type MallocSetting = (typeof MALLOC_SETTINGS)[number];

/** A smaller share is one or two samples of a short workload. */
const NOTICEABLE = 0.005;

const GLIBC = /^lib[cm]\.so\.6$/;
const CXX_LIBRARY = /^lib(std)?c\+\+(abi)?\.so/;

/** Mangled names. `Si`, `So` and `Sd` abbreviate istream, ostream and iostream. */
const STRINGS_AND_STREAMS = /basic_(string|ios|[io]?str(ing)?(eam|buf))|^_ZNK?S[iod]|__ostream_insert/;

const shareIn = (time: TimeProfile | undefined, library: RegExp, isMeant: (name: string) => boolean) =>
  sum(time?.functions ?? [], ({ name, where, share }) => (library.test(where) && isMeant(name) ? share : 0));

const shareInGlibc = (time: TimeProfile | undefined, names: readonly string[]) =>
  shareIn(time, GLIBC, (name) => names.includes(name));

/** One value, which lists each entry of the table whose functions take time. */
export function offerFrom<Name extends string>(
  table: Record<Name, string[]>,
  time: TimeProfile | undefined,
): Offer<Name[]> | false {
  const shareOf = (name: Name) => shareInGlibc(time, table[name]);
  const names = namesIn(table).filter((name) => shareOf(name) >= NOTICEABLE);
  return names.length > 0 && { values: [names], share: sum(names, shareOf) };
}

/** An inlined string function also knows the sizes that it copies and compares, so its calls of glibc count too. */
export function offerTemplates({ time, languages }: ProjectFacts): Offer<boolean> | false {
  const share = shareIn(time, CXX_LIBRARY, (name) => STRINGS_AND_STREAMS.test(name));
  const called = shareInGlibc(time, ['memcpy', 'memmove', 'memcmp', 'strlen']);
  return languages.includes('cpp') && share >= NOTICEABLE && { values: [true], share: share + called };
}

export function offerCachedCasts({ time, delivered }: ProjectFacts): Offer<boolean> | false {
  const share = shareIn(time, CXX_LIBRARY, (name) => name === '__dynamic_cast');
  return (
    delivered.some(({ isExecutable }) => isExecutable) && share >= NOTICEABLE && { values: [true], share }
  );
}

export function offerDirectNew({ time, delivered }: ProjectFacts): Offer<boolean> | false {
  const share = shareIn(time, /^allocator$/, (name) => NEW_AND_DELETE.includes(name));
  return (
    delivered.some(({ callsStandardNew }) => callsStandardNew) &&
    share >= NOTICEABLE && { values: [true], share }
  );
}

/** The heap also causes system calls and page faults, which a sample shows as the kernel's time. */
export function shareOfHeap(time: TimeProfile): number {
  const shareOf = (place: string) => time.places.find(({ where }) => where === place)?.share ?? 0;
  return shareOf('allocator') < NOTICEABLE ? 0 : shareOf('allocator') + shareOf('kernel') / 2;
}

export function offerMallocSettings({ time, heapObstacle }: ProjectFacts): Offer<MallocSetting[]> | string {
  if (heapObstacle !== undefined) return heapObstacle;
  const share = time && shareOfHeap(time);
  return share
    ? { values: MALLOC_SETTINGS.map((setting) => [setting]), share }
    : 'no sample shows time in malloc';
}
