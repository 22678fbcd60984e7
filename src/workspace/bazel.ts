// Isolates Bazel builds. Bazel keeps its outputs, caches and server outside the project, and its cache keys do not
// cover the flags that pgokit adds. Each build therefore gets its own output base, and no other cache.
import path from 'node:path';
import { isFile, listFolder, remove } from '../system/files.js';
import { cacheFolder, scratchFolder } from '../system/host.js';

/** Names of the Bazel client, which Bazelisk and the wrapper scripts eventually start. */
export const BAZEL_NAMES = /^bazel(-real|-\d[\w.-]*)?$/;

const WORKSPACE_FILES = ['MODULE.bazel', 'REPO.bazel', 'WORKSPACE.bazel', 'WORKSPACE'];

/** Startup options whose value may be the next argument. */
const TAKES_VALUE = /^--(bazelrc|\w+_(base|root|out|javabase|args|secs|level|function|port|policy))$/;

const BUILDS = /^(build|test|run|coverage)$/;

/** Prefix of an output base's name. The rest is the workspace's path from the project's root, in hexadecimal. */
const BASE = 'bazel-base-';

/** Matches an action's execroot, sandboxed or not, which has the same layout as the workspace. */
const EXECROOT = new RegExp(
  String.raw`/[^\s=,;:"']*/${BASE}([0-9a-f]*)(?:(?:/sandbox/[^/]+/\d+)?/execroot/[^/\s=,;:"']+|(?=/external/))`,
  'g',
);

/** Rewrites the execroot paths in `text` as workspace paths. There, `bazel-out` is a symlink to the outputs. */
export const outOfOutputBase = (text: string, root: string): string =>
  text.includes(BASE)
    ? text.replace(EXECROOT, (_, hex: string) => path.join(root, Buffer.from(hex, 'hex').toString()))
    : text;

/** Recognizes the target of a symlink such as `bazel-bin`, which must not be copied because the copy needs its own. */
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

/** Adds the isolating options after the user's own, so that they win. The output bases go in `folder`. */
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
    // A server left by a killed pgokit would start compilers uncaught. A changed startup option restarts it.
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

/** Stops the servers. Each exits within seconds once its pid file is removed. */
export function dismissBazelServers(folder: string): void {
  for (const name of listFolder(folder).filter((each) => each.startsWith(BASE)))
    remove(path.join(folder, name, 'server/server.pid.txt'));
}
