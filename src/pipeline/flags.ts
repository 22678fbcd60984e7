// `pgokit flags`, for bootstrap systems that take flags and no launcher.
import path from 'node:path';
import { Failure, note, UsageFailure } from '../base/diagnostic.js';
import { FLAGS_REQUEST, type FlagsKind } from '../intercept/interception.js';
import { Ledger } from '../intercept/ledger.js';
import { findProgram, searchFolders } from '../system/files.js';
import { ask } from '../system/processes.js';
import { InPlace } from './in-place.js';
import { instrumenting, optimizing } from './layers.js';
import type { Result } from './result.js';
import { operate, type Options, type Session } from './session.js';
import { inPlaceUseFolder, openPass } from './steps.js';
import { openProfile } from './supplied-profile.js';

export interface FlagsOptions extends Options {
  /** Default: $CC, or cc. */
  compiler?: string;
  /** Default: the phase of the pgokit that is running this build. */
  phase?: 'instrument' | 'optimize';
  profile?: string;
}

export type Flags = Record<FlagsKind, string[]>;

export const flags = (options: FlagsOptions = {}): Promise<Result & { flags?: Flags }> =>
  operate(
    'flags',
    options,
    async (session) => {
      const compiler = options.compiler ?? session.env.CC ?? 'cc';
      if (session.config.override.length > 0) {
        session.report(
          note(
            'override-not-in-flags',
            'These flags are for every file, so they hold no [[override]].',
            'Overrides reach the compiles that pass a shim or $PGOKIT_LAUNCHER. For CMake there is `pgokit export cmake`.',
          ),
        );
      }
      const source =
        options.phase === undefined
          ? askRunningBuild(session, compiler)
          : await forPhase(session, compiler, options);
      return { flags: { compile: await source('compile'), link: await source('link') } };
    },
    options.phase === undefined ? 'reads' : 'writes',
  );

const unknown = (compiler: string) =>
  new Failure(
    'no-compiler-seen',
    `${compiler} is not a compiler that pgokit knows.`,
    'Name one with --compiler.',
  );

function askRunningBuild({ env, cwd }: Session, compiler: string): (kind: FlagsKind) => Promise<string[]> {
  const launcher = env.PGOKIT_LAUNCHER;
  if (!launcher || !env.PGOKIT_BROKER) {
    throw new UsageFailure(
      'bad-usage',
      'No pgokit is running this command, so there is no phase to give flags for.',
      'Pass --phase.',
    );
  }
  return async (kind) => {
    const { status, stdout } = await ask([launcher, `${FLAGS_REQUEST}${kind}`, compiler], { env, cwd });
    if (status !== 0) throw unknown(compiler);
    return stdout.split('\n').slice(0, -1);
  };
}

async function forPhase(
  session: Session,
  compiler: string,
  options: FlagsOptions,
): Promise<(kind: FlagsKind) => Promise<string[]>> {
  const file = findProgram(
    compiler,
    compiler.includes(path.sep) ? [session.cwd] : searchFolders(session.env.PATH),
  );
  const toolchain =
    file === undefined ? undefined : await session.toolchains.identify({ path: file, cwd: session.cwd });
  if (!toolchain) throw unknown(compiler);
  const place = new InPlace(session);
  let phase;
  if (options.phase === 'optimize') {
    phase = optimizing(
      session,
      place.tree,
      await openProfile(session, options.profile),
      inPlaceUseFolder(session),
    ).phase;
  } else {
    const last = place.lastRecord();
    const pass = last?.pass ?? openPass(session, undefined);
    // This is what lets `pgokit train` follow.
    if (!last?.pass) new Ledger().writeTo(place.file('instrumented.jsonl')).close();
    place.record({ name: 'instrumented', identity: last?.pass ? last.identity : '', pass });
    phase = instrumenting(session, place.tree, pass);
  }
  return async (kind) => (await phase.flagsFor?.(toolchain, kind)) ?? [];
}
