// Advice for a build whose compiles bypass pgokit's shims. It depends on the system and on the build tool.
import path from 'node:path';
import { isFile } from '../system/files.js';
import { isLinux, isWindows } from '../system/platform.js';
import { isBazelWorkspace } from '../workspace/bazel.js';
import type { Build } from './builder.js';

const LAUNCHER = `put ${isWindows ? '%PGOKIT_LAUNCHER%' : '$PGOKIT_LAUNCHER'} in front of`;

export function routingAdvice({ root, guard }: Pick<Build, 'root' | 'guard'>): string {
  if (guard.catchesCompilers)
    return isBazelWorkspace(root)
      ? 'Have Bazel compile on this machine and outside containers: add `--remote_executor= --spawn_strategy=sandboxed` to its command.'
      : `Compile on this machine and as this user, outside containers and debuggers, and stop any build server that was already running. If the build has made the compiler, or it has an unusual name, ${LAUNCHER} it.`;
  const guarded = isLinux ? 'a system that allows seccomp and ptrace, with PGOKIT_GUARD not off' : 'Linux';
  if (isBazelWorkspace(root)) return `pgokit can follow Bazel only on ${guarded}.`;
  const generator = isWindows
    ? 'MSBuild bypasses pgokit, so build with Ninja or make, as with `cmake -G Ninja`. '
    : '';
  const advice = isFile(path.join(root, 'SConstruct'))
    ? 'Have SCons pass PATH on, as with `Environment(ENV={"PATH": os.environ["PATH"]})`.'
    : `${generator}Name the compiler without its folder, or through CC and CXX, or ${LAUNCHER} its full path.`;
  return `${advice} That is not needed on ${guarded}.`;
}
