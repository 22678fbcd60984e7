// `pgokit flags`, for builds that accept compiler flags but cannot be intercepted, such as a compiler's bootstrap.
import { badUsage, note } from '../../base/diagnostic.js';
import type { BuildRequest } from '../../build/spec.js';
import type { Context } from '../../context/context.js';
import { InPlaceBuilder } from '../../build/in-place-builder.js';
import { forApplying } from '../../build/probe-cache.js';
import { openGroup } from '../../train/groups.js';
import { openProfile } from '../../train/supplied-profile.js';
import { FLAGS_REQUEST, type FlagsKind } from '../../intercept/interception.js';
import { runAndCapture } from '../../system/processes.js';
import { unknownCompiler } from '../../toolchains/registry.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';

export interface FlagsOptions extends Options {
  /** Default: $CC, or cc. */
  compiler?: string;
  /** Default: the phase of the pgokit that is running this build. */
  phase?: 'instrument' | 'optimize';
  profile?: string;
}

export type Flags = Record<FlagsKind, string[]>;

export function flags(options: FlagsOptions = {}): Promise<Result & { flags?: Flags }> {
  async function work(context: Context, result: { flags?: Flags }): Promise<void> {
    const compiler = options.compiler ?? context.env.CC ?? 'cc';
    if (context.config.override.length > 0) {
      const fix =
        'Overrides apply only to compiles that pgokit intercepts, or that run through $PGOKIT_LAUNCHER. For CMake, use `pgokit export cmake`.';
      context.report(
        note(
          'override-not-in-flags',
          'These flags apply to every file, so they do not include any [[override]].',
          fix,
        ),
      );
    }
    result.flags = await (options.phase
      ? forPhase(options.phase === 'optimize' ? forApplying(context) : context, compiler, options)
      : askRunningBuild(context, compiler));
  }
  return operate<{ flags: Flags }>('flags', options, work, options.phase === undefined);
}

async function askRunningBuild({ env, cwd }: Context, compiler: string): Promise<Flags> {
  const launcher = env.PGOKIT_LAUNCHER;
  if (!launcher || !env.PGOKIT_BROKER) {
    const message = 'This command was not started by a pgokit build, so the phase is unknown.';
    throw badUsage(message, 'Pass --phase instrument or --phase optimize.');
  }
  const flagsFor = async (kind: FlagsKind) => {
    const { status, stdout } = await runAndCapture([launcher, `${FLAGS_REQUEST}${kind}`, compiler], {
      env,
      cwd,
    });
    if (status !== 0) throw unknownCompiler(compiler);
    return stdout.split('\n').slice(0, -1);
  };
  return { compile: await flagsFor('compile'), link: await flagsFor('link') };
}

async function forPhase(context: Context, compiler: string, options: FlagsOptions): Promise<Flags> {
  const { config, toolchains, cwd } = context;
  const toolchain = await toolchains.find(compiler, cwd);
  if (!toolchain) throw unknownCompiler(compiler);
  const request: BuildRequest =
    options.phase === 'optimize'
      ? { purpose: 'optimized', profile: await openProfile(context, options.profile) }
      : { purpose: 'instrumented', recipe: config.recipe ?? {}, group: openGroup(config) };
  return new InPlaceBuilder(context).flags(context, request, toolchain);
}
