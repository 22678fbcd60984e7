// The amendments that change where a program gets its memory: the allocator, malloc's settings and huge pages.
import { remember } from '../../base/collections.js';
import { listSome } from '../../base/wording.js';
import type { Linkage } from '../../binary/linkage.js';
import type { Environment } from '../../system/host.js';
import type { Job } from '../../toolchains/family.js';
import { BY_RECIPE, withLinkerWords } from '../../toolchains/job.js';
import { heapFor, runtimeObject, type Heap } from '../allocators.js';
import type { Amend, Amendment, LinkSetting } from './amending.js';
import { callsAny, glibcFor, NO_GLIBC } from './loaded.js';
import { replacesAny } from './replaced.js';

const OWN_ALLOCATOR = 'it brings an allocator of its own';

/** These sanitizers replace malloc, some by weak symbols that another definition would override in silence. */
const sanitizesHeap = ({ args }: Job) =>
  args.some((word) => /sanitizer?=(.*,)?((hw)?address|thread|memory|leak|dataflow|scudo)\b/.test(word));

/** For the links of one build, which share the heap's object. */
export function heapAmender(): Amend {
  const heaps = new Map<string, Promise<Heap>>();
  return async (job, setting, next) => {
    const { context, recipe } = setting;
    const { arch } = job.step.target;
    const { object, functions } = await remember(heaps, arch, () => heapFor(context, recipe, arch));
    const hasOwn =
      sanitizesHeap(job) ||
      (await replacesAny(['malloc'], job, setting, next)) ||
      (await job.toolchain.family.recipes?.hasOwnAllocator?.(job, next));
    if (hasOwn) return OWN_ALLOCATOR;
    return {
      job: withLinkerWords(job, [object, ...glibcFor(job)], recipe.allocator ?? 'huge pages', BY_RECIPE),
      causeOfFailure: heapObstacle,
      obstacleIn({ usesGlibc, interpreter, exports }) {
        if (!usesGlibc) return NO_GLIBC;
        // In a static program there is no other definition, or the link would have failed.
        const lost = [...functions].filter(([name, size]) => interpreter && exports.get(name) !== size);
        if (lost.length === 0) return undefined;
        return `its link hides or replaces ${listSome(lost.map(([name]) => name))}, so its libraries would use another heap`;
      },
    };
  };
}

export async function withMallocSettings(
  job: Job,
  { context, recipe }: LinkSetting,
): Promise<Amendment | string> {
  if (sanitizesHeap(job)) return OWN_ALLOCATOR;
  const settings = recipe.malloc_settings?.toSorted() ?? [];
  const object = await runtimeObject(context, job.step.target.arch, 'malloc-settings.c', settings);
  return {
    // rustc puts these words after its own libraries.
    job: withLinkerWords(job, [object, '-lc'], 'settings of malloc', BY_RECIPE),
    obstacleIn: (linked, file) => mallocSettingsObstacle(linked, file, context.env),
  };
}

export async function withHugeCode(job: Job, { context }: LinkSetting): Promise<Amendment | string> {
  if (job.step.target.arch !== 'x86_64') return 'it is not for x86-64';
  if (sanitizesHeap(job)) return 'its sanitizer has to start first';
  const object = await runtimeObject(context, 'x86_64', 'huge-code.c', []);
  return {
    job: withLinkerWords(job, [object, ...glibcFor(job)], 'huge pages for code', BY_RECIPE),
    obstacleIn: ({ usesGlibc }) => (usesGlibc ? undefined : NO_GLIBC),
  };
}

/** Why a program of the baseline cannot have its malloc replaced, as far as the file shows. */
export const heapObstacle = ({ usesGlibc, exports, libraries }: Linkage): string | undefined =>
  !usesGlibc
    ? NO_GLIBC
    : exports.has('malloc') || libraries.some((name) => /malloc|^lib(hwa|[alt])san/.test(name))
      ? OWN_ALLOCATOR
      : undefined;

function mallocSettingsObstacle(linked: Linkage, file: string, env: Environment): string | undefined {
  if (!linked.usesGlibc) return NO_GLIBC;
  if (!linked.interpreter) return 'it is linked statically, which hides whether it calls mallopt';
  return callsAny(file, env, ['mallopt']) ? 'it calls mallopt itself' : undefined;
}
