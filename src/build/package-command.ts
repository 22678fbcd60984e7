// Checks the `package` command before the long builds, so that a typing mistake does not fail the run at its end.
import { Failure } from '../base/diagnostic.js';
import { errorExcerpt } from '../system/logs.js';
import { isWindows } from '../system/platform.js';
import { runAndCapture } from '../system/processes.js';
import { shareCommand } from '../system/sharing.js';
import { isSelfContained, parseShellLine, type ShellLine, unsafeText } from '../system/shell-line.js';
import type { Build } from './builder.js';
import type { Context } from '../context/context.js';

/** `package` may publish what it makes, so it never gets a trial run. `sh -n` only checks its syntax. */
export async function requirePackageSyntax({ config, env, signal }: Context): Promise<void> {
  if (config.package === undefined || isWindows) return;
  const { status, stderr } = await runAndCapture(['/bin/sh', '-n', '-c', unsafeText(config.package)], {
    env,
    signal,
  });
  if (status === 0) return;
  const message = `The shell cannot read \`${shareCommand(config.package)}\`.`;
  throw new Failure('package-failed', message, 'Correct `package`.', errorExcerpt(stderr));
}

/** None of these can make a new program available to the commands after it. */
const PLAIN_COMMANDS = /^(mkdir|rm|strip|echo|set|touch|tar|zip|gzip|xz|test|true)$/;
const SIMPLE_WORD = /^[\w./+-]+$/;

/** The programs that a shell line is sure to start, as far as that can be told without running it. */
export function certainPrograms(line: ShellLine | string): string[] {
  const programs: string[] = [];
  for (const command of parseShellLine(line)) {
    // Before another operator, such as `||`, a missing program need not fail the line.
    if (!isSelfContained(command) || !/^(&&|;|\n|)$/.test(command.operator)) break;
    const name = command.words.find(({ redirection }) => !redirection)?.text ?? '';
    if (!SIMPLE_WORD.test(name) || (name.includes('/') && programs.length > 0)) break;
    programs.push(name);
    if (!PLAIN_COMMANDS.test(name)) break;
  }
  return programs;
}

/** `later` are the artifacts that a workload or the test makes. They are missing now, but will exist at delivery. */
export async function requirePackageCommands(
  { config }: Context,
  { root, env, signal }: Build,
  later: readonly string[],
): Promise<void> {
  if (config.package === undefined || isWindows) return;
  for (const name of certainPrograms(config.package)) {
    // Some shells' `command -v` passes any file that exists.
    const probe = name.includes('/') ? 'test -f "$1" && test -x "$1"' : 'command -v "$1"';
    const { status } = await runAndCapture(['/bin/sh', '-c', probe, 'sh', name], { cwd: root, env, signal });
    if (status === 0 || later.includes(name.replace(/^\.\//, ''))) continue;
    throw new Failure(
      'package-failed',
      `\`${shareCommand(config.package)}\` cannot run after the build, as the command ${name} is not found or not executable.`,
      'Install the command, or correct `package`.',
    );
  }
}
