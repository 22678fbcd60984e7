// The ingredients that change more than speed, as far as they can apply to this project.
import { Failure, note } from '../base/diagnostic.js';
import { findAllocator, systemCompiler } from '../recipe/allocators.js';
import type { Reference } from '../verify/candidate.js';
import type { Context } from '../context/context.js';
import { heapObstacle } from '../recipe/link-ingredients.js';
import { lastingCompiles } from '../intercept/ledger.js';
import { binaryKind } from '../binary/binaries.js';
import { givesHugePagesOnRequest } from '../system/huge-pages.js';
import { isElfImage, linkageOf } from '../binary/linkage.js';
import { runnableLevels } from '../toolchains/cpu.js';
import { familyNamed } from '../toolchains/families.js';
import { ALLOCATORS, type Allowance, type Recipe } from '../toolchains/recipe.js';
import { parseTriple } from '../toolchains/target.js';

export interface Extra {
  key: Allowance;
  change: Recipe;
}

/** Allowed or not, the likeliest to gain first. All but `cpu` change only links. */
export async function extrasFor(context: Context, { baseline, baselineRuns }: Reference): Promise<Extra[]> {
  const { config, env, report } = context;
  const extras: Extra[] = [];
  /** `obstacle` completes "It is not tried, as ...". */
  function offer(key: Allowance, change: Recipe, obstacle: string | false | undefined): void {
    const fix = `Take "${key}" out of \`allow\`.`;
    if (!obstacle) extras.push({ key, change });
    else if (config.tune.allow.includes(key))
      report(note('ingredient-left-out', `\`${key}\` is allowed but not tried, as ${obstacle}.`, fix));
  }

  // Only delivered files count: a gain in the program that measures a library would not be delivered.
  const delivered = await Promise.all(
    baselineRuns.tested.products.delivered
      .filter(({ file }) => isElfImage(file))
      .map(async ({ file, label }) => ({
        label,
        kind: binaryKind(file),
        linkage: await linkageOf(file, env),
      })),
  );
  const programs = delivered.filter(({ kind }) => kind === 'program');
  const compiles = lastingCompiles(baseline).filter(
    ({ toolchain }) => familyNamed(toolchain.family)?.recipes,
  );
  const { arch } = parseTriple(compiles[0]?.target ?? '');

  const obstacles = programs.map(({ label, linkage }) => ({ label, why: heapObstacle(linkage) }));
  const [first] = obstacles;
  const againstHeap =
    !first || compiles.length === 0
      ? 'no Linux program in C, C++, Rust or D is delivered'
      : obstacles.every(({ why }) => why) && `${first.label} cannot have another heap: ${first.why ?? ''}`;
  if (againstHeap) offer('allocator', {}, againstHeap);
  for (const allocator of againstHeap ? [] : ALLOCATORS) {
    try {
      await findAllocator(context, allocator, await systemCompiler(context, arch));
      offer('allocator', { allocator }, undefined);
    } catch (cause) {
      if (!(cause instanceof Failure)) throw cause;
      if (config.tune.allow.includes('allocator') || config.allocators[allocator] !== undefined)
        report({ ...cause.diagnostic, severity: 'note' });
    }
  }
  offer(
    'huge_pages',
    { huge_pages: true },
    againstHeap || (!givesHugePagesOnRequest() && 'on this machine, asking for huge pages changes nothing'),
  );

  const cpu = arch === 'x86_64' ? runnableLevels().at(-1) : undefined;
  offer('cpu', { cpu }, !cpu && 'there is no higher level of x86-64 that this build and this machine share');
  offer(
    'bind_locally',
    { bind_locally: true },
    !delivered.some(({ kind }) => kind === 'shared') && 'no shared library for Linux is delivered',
  );
  offer(
    'static_cxx',
    { static_cxx: true },
    !programs.some(
      ({ linkage: { libraries, imports } }) =>
        libraries.some((name) => /^lib(std)?c\+\+/.test(name)) && !imports.has('dlopen'),
    ) && 'no delivered program loads the C++ library and opens no other',
  );
  return extras;
}
