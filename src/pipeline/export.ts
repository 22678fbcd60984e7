// `pgokit export cmake`: the overrides, for builds that do not use pgokit.
import path from 'node:path';
import { Failure, UsageFailure } from '../base/diagnostic.js';
import { cmakeExport, FIRST_LINE } from '../overrides/cmake/export.js';
import { quoted } from '../overrides/cmake/syntax.js';
import { isFile, readText, realPath, statOf, writeWhole } from '../system/files.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';

export interface ExportOptions extends Options {
  /** Without it, the text is only returned, and is meant to be included from the root. */
  out?: string;
}

export const exportCmake = (options: ExportOptions = {}): Promise<Result & { cmake?: string }> =>
  operate(
    'export',
    options,
    (session) => Promise.resolve({ cmake: exportTo(session, options.out) }),
    'reads',
  );

function exportTo({ config, root, cwd, report }: Session, out: string | undefined): string {
  const file = out === undefined ? undefined : realPath(path.resolve(cwd, out));
  if (file === undefined && config.override.length === 0)
    throw new UsageFailure(
      'bad-usage',
      'The config has no [[override]] to export.',
      'Add one, or name the config with --config.',
    );
  if (
    file !== undefined &&
    statOf(file) &&
    !(isFile(file) && /^\s*$|^# Made by `pgokit export/.test(readText(file).slice(0, FIRST_LINE.length)))
  )
    throw new Failure(
      'bad-destination',
      `${file} is there already, and is not an export of pgokit's.`,
      'Export to a file of its own, and include() that.',
    );
  const cmakeRoot =
    file === undefined
      ? '"${CMAKE_CURRENT_SOURCE_DIR}"'
      : `"\${CMAKE_CURRENT_LIST_DIR}/${quoted(path.relative(path.dirname(file), root)).slice(1)}`;
  const { text, diagnostics } = cmakeExport(config.override, cmakeRoot);
  diagnostics.forEach(report);
  if (file !== undefined) writeWhole(file, text);
  return text;
}
