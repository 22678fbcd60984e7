// Splits a call into steps. A build driver such as `go` has to be asked what it would build.
import { FAMILIES } from '../toolchains/families.js';
import type { Call, Step } from '../toolchains/family.js';
import type { Caller } from './caller.js';
import { posixPattern } from './catching.js';
import { IN_FRONT_OF_CACHES } from './environment.js';

const DRIVERS = FAMILIES.flatMap(({ driver }) => driver ?? []);

/** `buildId` is the same for all calls of one build. */
export async function planCall(
  given: Call,
  caller: Caller,
  buildId: string,
): Promise<{ call: Call; steps: Step[] }> {
  const { family } = given.toolchain;
  const call = { ...given, args: given.args.filter((word) => !DRIVERS.some(({ isMark }) => isMark(word))) };
  if (DRIVERS.some(({ mustRunUnchanged }) => mustRunUnchanged(given))) return { call, steps: [] };
  if (!family.driver) return { call, steps: family.plan(call) };
  const { steps, env } = await family.driver.plan(call, {
    buildId,
    environment: () => caller.environment(),
  });
  // Unlike a compiler, a driver starts tools that must go through the shims themselves.
  caller.setEnv({
    PGOKIT_INSIDE: undefined,
    PGOKIT_DRIVER: posixPattern(family.commands),
    PATH: caller.env.PATH,
    ...IN_FRONT_OF_CACHES,
    ...env,
  });
  return { call, steps };
}
