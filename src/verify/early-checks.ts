// Finds, before the long builds, what would make the run fail or mislead after them.
import { split } from 'shlex';
import { unique } from '../base/collections.js';
import { Failure, warning, type Diagnostic } from '../base/diagnostic.js';
import { redact } from '../base/redaction.js';
import { listSome } from '../base/wording.js';
import { COMPILER_FORMATS, formatOf } from '../formats/formats.js';
import { compilerOf } from '../intercept/ledger.js';
import { totalCounts, type Profile } from '../profile/profile.js';
import { isWindows } from '../system/platform.js';
import { ask } from '../system/processes.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';

/** `package` may publish what it makes, so it is never tried out. The shell can still read it. */
export async function requirePackageSyntax({ config, env, signal }: Context): Promise<void> {
  if (config.package === undefined || isWindows) return;
  const { status, stderr } = await ask(['/bin/sh', '-n', '-c', config.package], { env, signal });
  if (status === 0) return;
  const message = `The shell cannot read \`${redact(config.package.trim())}\`.`;
  throw new Failure('package-failed', message, 'Correct `package`.', redact(stderr.trim()));
}

/** These bring no new command within reach of those after them. */
const PLAIN_COMMANDS = /^(mkdir|rm|strip|echo|set|touch|tar|zip|gzip|xz|test|true)$/;
const SIMPLE_WORD = /^[\w./+-]+$/;

/** The programs that a shell line is sure to start, as far as that can be told without running it. */
export function leadingCommands(line: string): string[] {
  const commands: string[] = [];
  // The first part of a line with more syntax than this may be conditional, or be a function's name.
  const simplePart = /^((?:[^;&|\n'"`()<>#\\]|'[^']*'|"[^"`\\]*")*)(&&|;|\n|$)/;
  for (let rest = line.trim(); rest !== '';) {
    const [whole, part = ''] = simplePart.exec(rest) ?? [];
    const words = whole === undefined || part.includes('$(') ? [] : split(part);
    const [name] = words;
    if (name === undefined || !SIMPLE_WORD.test(name) || (name.includes('/') && commands.length > 0)) break;
    commands.push(name);
    if (!PLAIN_COMMANDS.test(name)) break;
    rest = rest.slice(whole?.length).trimStart();
  }
  return commands;
}

/** `later` are the artifacts that the baseline does not hold now, and will at delivery. */
export async function requirePackageCommands(
  { config }: Context,
  { root, env, signal }: Build,
  later: readonly string[],
): Promise<void> {
  if (config.package === undefined || isWindows) return;
  for (const name of leadingCommands(config.package)) {
    // Some shells' `command -v` passes any file that exists.
    const probe = name.includes('/') ? 'test -f "$1" && test -x "$1"' : 'command -v "$1"';
    const { status } = await ask(['/bin/sh', '-c', probe, 'sh', name], { cwd: root, env, signal });
    if (status === 0 || later.includes(name.replace(/^\.\//, ''))) continue;
    throw new Failure(
      'package-failed',
      `\`${redact(config.package.trim())}\` cannot run after the build, as the command ${redact(name)} is not found or not executable.`,
      'Install the command, or correct `package`.',
    );
  }
}

/** A profile of Clang's is of no use to GCC, and the baseline has shown which compilers there are. */
export function requireUsableProfile({ ledger }: Build, profile: Profile): void {
  const compiles = ledger
    .compiles()
    .flatMap((entry) => (entry.rawFormat ? { entry, format: formatOf(entry.rawFormat) } : []));
  const formats = unique(compiles.map(({ format }) => format));
  if (profile.recipe.compiler !== undefined || formats.length === 0 || totalCounts(profile, formats) > 0)
    return;
  const compilers = listSome(unique(compiles.map(({ entry }) => compilerOf(entry))));
  throw new Failure(
    'profile-unused',
    `The profile is for another kind of compiler than ${compilers}, which the build uses.`,
    'Build with the compiler that made the profile, or train again.',
  );
}

/** A program that only starts, and finds no input, counts about this much at most. */
const FEWEST_COUNTS = 2000;

export function thinTraining(profile: Profile): Diagnostic[] {
  // Samples are far fewer than counts, and the training has judged them already.
  if (COMPILER_FORMATS.some((format) => format.sampling && totalCounts(profile, [format]) > 0)) return [];
  const thin = profile.workloads.filter(({ counts }) => counts < FEWEST_COUNTS);
  if (thin.length === 0) return [];
  const names = listSome(thin.map(({ name, counts }) => `\`${name}\` (${counts} counts)`));
  const fix =
    'Give it real work. A program that reads its standard input needs a file, as in `./app <input`.';
  return [warning('thin-training', `The training ran next to no code in ${names}.`, fix)];
}
