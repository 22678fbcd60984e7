// Completion scripts, written from the commands' own definitions.
import type { CommandUnknownOpts as Command, Option } from '@commander-js/extra-typings';
import { shellWord } from '../intercept/shell.js';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;

const flagsOf = (command: Command): (Option & { long: string })[] =>
  command
    .createHelp()
    .visibleOptions(command)
    .filter((option): option is Option & { long: string } => option.long !== undefined);
const choicesOf = (command: Command) =>
  command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? []);

function bash({ commands }: Command): string {
  const cases = commands.flatMap((command) => [
    ...flagsOf(command).flatMap(({ long, argChoices }) =>
      argChoices ? `    ${command.name()}:${long}:*) words=${shellWord(argChoices.join(' '))} ;;` : [],
    ),
    `    ${command.name()}:*:-*) words=${shellWord(
      flagsOf(command)
        .map(({ long }) => long)
        .join(' '),
    )} ;;`,
    ...(choicesOf(command).length > 0
      ? [`    ${command.name()}:*) words=${shellWord(choicesOf(command).join(' '))} ;;`]
      : []),
  ]);
  return `_pgokit() {
  local words= current=\${COMP_WORDS[COMP_CWORD]}
  case \${COMP_WORDS[1]}:\${COMP_WORDS[COMP_CWORD - 1]}:$current in
${cases.join('\n')}
  esac
  ((COMP_CWORD > 1)) || words=${shellWord(commands.map((command) => command.name()).join(' '))}
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _pgokit pgokit`;
}

function zsh({ commands }: Command): string {
  const values = (choices: readonly string[] | undefined) =>
    choices?.length ? `(${choices.join(' ')})` : '_files';
  const spec = ({ long, description, required, argChoices }: Option & { long: string }) =>
    shellWord(
      `*${long}[${description.replace(/[[\]:\\]/g, '\\$&')}]${required ? `:value:${values(argChoices)}` : ''}`,
    );
  const cases = commands.map(
    (command) =>
      `    ${command.name()}) _arguments -S ${flagsOf(command).map(spec).join(' ')} ${shellWord(`*:argument:${values(choicesOf(command))}`)} ;;`,
  );
  return `#compdef pgokit
_pgokit() {
  local -a commands=(${commands.map((command) => shellWord(`${command.name()}:${command.description()}`)).join(' ')})
  if ((CURRENT == 2)); then _describe command commands; return; fi
  shift words; ((CURRENT--))
  case $words[1] in
${cases.join('\n')}
  esac
}
compdef _pgokit pgokit`;
}

function fish({ commands }: Command): string {
  return commands
    .flatMap((command) => {
      const within = `complete -c pgokit -n '__fish_seen_subcommand_from ${command.name()}'`;
      const value = ({ required, argChoices }: Option) =>
        argChoices ? ` -xa ${shellWord(argChoices.join(' '))}` : required ? ' -r' : '';
      return [
        `complete -c pgokit -n __fish_use_subcommand -fa ${command.name()} -d ${shellWord(command.description())}`,
        ...flagsOf(command).map(
          (option) =>
            `${within} -l ${option.long.slice(2)}${value(option)} -d ${shellWord(option.description)}`,
        ),
        ...choicesOf(command).map((choice) => `${within} -fa ${choice}`),
      ];
    })
    .join('\n');
}

export const completionScript = (shell: (typeof SHELLS)[number], program: Command): string =>
  ({ bash, zsh, fish })[shell](program);
