// The hardening that a distribution has built into its GCC, as Ubuntu does, for a compiler that takes its place.
import type { Environment } from '../../system/host.js';
import { ask } from '../../system/processes.js';
import { findReal } from '../installed.js';
import { BY_RECIPE, compilesCode, linksImage, withLeadingFlags, type Job } from '../job.js';

export interface Hardening {
  compile: string[];
  fortify?: string;
  link: string[];
}

const HARDENS =
  /^-(fstack-protector(-strong|-all)?|fstack-clash-protection|fcf-protection(=\w+)?|mbranch-protection=.+)$/;

export async function builtInHardening(env: Environment): Promise<Hardening> {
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
    compile: wordsOf('cc1').filter((word) => HARDENS.test(word)),
    fortify: /^#define _FORTIFY_SOURCE (\d)/m.exec(macros.stdout)?.[1],
    link: ['now', 'relro'].flatMap((name) => (linkLine.includes(` -z ${name} `) ? `-Wl,-z,${name}` : [])),
  };
}

export function withHardening(job: Job, { compile, fortify, link }: Hardening): Job {
  const fortifies =
    fortify && job.step.optimized && !job.args.some((word) => word.includes('_FORTIFY_SOURCE'));
  // Code with no C library has nothing to call when a check fails.
  const isHosted = !job.args.some((word) => /^-(ffreestanding|nostdlib)$/.test(word));
  const forCompile = [...compile, ...(fortifies ? [`-D_FORTIFY_SOURCE=${fortify}`] : [])];
  const flags = [...(compilesCode(job) && isHosted ? forCompile : []), ...(linksImage(job) ? link : [])];
  return withLeadingFlags(job, flags, "is this GCC's default", BY_RECIPE);
}
