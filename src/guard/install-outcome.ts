// What undoing a run's installs really did, and how that is reported.
import path from 'node:path';
import { note, warning, type Diagnostic } from '../base/diagnostic.js';
import { listSome, plural } from '../base/wording.js';
import type { Rescue } from './rescue.js';

export interface InstallOutcome {
  /** The paths that held this run's code. */
  programs: Set<string>;
  /** The paths that have their earlier file again. */
  restored: Set<string>;
  /** The paths that something else changed after the build, and that were therefore left alone. */
  left: Set<string>;
  /** `backup` is where the earlier file is. If it could not be rescued, the run's own folder has to stay. */
  failed: Map<string, { problem: string; backup?: string; isBackupInRun?: boolean }>;
  /** In the rescue folder: earlier files that were not restored, and files that were taken away without proof of origin. */
  displaced: Set<string>;
  taken: Set<string>;
  rescue: Rescue;
}

export function describeOutcome(outcome: InstallOutcome): Diagnostic[] {
  const { programs, restored, left, failed, displaced, taken } = outcome;
  const diagnostics: Diagnostic[] = [];
  const undone = [...programs].filter((file) => !left.has(file) && !failed.has(file));
  if (undone.length > 0) {
    const earlier = restored.size > 0 ? `, and restored ${plural(restored.size, 'earlier file')}` : '';
    const message = `The build installed ${listSome(undone)} before it was verified, so pgokit has removed what it installed${earlier}.`;
    const fix = 'Install with `package`, which runs in the build that is delivered.';
    diagnostics.push(note('install-undone', message, fix));
  }
  if (failed.size > 0) {
    const message = `pgokit could not undo the build's change to ${listSome([...failed.keys()])}, which may be missing or hold unverified code.`;
    const detail = [...failed].map(
      ([file, { problem, backup }]) =>
        `${file}: ${problem}${backup ? `. The earlier file is ${backup}` : ''}`,
    );
    const fix = 'Copy the earlier file back, or install again from a plain build.';
    diagnostics.push(warning('install-left', message, fix, detail.join('\n')));
  }
  if (left.size > 0) {
    const message = `${listSome([...left])} changed after the build had installed it, so pgokit has left it in place.`;
    diagnostics.push(warning('install-left', message, 'Check that it is what you want there.'));
  }
  const folder = outcome.rescue.folder ?? '';
  const names = (places: Set<string>) => listSome([...places].map((place) => path.relative(folder, place)));
  if (displaced.size > 0) {
    const message = `The install replaced ${plural(displaced.size, 'earlier file')} that pgokit has not put back, and keeps in ${folder}: ${names(displaced)}.`;
    diagnostics.push(
      warning(
        'files-rescued',
        message,
        'Copy back what you need, and remove that folder. pgokit never does.',
      ),
    );
  }
  if (taken.size > 0) {
    const message = `pgokit could not prove that the build made ${plural(taken.size, 'file')} of the install, and so moved them to ${folder}: ${names(taken)}.`;
    diagnostics.push(
      note(
        'files-rescued',
        message,
        "Remove that folder, unless one of them is yours. An installer's own records are not needed.",
      ),
    );
  }
  return diagnostics;
}
