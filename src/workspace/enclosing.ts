// Finds the Cargo or Go workspace that the project is a member of. Its release profile, lock file, patches and other
// members decide what the build makes, so the private copy has to include it.
import path from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { z } from 'zod';
import { orUndefined } from '../base/attempts.js';
import { UsageFailure } from '../base/diagnostic.js';
import type { Project } from '../config/project.js';
import { isFile, isInside, listFolder, readText } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { unsafeText } from '../system/shell-line.js';
import { homeFolder } from './outside-links.js';

export interface EnclosingWorkspace {
  /** Above the root. */
  folder: string;
  isCargo: boolean;
}

const paths = z.array(z.string()).default([]);
const CARGO_ROOT = z.object({ workspace: z.object({ members: paths, exclude: paths }) });

function nearest(folder: string, isWanted: (folder: string) => boolean): string | undefined {
  if (isWanted(folder)) return folder;
  return folder === path.dirname(folder) ? undefined : nearest(path.dirname(folder), isWanted);
}

/** Cargo takes the nearest `[workspace]`, unless that excludes the crate and does not also list it as a member. */
const cargoWorkspace = (crate: string) =>
  nearest(crate, (folder) => {
    const manifest = orUndefined(() => parseToml(readText(path.join(folder, 'Cargo.toml'))));
    const { workspace } = CARGO_ROOT.safeParse(manifest).data ?? {};
    const covers = (name: string) => isInside(path.resolve(folder, name), crate);
    return workspace !== undefined && (!workspace.exclude.some(covers) || workspace.members.some(covers));
  });

export function enclosingWorkspace(
  { root, config }: Project,
  env: Environment,
): EnclosingWorkspace | undefined {
  const command = unsafeText(config.build ?? '');
  const folders = [root, ...listFolder(root).map((name) => path.join(root, name))];
  const above = (manifest: string, tool: RegExp, find: (start: string) => string | undefined) =>
    folders
      .filter((folder) => isFile(path.join(folder, manifest)) || (folder === root && tool.test(command)))
      .map(find)
      .find((folder) => folder !== undefined && !isInside(root, folder));
  const goWorkspace = (module: string) =>
    (env.GOWORK || 'auto') !== 'auto' || command.includes('GOWORK=')
      ? undefined
      : nearest(module, (folder) => isFile(path.join(folder, 'go.work')));
  const cargo = above('Cargo.toml', /\bcargo\s/, cargoWorkspace);
  const go = above('go.mod', /\bgo\s/, goWorkspace);
  const folder = cargo !== undefined && (go === undefined || isInside(cargo, go)) ? cargo : go;
  if (folder === undefined) return undefined;
  if (isInside(folder, homeFolder(env)))
    throw new UsageFailure(
      'bad-config',
      `The project is part of the workspace in ${folder}, which holds your home folder and is therefore not copied.`,
      'Move the workspace into a folder of its own, or set `root` to it. For Go, GOWORK=off builds without it.',
    );
  return { folder, isCargo: folder === cargo };
}
