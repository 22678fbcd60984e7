// `pgokit export cmake`: the overrides, for builds that do not use pgokit.
import path from 'node:path';
import { badUsage } from '../base/diagnostic.js';
import type { Context } from '../context/context.js';
import { cmakeExport } from '../overrides/cmake/export.js';
import { quoted } from '../overrides/cmake/syntax.js';
import { writeWhole } from '../system/files.js';
import { claimDestination, type OutputKind } from '../workspace/destination.js';
import { operate, type Options } from './operate.js';
import type { Result } from './result.js';

export interface ExportOptions extends Options {
  /** Without it, the text is only returned, and must be included from the root's CMakeLists.txt. */
  out?: string;
}

const EXPORT: OutputKind = {
  what: 'an export',
  isOwn: (text) => text.startsWith('# Made by `pgokit export'),
};

export const exportCmake = (options: ExportOptions = {}): Promise<Result & { cmake?: string }> =>
  operate<{ cmake: string }>('export', options, (context, result) => {
    result.cmake = exportTo(context, options.out);
  });

function exportTo({ config, root, cwd, report }: Context, out: string | undefined): string {
  const file = out === undefined ? undefined : claimDestination(path.resolve(cwd, out), EXPORT);
  if (file === undefined && config.override.length === 0)
    throw badUsage('The config has no [[override]] to export.', 'Add one, or name the config with --config.');
  const cmakeRoot =
    file === undefined
      ? '"${CMAKE_CURRENT_SOURCE_DIR}"'
      : `"\${CMAKE_CURRENT_LIST_DIR}/${quoted(path.relative(path.dirname(file), root)).slice(1)}`;
  const { text, diagnostics } = cmakeExport(config.override, cmakeRoot);
  diagnostics.forEach(report);
  if (file !== undefined) writeWhole(file, text);
  return text;
}
