// Masks the secrets that pgokit can recognize in outside text: chiefly the values of environment variables.
//
// This is for text that has to stay whole, which is what the terminal shows, and names of files and benchmarks. It cannot
// find every secret, so commands and output reach a shared file only through the allowlists of system/sharing.ts.
import { AsyncLocalStorage } from 'node:async_hooks';
import fs from 'node:fs';
import path from 'node:path';
import { isOrdinary } from './vocabulary.js';
import { escapeRegExp } from './wording.js';

type Variables = Record<string, string | undefined>;

export const HIDDEN = '***';

/** Shorter values are too common in ordinary text to be masked. */
const SHORTEST_SECRET = { underAnyName: 8, underSecretName: 4 };
const SECRET_WORDS =
  'secret|token|passw(?:or)?d|passphrase|credential|cookie|key|(?<![a-z])(?:pass|pwd|psk|pin|auth|salt)';
export const SECRET_NAME = new RegExp(`(?:${SECRET_WORDS})s?(?![a-z])`, 'i');

/** These say where things are and which tools run. A message without them would not be understood. */
const NAMES_OF_PLACES_AND_TOOLS =
  /^(_|PWD|OLDPWD|HOME|SHELL|TERM|LANG|LC_\w+|TMPDIR|CC|CXX|DC|XDG_\w+|npm_(command|package_\w+|lifecycle_\w+))$/;

/** Secrets that no variable holds, as when make echoes a macro. The first group of each pattern stays. */
const LABELLED = [
  String.raw`((?:${SECRET_WORDS})s?(?:_\w{1,20})?(?:=|": ?)[\\"']*)[^\s\\"'$][^\s\\"']*`,
  String.raw`(\bBearer |Authorization: \w{1,20} )[^\s"'$][^\s"']{7,}`,
  String.raw`(://)[^\s/@$]{8,200}(?=@)`,
].map((pattern) => new RegExp(pattern, 'gi'));

function maybeSecret(name: string, value: string): boolean {
  if (path.isAbsolute(value) && fs.existsSync(value)) return false;
  if (SECRET_NAME.test(name)) return value.length >= SHORTEST_SECRET.underSecretName;
  const isHarmless = isOrdinary(value) || /^[A-Za-z][a-z]{0,11}$/.test(value) || name.endsWith('FLAGS');
  return value.length >= SHORTEST_SECRET.underAnyName && !isHarmless;
}

/** A program may print one line of a key, or a compiler one macro of CFLAGS, without the rest. */
function secretsIn(name: string, value: string): string[] {
  const whole = [value, ...value.split(/\r?\n/)].filter((part) => maybeSecret(name, part));
  const assigned = [...value.matchAll(/(?:^|\s|[-/]D)([A-Za-z_]\w*)=[\\"']*([^\s\\"']+)/g)].flatMap(
    ([, key = '', part = '']) => (maybeSecret(key, part) ? part : []),
  );
  return [...whole, ...assigned];
}

function scopeOf(root: string, environments: readonly Variables[]) {
  /** For each secret, the `$NAME` that takes its place. */
  const masks = new Map<string, string>();
  for (const [name, value] of environments.flatMap((environment) => Object.entries(environment))) {
    if (!value || NAMES_OF_PLACES_AND_TOOLS.test(name)) continue;
    for (const secret of secretsIn(name, value))
      if (secret === value || !masks.has(secret)) masks.set(secret, `$${name}`);
  }
  const longestFirst = [...masks.keys()].sort((a, b) => b.length - a.length);
  return { root, masks, secrets: new RegExp(longestFirst.map(escapeRegExp).join('|') || '(?!)', 'g') };
}

const current = new AsyncLocalStorage<ReturnType<typeof scopeOf>>();

/** Within `work`, the secrets of these environments are masked, and the files under `root` are the project's. */
export const withSecretsOf = <T>(root: string, environments: readonly Variables[], work: () => T): T =>
  current.run(scopeOf(root, environments), work);

export const redactionScope = () => current.getStore() ?? scopeOf(process.cwd(), [process.env]);

/** Call it before cutting the text, since part of a secret is not recognized. */
export function redact(text: string): string {
  const { masks, secrets } = redactionScope();
  const masked = text.replace(secrets, (secret) => masks.get(secret) ?? HIDDEN);
  return LABELLED.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), masked);
}
