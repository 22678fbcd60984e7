// Bazel keeps its products, its caches and its server outside the project, and knows nothing of the flags that pgokit
// adds. So each build gives it an output base of its own, and no other cache.
import path from 'node:path';
import { isFile, listFolder, remove } from '../system/files.js';
import { cacheFolder, scratchFolder } from '../system/host.js';

/** The client. Bazelisk and the wrapper scripts end up starting it. */
export const BAZEL_NAMES = /^bazel(-real|-\d[\w.-]*)?$/;

const WORKSPACE_FILES = ['MODULE.bazel', 'REPO.bazel', 'WORKSPACE.bazel', 'WORKSPACE'];

/** The startup options whose value may be the next word. */
const TAKES_VALUE = /^--(bazelrc|\w+_(base|root|out|javabase|args|secs|level|function|port|policy))$/;

const BUILDS = /^(build|test|run|coverage)$/;

/** An output base is named after its workspace: the path from the project's root, in hexadecimal. */
const BASE = 'bazel-base-';

/** The folder that an action runs in, with or without a sandbox. It has the layout of the workspace. */
const VIEW_OF_WORKSPACE = new RegExp(
  String.raw`/[^\s=,;:"']*/${BASE}([0-9a-f]*)(?:(?:/sandbox/[^/]+/\d+)?/execroot/[^/\s=,;:"']+|(?=/external/))`,
  'g',
);

/** Gives the paths in `text` as they are from the workspace, where `bazel-out` is a link to the products. */
export const outOfOutputBase = (text: string, root: string): string =>
  text.includes(BASE)
    ? text.replace(VIEW_OF_WORKSPACE, (_, hex: string) => path.join(root, Buffer.from(hex, 'hex').toString()))
    : text;

/** Whether a link such as `bazel-bin` leads there. In a copy, it would stand in the way of the copy's own. */
export function isInOutputBase(file: string): boolean {
  const base = /^(.*)\/execroot\//.exec(file)?.[1];
  return base !== undefined && isFile(path.join(base, 'DO_NOT_BUILD_HERE'));
}

export const isBazelWorkspace = (folder: string): boolean =>
  WORKSPACE_FILES.some((name) => isFile(path.join(folder, name)));

function workspaceAround(folder: string): string | undefined {
  if (isBazelWorkspace(folder)) return folder;
  return folder === path.dirname(folder) ? undefined : workspaceAround(path.dirname(folder));
}

/** `folder` is where the build's output bases go. Options come last, where they win over the user's. */
export function isolateBazel(
  args: readonly string[],
  cwd: string,
  { root, folder, buildId }: { root: string; folder: string; buildId: string },
): string[] {
  const workspace = workspaceAround(cwd);
  const start = args.findIndex((word, at) => !word.startsWith('-') && !TAKES_VALUE.test(args[at - 1] ?? ''));
  if (workspace === undefined || start < 0) return [...args];
  const end = args.includes('--', start) ? args.indexOf('--', start) : args.length;
  const startup = [
    `--output_base=${path.join(folder, BASE + Buffer.from(path.relative(root, workspace)).toString('hex'))}`,
    // A server that a killed pgokit has left starts compilers that nobody catches. Another option makes it start again.
    `--host_jvm_args=-Dpgokit.build=${buildId}`,
  ];
  const building = [
    ...['--disk_cache=', '--remote_cache=', '--noremote_accept_cached', '--noremote_upload_local_results'],
    // A test that is a workload has to run each time.
    '--nocache_test_results',
    // The broker and the counts are in /tmp, which newer sandboxes replace with an empty one.
    `--sandbox_add_mount_pair=${scratchFolder()}`,
    ...[scratchFolder(), cacheFolder()].map((each) => `--sandbox_writable_path=${each}`),
    '--experimental_sandbox_base=',
  ];
  return [
    ...[...args.slice(0, start), ...startup, ...args.slice(start, end)],
    ...(BUILDS.test(args[start] ?? '') ? building : []),
    ...args.slice(end),
  ];
}

/** A server watches this file, and ends within seconds of its removal. */
export function dismissBazelServers(folder: string): void {
  for (const name of listFolder(folder).filter((each) => each.startsWith(BASE)))
    remove(path.join(folder, name, 'server/server.pid.txt'));
}
