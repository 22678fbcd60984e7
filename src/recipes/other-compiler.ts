// A compiler that takes another's place has other defaults. This keeps the stricter ones of the first.
import { withFlags, withLeadingFlags, type Job, type Layer } from '../intercept/job.js';
import type { Environment } from '../system/host.js';
import { ask } from '../system/processes.js';
import { BY_RECIPE, compiles, links } from './flags.js';
import { findReal } from './tools.js';

interface Defences {
  compile: string[];
  fortify?: string;
  link: string[];
}

const DEFENCE =
  /^-(fstack-protector(-strong|-all)?|fstack-clash-protection|fcf-protection(=\w+)?|mbranch-protection=.+)$/;

/** What a distribution has built into its GCC, as Ubuntu does. */
async function defencesOfGcc(env: Environment): Promise<Defences> {
  const gcc = findReal('gcc', env);
  if (gcc === undefined) return { compile: [], link: [] };
  const askWith = (...args: string[]) => ask([gcc, ...args, '-O2', '-x', 'c', '/dev/null'], { env });
  const [commands, macros] = await Promise.all([askWith('-###'), askWith('-dM', '-E')]);
  const wordsOf = (program: string) =>
    (commands.stderr.split('\n').find((line) => line.includes(`/${program} `)) ?? '')
      .replaceAll('"', '')
      .split(' ');
  const linkLine = wordsOf('collect2').join(' ');
  return {
    compile: wordsOf('cc1').filter((word) => DEFENCE.test(word)),
    fortify: /^#define _FORTIFY_SOURCE (\d)/m.exec(macros.stdout)?.[1],
    link: ['now', 'relro'].flatMap((name) => (linkLine.includes(` -z ${name} `) ? `-Wl,-z,${name}` : [])),
  };
}

function withDefences(job: Job, { compile, fortify, link }: Defences): Job {
  const fortifies =
    fortify && job.step.optimized && !job.args.some((word) => word.includes('_FORTIFY_SOURCE'));
  // Code with no C library has nothing to call when a check fails.
  const isHosted = !job.args.some((word) => /^-(ffreestanding|nostdlib)$/.test(word));
  const flags = [
    ...(compiles(job) && isHosted
      ? [...compile, ...(fortifies ? [`-D_FORTIFY_SOURCE=${fortify}`] : [])]
      : []),
    ...(links(job) ? link : []),
  ];
  return withLeadingFlags(job, flags, "is this GCC's default", BY_RECIPE);
}

/** GCC fuses a multiplication and an addition across statements, or in ISO C never. Clang does within one. */
function withStrictArithmetic(job: Job): Job {
  const standard = job.args.findLast((word) => /^(--?std=|-ansi$)/.test(word)) ?? '';
  const wouldLoosen = job.toolchain.family.name === 'gcc' || /=(c|iso)|-ansi/.test(standard);
  const isChosen = job.args.some((word) => /^-(ffp-contract|ffast-math|Ofast)/.test(word));
  return compiles(job) && wouldLoosen && !isChosen
    ? withFlags(job, ['-ffp-contract=off'], 'keeps floating point as strict as before', BY_RECIPE)
    : job;
}

/** `env` is the user's own, in which the first compiler is still on PATH. */
export function otherCompilerLayer(compiler: string, env: Environment): Layer {
  let defences: Promise<Defences> | undefined;
  return async (job, next) => {
    const { name } = job.toolchain.family;
    if (job.step.purpose || !compiler.startsWith(name)) return next(job);
    const strict = withStrictArithmetic(job);
    return next(name === 'clang' ? withDefences(strict, await (defences ??= defencesOfGcc(env))) : strict);
  };
}
