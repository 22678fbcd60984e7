import path from 'node:path';
import { Failure, warning } from '../base/diagnostic.js';
import { cachingProver } from '../phases/prover.js';
import { findProgram, isProgram, listFolder, realPath, searchFolders } from '../system/files.js';
import { isCacheName } from '../intercept/command.js';
import { isToolName } from '../toolchains/families.js';
import type { Toolchain } from '../toolchains/family.js';
import { parseTriple, targetName } from '../toolchains/target.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';

export interface DoctorOptions extends Options {
  /** Names or paths. Default: every compiler on PATH. */
  compilers?: string[];
}

export interface Checkup {
  compiler: string;
  path: string;
  target: string;
  works: boolean;
  /** Compilers with the same format train in one pass. */
  format?: string;
  runtime?: string;
  merger?: string;
  problem?: string;
}

/** The same toolchain as the C driver beside them, or not a driver of a language that can be profiled. */
const SECOND_DRIVERS = /\+\+|gfortran|ldmd2|icpx/;

/** Fails only if a compiler that was asked for, or every compiler, is unusable. */
export const doctor = ({ compilers = [], ...options }: DoctorOptions = {}): Promise<
  Result & { checkups?: Checkup[] }
> =>
  operate(
    'doctor',
    options,
    async (session) => {
      const prove = cachingProver(session.toolchains, session.signal, true);
      const checkups: Checkup[] = [];
      Object.assign(session.result, { checkups });
      for (const toolchain of await findCompilers(session, compilers)) {
        const target = parseTriple(toolchain.triple);
        const known = {
          compiler: `${toolchain.family.name} ${toolchain.version}`,
          path: toolchain.path,
          target: targetName(target),
        };
        try {
          const verdict = await prove(toolchain, { target, targetArgs: [] });
          if ('unusable' in verdict) {
            session.report(
              warning(
                'not-profiled',
                `${verdict.unusable}.`,
                'A cross compiler needs an emulator: on Debian, the package qemu-user or wine.',
              ),
            );
            checkups.push({ ...known, works: false, problem: verdict.unusable });
          } else
            checkups.push({
              ...known,
              works: true,
              format: verdict.format,
              runtime: verdict.runtime,
              merger: verdict.merger,
            });
        } catch (cause) {
          if (!(cause instanceof Failure)) throw cause;
          session.report({ ...cause.diagnostic, severity: 'warning' });
          checkups.push({ ...known, works: false, problem: cause.diagnostic.id });
        }
      }
      if (compilers.length > 0 ? checkups.every(({ works }) => works) : checkups.some(({ works }) => works))
        return { checkups };
      const message =
        checkups.length === 0
          ? 'No compiler is on PATH.'
          : `${compilers.length > 0 ? 'Not every' : 'No'} compiler passed the probe.`;
      throw new Failure(
        'probe-failed',
        message,
        'On Debian, the packages gcc and libc6-dev are enough to start with.',
      );
    },
    'reads',
  );

async function findCompilers(
  { env, cwd, toolchains }: Session,
  named: readonly string[],
): Promise<Toolchain[]> {
  const folders = searchFolders(env.PATH);
  const installed = () =>
    folders
      .flatMap((folder) =>
        listFolder(folder).flatMap((name) =>
          isToolName(name) && !SECOND_DRIVERS.test(name) ? path.join(folder, name) : [],
        ),
      )
      .filter((file) => isProgram(file) && !isCacheName(path.basename(realPath(file))));
  const found = new Map<string, Toolchain>();
  for (const name of named.length > 0 ? named : installed()) {
    const file = findProgram(name, name.includes(path.sep) ? [cwd] : folders);
    const toolchain = file === undefined ? undefined : await toolchains.identify({ path: file, cwd });
    if (toolchain?.family.profiling) {
      const key = [realPath(toolchain.path), toolchain.family.name, toolchain.triple].join('\n');
      if (!found.has(key)) found.set(key, toolchain);
    } else if (named.length > 0)
      throw new Failure(
        'no-compiler-seen',
        `${name} is not a compiler that pgokit knows.`,
        'Check its name.',
      );
  }
  return [...found.values()];
}
