// Runs the tools that read recordings and sampled profiles.
import { Failure } from '../../base/diagnostic.js';
import { findProgram, searchFolders } from '../../system/files.js';
import type { Environment } from '../../system/host.js';
import { installedVersions } from '../../toolchains/installed.js';
import type { Tooling } from '../format.js';
import { linesFrom } from '../tool-output.js';

export const missingTool = (tool: string, debianPackage: string): Failure =>
  new Failure(
    'tool-missing',
    `Reading this profile needs ${tool}, which is not installed.`,
    `Install it: on Debian, the package ${debianPackage}.`,
  );

/** The newest version on PATH. */
export function requireTool(tool: string, env: Environment, debianPackage: string): string {
  const found = findProgram(installedVersions(tool, env)[0] ?? tool, searchFolders(env.PATH));
  if (!found) throw missingTool(tool, debianPackage);
  return found;
}

/** The output of a command that reads `file`. */
export const readWith = (
  argv: readonly string[],
  file: string,
  scratch: string,
  tooling: Tooling,
): Promise<Iterable<string>> =>
  linesFrom(argv, scratch, tooling, (message, detail) => {
    const fix =
      'Check that the file is complete, that the tool is as new as the one that wrote it, and that the disk is not full.';
    return new Failure('bad-profile', `${file} cannot be read: ${message}`, fix, detail);
  });
