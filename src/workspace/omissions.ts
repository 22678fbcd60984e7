// Tells the user what was left out of the private copy.
import { note, warning, type Diagnostic } from '../base/diagnostic.js';
import { describeBytes, listSome } from '../base/wording.js';
import { LARGE_FOLDER } from './outside-links.js';
import type { Omission } from './survey.js';

const INCLUDE = 'If the build or a workload needs it, name it in `include`. Otherwise name it in `exclude`.';
const SET_ROOT = 'If the build needs that folder, set `root` to it.';
const INCLUDE_PART =
  'Paths that appear in your commands are copied. List any others that are needed in `include`, or list the symlink in `exclude`.';

/** Build folders are not mentioned, because the build recreates them. */
export function describeOmissions(omissions: readonly Omission[]): Diagnostic[] {
  const tell = (reason: Omission['reason'], severity: typeof note, why: string, fix: string) => {
    const names = omissions.flatMap((omission) => (omission.reason === reason ? omission.name : []));
    const message = `Left out of the private copy, because ${why}: ${listSome(names)}.`;
    return names.length > 0 ? severity('left-out', message, fix) : [];
  };
  const limit = `${describeBytes(LARGE_FOLDER.bytes)} or ${LARGE_FOLDER.files} files`;
  return [
    tell('cache', note, 'a CACHEDIR.TAG marks it as a cache', INCLUDE),
    tell('holds-the-link', note, 'it is a symlink to one of its own parent folders', SET_ROOT),
    tell('private', warning, 'it is a symlink to a home folder or to credentials', INCLUDE_PART),
    tell('large', warning, `it is a symlink to more than ${limit} outside the project`, INCLUDE_PART),
  ].flat();
}
