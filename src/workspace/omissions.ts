// What the user is told of the things that the private copy lacks.
import { note, warning, type Diagnostic } from '../base/diagnostic.js';
import { describeBytes, listSome } from '../base/wording.js';
import { LARGE_FOLDER } from './outside-links.js';
import type { Omission } from './survey.js';

const INCLUDE = 'If the build or a workload needs it, name it in `include`. Otherwise name it in `exclude`.';
const INCLUDE_PART =
  'Paths that the commands spell out are copied. Name any others that are needed in `include`, or the link in `exclude`.';

/** Build folders go without a word, since the build makes them again. */
export function describeOmissions(omissions: readonly Omission[]): Diagnostic[] {
  const tell = (reason: Omission['reason'], severity: 'note' | 'warning', why: string, fix: string) => {
    const names = omissions.flatMap((omission) => (omission.reason === reason ? omission.name : []));
    if (names.length === 0) return [];
    const message = `Left out of the private copy, as ${why}: ${listSome(names)}.`;
    return severity === 'note' ? note('left-out', message, fix) : warning('left-out', message, fix);
  };
  const limit = `${describeBytes(LARGE_FOLDER.bytes)} or ${LARGE_FOLDER.files} files`;
  return [
    tell('cache', 'note', 'a CACHEDIR.TAG marks it as a cache', INCLUDE),
    tell(
      'holds-the-link',
      'note',
      'it links to a folder that holds it',
      'If the build needs that folder, set `root` to it.',
    ),
    tell('private', 'warning', 'it links to a home folder or to keys', INCLUDE_PART),
    tell('large', 'warning', `it links to more than ${limit} outside the project`, INCLUDE_PART),
  ].flat();
}
