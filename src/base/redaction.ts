// Keeps secrets out of results, reports and profiles. Only text from outside goes through here, and before it is cut.
import { AsyncLocalStorage } from 'node:async_hooks';
import { sha256 } from './digest.js';
import { escapeRegExp } from './wording.js';

type Variables = Record<string, string | undefined>;

/** Shorter values are too common in ordinary text to be told from it, unless their name gives them away. */
const SHORTEST_SECRET = { underAnyName: 8, underSecretName: 5 };
const SECRET_WORDS = 'secret|token|passw(?:or)?d|passphrase|credential|key|(?<![a-z])(?:pass|pin|auth|salt)';
const SECRET_NAME = new RegExp(`(?:${SECRET_WORDS})s?(?![a-z])`, 'i');
const ORDINARY_WORD = /^[A-Za-z][a-z]{0,11}$/;

/** These say where things are and which tools run. A message without them would not be understood. */
const NAMES_OF_PLACES_AND_TOOLS =
  /^(_|PWD|OLDPWD|HOME|SHELL|TERM|LANG|LC_\w+|TMPDIR|CC|CXX|DC|XDG_\w+|npm_(command|package_\w+|lifecycle_\w+))$/;

const SECRET_LABEL = String.raw`(?:${SECRET_WORDS})s?(?:_\w{1,20})?`;
/** A digest or a variable's name has taken the place of the secret already. */
const STILL_PLAIN = String.raw`(?!#[0-9a-f]{8}\b|\$)`;
const BARE_VALUE = String.raw`${STILL_PLAIN}[^\s\\"']+`;
/** After a mere space there may as well be the rest of a sentence, or the next option. */
const UNUSUAL_VALUE = String.raw`(?!-|[a-z]{1,12}[.,:;]?(?![^\s\\"'\x60]))${BARE_VALUE}`;
const QUOTED_VALUE = String.raw`${STILL_PLAIN}[^\s\\"'][^\n\\"']{0,200}(?=\\?["'])`;

/** Secrets that a makefile, a command line or a program spells out itself. Each pattern's group is what stays. */
const SPELLED_OUT = [
  String.raw`(${SECRET_LABEL}(?:=|": ?)\\?["'][\\"']{0,4})${QUOTED_VALUE}`,
  String.raw`(${SECRET_LABEL}=[\\"']*)${BARE_VALUE}`,
  String.raw`(--[\w-]{0,40}?${SECRET_LABEL} ["'])${QUOTED_VALUE}`,
  String.raw`(--[\w-]{0,40}?${SECRET_LABEL} )${UNUSUAL_VALUE}`,
  // HTTP headers.
  String.raw`(\bBearer |Authorization: \w{1,20} |-${SECRET_LABEL}: )${UNUSUAL_VALUE}`,
  // A URL's password, and a token in the place of its user.
  String.raw`(://[^\s/:@]{0,200}:)[^\s/@$][^\s/@]*(?=@)`,
  String.raw`(://)[\w-]{20,200}(?=(?::[^\s/@]{0,200})?@)`,
].map((pattern) => new RegExp(pattern, 'gi'));

function isSecret(name: string, value: string): boolean {
  if (SECRET_NAME.test(name)) return value.length >= SHORTEST_SECRET.underSecretName;
  return value.length >= SHORTEST_SECRET.underAnyName && !ORDINARY_WORD.test(value);
}

/** A program may print one line of a key, or a compiler one macro of CFLAGS, without the rest. */
function secretsIn(name: string, value: string): string[] {
  const whole = [value, ...value.split(/\r?\n/)].filter((part) => isSecret(name, part));
  const assigned = [...value.matchAll(/(?:^|\s|[-/]D)([A-Za-z_]\w*)=[\\"']*([^\s\\"']+)/g)].flatMap(
    ([, key = '', part = '']) => (isSecret(key, part) ? part : []),
  );
  return [...whole, ...assigned];
}

function redactor(environments: readonly Variables[]): (text: string) => string {
  const names = new Map<string, string>();
  for (const [name, value] of environments.flatMap((environment) => Object.entries(environment))) {
    if (!value || NAMES_OF_PLACES_AND_TOOLS.test(name)) continue;
    for (const secret of secretsIn(name, value))
      if (secret === value || !names.has(secret)) names.set(secret, name);
  }
  const longestFirst = [...names.keys()].sort((a, b) => b.length - a.length);
  const values = new RegExp(longestFirst.map(escapeRegExp).join('|') || '(?!)', 'g');
  return (text) =>
    SPELLED_OUT.reduce(
      (rest, pattern) => rest.replace(pattern, '$1***'),
      text.replace(values, (value) => `$${names.get(value) ?? ''}`),
    );
}

const current = new AsyncLocalStorage<(text: string) => string>();

/** Within `work`, `redact` knows the secrets of these environments. */
export const withSecretsOf = <T>(environments: readonly Variables[], work: () => T): T =>
  current.run(redactor(environments), work);

/** Puts a variable's name in the place of its value. The result is for people to read, and never decides anything. */
export const redact = (text: string): string => (current.getStore() ?? redactor([process.env]))(text);

const DIGEST = /^#[0-9a-f]{8}$/;
/** The compilers' own options, such as `-march=x86-64-v3`, take words from their manuals. */
const COMPILER_OPTION =
  /^(without )?(-[fmgOW][a-z][\w+-]*|--?std|--param ?=?[\w-]+|-C ?[\w-]+)=[a-z0-9,.+-]{1,24}$/;

/** A flag as it may be stored, with a digest for a value that could be a secret. It compares as the flag does. */
export function concealFlag(flag: string): string {
  const at = flag.indexOf('=') + 1;
  const [name, value] = [flag.slice(0, at), flag.slice(at)];
  const isShort = value.length < SHORTEST_SECRET.underAnyName && !SECRET_NAME.test(name);
  if (at === 0 || isShort || DIGEST.test(value) || COMPILER_OPTION.test(flag)) return flag;
  return `${name}#${sha256(value).slice(0, 8)}`;
}
