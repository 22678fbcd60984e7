import { closest } from 'fastest-levenshtein';
import { parse as parseToml, TomlError } from 'smol-toml';
import type { z } from 'zod';
import { UsageFailure } from '../base/diagnostic.js';
import type { KeyPath } from './positions.js';
import { configJsonSchema, configSchema, type Config } from './schema.js';

interface Mistake {
  path: KeyPath;
  problem: string;
  fix?: string;
}

/** `file` is only for messages. */
export async function parseConfig(text: string, file: string): Promise<Config> {
  // In a multi-line command, a carriage return would become part of each line's last argument.
  const source = text.replaceAll('\r\n', '\n');
  const parsed = configSchema.safeParse(readToml(source, file), { reportInput: true });
  if (parsed.success) return parsed.data;
  // A misspelled key is also reported as a missing one. The misspelling is the more useful message.
  const { issues } = parsed.error;
  const issue = (issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]) as z.core.$ZodIssue;
  const { path, problem, fix } = describe(issue);
  const { lineOfKey } = await import('./positions.js');
  const key = path.filter((part) => typeof part === 'string').join('.');
  throw new UsageFailure(
    'bad-config',
    `${file}:${lineOfKey(source, path)}: \`${key}\` ${problem}.`,
    fix ?? 'See docs/config.md for each key.',
  );
}

function readToml(source: string, file: string): unknown {
  try {
    return parseToml(source);
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    const reason = cause.message.split('\n')[0]?.replace(/^Invalid TOML document: /, '') ?? '';
    const fix = source.includes('\0') ? 'Save the file as UTF-8.' : 'Correct the TOML syntax on that line.';
    throw new UsageFailure('bad-config', `${file}:${cause.line}:${cause.column}: ${reason}.`, fix);
  }
}

const TOML_TYPES: Record<string, string> = {
  array: 'a list',
  object: 'a table',
  record: 'a table',
  int: 'an integer',
};

function describe(issue: z.core.$ZodIssue): Mistake {
  const { path } = issue;
  switch (issue.code) {
    case 'unrecognized_keys': {
      const key = issue.keys[0] ?? '';
      return { path: [...path, key], problem: 'is not a known key', fix: suggest(key, knownKeys(path)) };
    }
    case 'invalid_value': {
      const choices = issue.values.map(String);
      return {
        path,
        problem: `must be one of ${choices.join(', ')}`,
        fix: suggest(String(issue.input), choices),
      };
    }
    case 'invalid_type': {
      if (issue.input === undefined) return { path, problem: 'is missing' };
      const key = String(path.at(-1));
      const fix =
        issue.expected === 'array' && knownKeys([...path, 0]).length > 0
          ? `Write it as [[${key}]].`
          : undefined;
      return { path, problem: `must be ${TOML_TYPES[issue.expected] ?? `a ${issue.expected}`}`, fix };
    }
    default:
      return {
        path,
        problem: issue.message.startsWith('must') ? issue.message : `is wrong: ${issue.message}`,
      };
  }
}

const suggest = (word: string, choices: string[]): string | undefined =>
  choices.length > 0 ? `Did you mean \`${closest(word.slice(0, 100), choices)}\`?` : undefined;

function knownKeys(path: KeyPath): string[] {
  interface Shape {
    properties?: Record<string, Shape>;
    items?: Shape;
  }
  let shape = configJsonSchema() as Shape | undefined;
  for (const part of path)
    shape = typeof part === 'number' ? shape?.items : shape?.properties?.[String(part)];
  return Object.keys(shape?.properties ?? {});
}
