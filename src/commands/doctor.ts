import path from 'node:path';
import { groupBy } from '../base/collections.js';
import { Failure, warning, type Report } from '../base/diagnostic.js';
import type { Context } from '../context/context.js';
import { cachedProbe } from '../build/probe-cache.js';
import type { CompilerProbe } from '../formats/profilable.js';
import { listFolder, realPath, searchFolders } from '../system/files.js';
import { FAMILIES, isToolName } from '../toolchains/families.js';
import { toolchainLabel, type Toolchain } from '../toolchains/family.js';
import { isCacheName } from '../toolchains/installed.js';
import { unknownCompiler } from '../toolchains/registry.js';
import { parseTriple, targetName } from '../toolchains/target.js';
import { operate, type Options } from './operate.js';
import type { Result } from './result.js';

export interface DoctorOptions extends Options {
  /** Names or paths. Default: every compiler on PATH. */
  compilers?: string[];
}

export interface Checkup {
  compiler: string;
  path: string;
  target: string;
  works: boolean;
  /** Compilers with the same format train in one profile group. */
  format?: string;
  runtime?: string;
  merger?: string;
  problem?: string;
}

/** Runs the probe program through each compiler. Fails if a named compiler is unusable, or if all are. */
export function doctor({ compilers = [], ...options }: DoctorOptions = {}): Promise<
  Result & { checkups?: Checkup[] }
> {
  return operate<{ checkups: Checkup[] }>('doctor', options, async (context, result) => {
    const probeCompiler = cachedProbe(context.toolchains, context.signal, context.report, true);
    const checkups: Checkup[] = (result.checkups = []);
    for (const toolchain of await findCompilers(context, compilers)) {
      const target = targetName(parseTriple(toolchain.triple));
      checkups.push({
        compiler: toolchainLabel(toolchain),
        path: toolchain.path,
        target,
        ...(await check(toolchain, probeCompiler, context.report)),
      });
    }
    const working = checkups.filter(({ works }) => works).length;
    if (working >= (compilers.length > 0 ? checkups.length : 1)) return;
    const message =
      checkups.length === 0
        ? 'No compiler is on PATH.'
        : `${compilers.length > 0 ? 'Not every' : 'No'} compiler could build a small test program with PGO.`;
    throw new Failure(
      'probe-failed',
      message,
      'On Debian, the packages gcc and libc6-dev are enough to start with.',
    );
  });
}

async function check(toolchain: Toolchain, probeCompiler: CompilerProbe, report: Report) {
  try {
    const probed = await probeCompiler(toolchain);
    if (!('unusable' in probed))
      return { works: true, format: probed.rawFormat, runtime: probed.runtime, merger: probed.merger };
    const fix =
      'docs/toolchains.md lists the oldest supported versions. A cross compiler needs an emulator: on Debian, the package qemu-user or wine.';
    report(warning('not-profiled', `${probed.unusable}.`, fix));
    return { works: false, problem: probed.unusable };
  } catch (cause) {
    if (!(cause instanceof Failure)) throw cause;
    report({ ...cause.diagnostic, severity: 'warning' });
    return { works: false, problem: cause.diagnostic.id };
  }
}

async function findCompilers(
  { env, cwd, toolchains }: Context,
  named: readonly string[],
): Promise<Toolchain[]> {
  const isFirstDriver = (name: string) =>
    isToolName(name) && !FAMILIES.some(({ secondDrivers }) => secondDrivers?.test(name));
  const installed = () =>
    searchFolders(env.PATH)
      .flatMap((folder) =>
        listFolder(folder)
          .filter(isFirstDriver)
          .map((name) => path.join(folder, name)),
      )
      .filter((file) => !isCacheName(realPath(file)));
  const found: Toolchain[] = [];
  for (const name of named.length > 0 ? named : installed()) {
    const toolchain = await toolchains.find(name, cwd);
    if (toolchain?.family.profiling) found.push(toolchain);
    else if (named.length > 0) throw unknownCompiler(name);
  }
  const alike = groupBy(found, (each) => [realPath(each.path), each.family.name, each.triple].join('\n'));
  return [...alike.values()].map(([first]) => first);
}
