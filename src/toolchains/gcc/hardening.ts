// Reads the hardening defaults that a distribution such as Ubuntu builds into its GCC, so that a replacement compiler
// gets them too.
import { remember } from '../../base/collections.js';
import type { Toolchain, Job } from '../family.js';
import { BY_RECIPE, compilesCode, linksImage, withLeadingFlags } from '../job.js';

interface Hardening {
  compile: string[];
  fortify?: string;
  link: string[];
}

const HARDENS =
  /^-(fstack-protector(-strong|-all)?|fstack-clash-protection|fcf-protection(=\w+)?|mbranch-protection=.+)$/;

/** As linker arguments. Without `--as-needed`, a program would depend on libraries that it does not call. */
const LINK_DEFAULTS = ['-z now', '-z relro', '--as-needed', '--build-id'];

async function builtInHardening(gcc: Toolchain): Promise<Hardening> {
  const askWith = (...args: string[]) => gcc.ask([...args, '-O2', '-x', 'c', '/dev/null']);
  const [commands, macros] = await Promise.all([askWith('-###'), askWith('-dM', '-E')]);
  const wordsOf = (program: string) =>
    (commands.stderr.split('\n').find((line) => line.includes(`/${program} `)) ?? '')
      .replaceAll('"', '')
      .split(' ');
  const linkLine = wordsOf('collect2')
    .join(' ')
    .replace(/--push-state.*?--pop-state|--as-needed \S+ --no-as-needed/g, '');
  return {
    compile: wordsOf('cc1').filter((word) => HARDENS.test(word)),
    fortify: /^#define _FORTIFY_SOURCE (\d)/m.exec(macros.stdout)?.[1],
    link: LINK_DEFAULTS.flatMap((words) =>
      linkLine.includes(` ${words} `) ? `-Wl,${words.replace(' ', ',')}` : [],
    ),
  };
}

const byToolchain = new Map<string, Promise<Hardening>>();

/** Gives a job the defaults of the compiler that the build asked for, if that is GCC. */
export async function withDefaultsOf(replaced: Toolchain, job: Job): Promise<Job> {
  if (replaced.family.name !== 'gcc') return job;
  const { compile, fortify, link } = await remember(byToolchain, replaced.id, () =>
    builtInHardening(replaced),
  );
  const fortifies =
    fortify && job.step.optimized && !job.args.some((word) => word.includes('_FORTIFY_SOURCE'));
  // Freestanding code has no libc function to call when a check fails.
  const isHosted = !job.args.some((word) => /^-(ffreestanding|nostdlib)$/.test(word));
  const forCompile = [...compile, ...(fortifies ? [`-D_FORTIFY_SOURCE=${fortify}`] : [])];
  const flags = [...(compilesCode(job) && isHosted ? forCompile : []), ...(linksImage(job) ? link : [])];
  return withLeadingFlags(job, flags, "is this GCC's default", BY_RECIPE);
}
