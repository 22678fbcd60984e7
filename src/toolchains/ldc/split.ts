// Splits a command that compiles several modules, so that some of them can have their own flags.
import path from 'node:path';
import { unique } from '../../base/collections.js';
import { isFile, readText } from '../../system/files.js';
import { flagsExcept, hasFlag, printArguments, valuesOf, withoutFlag } from '../arguments/arguments.js';
import type { Call, Source, Step } from '../family.js';
import { parseLdc, planLdc } from './plan.js';

const ONLY_FOR_THE_WHOLE = /^(--?(o[fd]|op|oq|lib|shared|singleobj|main|cleanup-obj)|-L|-c)$/;
/** Each of these flags writes one file about all modules, which the split steps would overwrite in turn. */
const DESCRIBES_THE_WHOLE = /^(--?(makedeps|deps|X|Xf|Hf|Df|HC)|-Xf)$/;
const MERGE_OBJECTS = [
  '--defaultlib=',
  '--platformlib=',
  '-disable-linker-strip-dead',
  '-Xcc=-r',
  '-Xcc=-nostdlib',
];

export function splitLdc(whole: Step, groups: readonly Source[][], call: Call): Step[] | undefined {
  const parsed = parseLdc(whole.args);
  const keeping = (sources: readonly Source[]) =>
    parsed.filter(
      ({ flag, value }) =>
        flag !== undefined ||
        sources.some((source) => source.path === value) ||
        !whole.sources.some((source) => source.path === value),
    );
  const importsFor = (group: readonly Source[]) =>
    unique(
      whole.sources.filter((source) => !group.includes(source)).flatMap((other) => locating(other, call.cwd)),
    );
  const plan = (args: string[]) => planLdc({ ...call, args });

  const makesObjects = hasFlag(parsed, /^-c$/) && !hasFlag(parsed, /^--?lib$/);
  const isOneObject = makesObjects && hasFlag(parsed, /^--?(of|singleobj)$/);
  // With -i, each step would also compile the modules of the other steps.
  if (hasFlag(parsed, /^-i$/) || (isOneObject && whole.target.os !== 'linux')) return undefined;
  if (makesObjects && !isOneObject)
    return groups.flatMap((group) => plan([...printArguments(keeping(group)), ...importsFor(group)]));
  if (isOneObject && valuesOf(parsed, /^--?flto$/).length > 0) return undefined;

  const flags = flagsExcept(parsed, ONLY_FOR_THE_WHOLE, DESCRIBES_THE_WHOLE);
  const suffix = whole.target.os === 'windows' ? 'obj' : 'o';
  const parts = groups.flatMap((group, index) => {
    const output = `${whole.output}-${index}.pgokit.${suffix}`;
    const files = group.map((source) => source.path);
    return plan([...flags, ...importsFor(group), '-c', '-singleobj', ...files, `-of=${output}`]).map(
      (step): Step => ({ ...step, partOf: whole.output }),
    );
  });
  const objects = parts.map(({ output }) => output);
  // An extra run that makes no code writes the dependency file and similar files for all modules.
  const describing: Step[] = hasFlag(parsed, DESCRIBES_THE_WHOLE)
    ? [{ ...whole, sources: [], link: undefined, args: [...whole.args, '-o-'], purpose: 'check' }]
    : [];
  const rest = printArguments(withoutFlag(keeping([]), DESCRIBES_THE_WHOLE, /^(-c|--?of)$/));
  const named = hasFlag(parsed, /^--?of$/) || !hasFlag(parsed, /^--?od$/);
  const joining: Step = {
    ...whole,
    sources: [],
    inputs: { ...whole.inputs, files: [...objects, ...whole.inputs.files] },
    args: isOneObject
      ? [...whole.targetArgs, ...objects, ...MERGE_OBJECTS, `-of=${whole.output}`]
      : [...objects, ...rest, `-of=${named ? whole.output : path.basename(whole.output)}`],
    ...(isOneObject && { link: 'partial' }),
  };
  return [...parts, ...describing, joining];
}

/** A module on the command line can be imported from any location. These flags let the other steps still find it. */
function locating({ path: file }: Source, cwd: string): string[] {
  const located = path.resolve(cwd, file);
  const code = isFile(located) ? readText(located).replace(/\/\*[^]*?\*\/|\/\+[^]*?\+\/|\/\/.*/g, ' ') : '';
  const stem = path.parse(file).name;
  const name = /(?:^|[\s)])module\s+([\p{L}\w.\s]+);/u.exec(code)?.[1]?.replace(/\s/g, '') ?? stem;
  // LDC 1.30 ignores -mv for a module outside any package.
  return name === stem ? [`-I=${path.dirname(file)}`] : [`-mv=${name}=${file}`];
}
