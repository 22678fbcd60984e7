// Describes where the time goes, and names the next step when a profile can reach little of it.
import { sum } from '../../base/collections.js';
import { note, NOTHING_TO_DO, type Diagnostic } from '../../base/diagnostic.js';
import type { TimeProfile } from '../../base/time-profile.js';
import { roughPercent } from '../../base/wording.js';

type PlaceShare = TimeProfile['places'][number];

/** Below this share for the build's own code, even a large gain there is a small gain for the whole. */
const LITTLE_SHARE = 0.5;
/** Shorter workloads give too few samples to advise on. */
const SHORTEST_SECONDS = 0.1;
const NAMED_PLACES = 5;

const TITLES: Record<string, string> = { own: 'own code', allocator: 'the allocator', kernel: 'the kernel' };

export const placeTitle = (where: string): string => (Object.hasOwn(TITLES, where) && TITLES[where]) || where;

/** For example "93% in libz.so.1, 5% in the kernel, 2% in own code". Own code is named however little it has. */
export function describePlaces(places: readonly PlaceShare[]): string {
  const own = places.find(({ where }) => where === 'own') ?? { where: 'own', share: 0 };
  const named = places.filter(({ share }, index) => index < NAMED_PLACES && share >= 0.005);
  if (!named.includes(own)) named.push(own);
  const rest = 1 - sum(named, ({ share }) => share);
  return [
    ...named.map(({ where, share }) => `${roughPercent(share)} in ${placeTitle(where)}`),
    ...(rest >= 0.005 ? [`${roughPercent(rest)} elsewhere`] : []),
  ].join(', ');
}

/**
 * With `ignoresOtherPrograms`, the time of a server's client or of a compiler is left out, as it is in measuring.
 * `allowed` is given during a search, and lists what that may use.
 */
export function timeElsewhereNote(
  profile: TimeProfile,
  ignoresOtherPrograms: boolean,
  allowed?: readonly string[],
): Diagnostic[] {
  const counted = profile.places.filter(({ isOtherProgram }) => !(ignoresOtherPrograms && isOtherProgram));
  const total = sum(counted, ({ share }) => share);
  const places = counted.map((place) => ({ ...place, share: place.share / total }));
  const own = places.find(({ where }) => where === 'own')?.share ?? 0;
  const largest = places.find(({ where }) => where !== 'own');
  if (!largest || own >= LITTLE_SHARE || total * profile.seconds < SHORTEST_SECONDS) return [];
  const message = `A profile speeds up only the project's own code, and most of the baseline's time is elsewhere: ${describePlaces(places)}.`;
  return [note('time-elsewhere', message, nextStep(largest, allowed))];
}

function nextStep({ where, isOtherProgram }: PlaceShare, allowed: readonly string[] | undefined): string {
  const unlessSearchingWith = (keys: string[], advice: string) =>
    allowed && keys.every((key) => allowed.includes(key)) ? NOTHING_TO_DO : advice;
  if (isOtherProgram)
    return `If ${where} only prepares input or checks output, take it out of the workload's \`run\`: \`setup\` is not timed.`;
  if (where === 'allocator')
    return unlessSearchingWith(
      ['allocator'],
      'Run `pgokit tune`, with `allow = ["allocator"]` under [tune] if another allocator is acceptable.',
    );
  if (where === 'kernel')
    return unlessSearchingWith(
      ['allocator', 'huge_pages'],
      'If that is for page faults, run `pgokit tune` with `allow = ["allocator", "huge_pages"]` under [tune]. No build shortens input and output.',
    );
  if (/^lib(c|m|(std)?c\+\+)\.so/.test(where))
    return unlessSearchingWith(
      [],
      `Run \`pgokit tune\`, which can shorten some common calls into ${where}. The report lists the functions.`,
    );
  // This is the loader, generated code, or a program such as Python that loads the project's library.
  if (!/^lib.*\.so/.test(where))
    return "Give the workload more to do in the project's own code, for each call of it.";
  return `Build ${where} from its source along with the project, so that it gets the profile too: see docs/libraries.md.`;
}
