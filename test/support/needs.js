// What scripts/test could not get on this machine, by the names that scripts/toolchains gives.
import { TestRunner } from 'vitest';

const LEFT_OUT = process.env.PGOKIT_LEFT_OUT?.split(' ') ?? [];

export const has = (name) => !LEFT_OUT.includes(name);

/** Skips the running test if one of these was left out. A tool that is missing for any other reason fails it. */
export function needs(...names) {
  for (const name of names) TestRunner.getCurrentTest().context.skip(!has(name), `needs ${name}`);
}
