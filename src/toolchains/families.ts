import { programName } from '../system/platform.js';
import { clang } from './clang/family.js';
import { clangCl } from './clang-cl/family.js';
import { coffLinker } from './coff-linker/family.js';
import type { Family } from './family.js';
import { gcc } from './gcc/family.js';
import { go } from './go/family.js';
import { ldc } from './ldc/family.js';
import { linker } from './linker/family.js';
import { msvc } from './msvc/family.js';
import { rustc } from './rustc/family.js';
import { zig } from './zig/family.js';

/** In the order in which they try to identify a program. */
export const FAMILIES: readonly Family[] = [
  go,
  rustc,
  ldc,
  msvc,
  clangCl,
  zig,
  clang,
  coffLinker,
  linker,
  gcc,
];

export const familyNamed = (name: string): Family | undefined =>
  FAMILIES.find((family) => family.name === name);

/** A name only decides where shims go. A program is identified by running it. */
export function isToolName(file: string): boolean {
  const name = programName(file);
  return FAMILIES.some(({ commands }) => commands.test(name));
}

/** The value of a family's `symbolSeed` flag, in a command's arguments or a unit's flags. */
export const seedIn = (words: readonly string[]): string | undefined =>
  FAMILIES.flatMap(({ symbolSeed }) => words.flatMap((word) => symbolSeed?.exec(word)?.[1] ?? []))[0];
