import validRange from 'semver/ranges/valid.js';
import * as z from 'zod';
import { keysWithScope } from '../ingredients/recipe.js';
import { FAMILIES } from '../toolchains/families.js';
import { LANGUAGES } from '../toolchains/family.js';

const COMPILERS = FAMILIES.flatMap(({ name, languages }) => (languages.length > 0 ? name : [])).reverse();
export const SYSTEMS = ['linux', 'windows', 'macos'] as const;
/** A fixed list, because a misspelled name would silently disable an override. */
export const ARCHITECTURES = [
  ...['x86_64', 'x86', 'aarch64', 'arm', 'arm64ec', 'riscv64', 'riscv32'],
  ...['powerpc64le', 'powerpc64', 'powerpc'],
  ...['s390x', 'loongarch64', 'mips64el', 'mips64', 'mipsel', 'mips', 'sparc64', 'wasm32'],
  ...['amd64', 'x64', 'i386', 'i686', 'arm64', 'ARM64'],
] as const;

function oneOrMore<const Names extends readonly string[]>(names: Names) {
  const name = z.enum(names);
  return z
    .union([name, z.array(name).min(1)], { error: `must be one of ${names.join(', ')}, or a list of them` })
    .transform((value) => [value].flat() as Names[number][])
    .optional();
}

const words = z.array(z.string().regex(/^[^\0\r\n]*[^\s\0][^\0\r\n]*$/, 'must not be empty or span lines'));

const whenSchema = z.strictObject({
  compiler: oneOrMore(COMPILERS).describe('The family of the compiler.'),
  version: z
    .string()
    .refine((range) => range.trim() !== '' && validRange(range) !== null, {
      error: 'must be a range of versions, such as "12" or ">=19.32 <19.39"',
    })
    .optional()
    .describe("A range of the compiler's versions."),
  arch: oneOrMore(ARCHITECTURES).describe('The architecture that the file is compiled for.'),
  os: oneOrMore(SYSTEMS).describe('The operating system that the file is compiled for.'),
  language: oneOrMore(Object.keys(LANGUAGES)).describe("The file's language."),
});

export const overrideSchema = z
  .strictObject({
    files: words
      .refine((files) => files.some((file) => !file.startsWith('!')), 'must name at least one file')
      .describe('Globs relative to the root, or names of crates. One that begins with ! excludes.'),
    when: whenSchema.default({}).describe('Conditions, all of which must hold.'),
    without: words.default([]).describe('Optimizations to disable, while keeping the optimization level.'),
    add: words.default([]).describe("Arguments to append to the compiler's command line."),
    remove: words
      .default([])
      .describe("Flags to remove from the compiler's command line. * matches any text."),
    pgo: z.boolean().default(true).describe('false compiles the files without instrumentation or a profile.'),
    spare: z
      .array(z.enum(keysWithScope('compile')))
      .default([])
      .describe('Keys of [recipe] that are not applied to the files.'),
  })
  .refine(({ without, add, remove, spare, pgo }) => [without, add, remove, spare].flat().length > 0 || !pgo, {
    error: 'must change something: give it `without`, `add`, `remove`, `spare` or `pgo = false`',
  });

export type Override = z.output<typeof overrideSchema>;
export type Conditions = Override['when'];
