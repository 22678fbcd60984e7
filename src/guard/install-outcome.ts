// What undoing a run's installs really did, and how that is reported.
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
  rescue: Rescue;
}

export function describeOutcome({ programs, restored, left, failed, rescue }: InstallOutcome): Diagnostic[] {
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
    const message = `Something else changed ${listSome([...left])} after the build had installed it, so pgokit has left that as it is.`;
    diagnostics.push(warning('install-left', message, 'Check that it is what you want there.'));
  }
  if (rescue.count > 0) {
    const message = `Undoing the install left ${plural(rescue.count, 'file')} that pgokit could neither put back nor prove to be the build's, in ${rescue.folder ?? ''}.`;
    const fix = 'Copy back what you need, and remove that folder. pgokit never does.';
    diagnostics.push(note('files-rescued', message, fix));
  }
  return diagnostics;
}
