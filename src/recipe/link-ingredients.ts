// The ingredients that change only links. Each is proved on the linked file, and a file that cannot have one is linked without.
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { Failure, note, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { STATIC_LIBC } from '../formats/runtime/linking.js';
import { binaryKind } from '../binary/binaries.js';
import { isFile } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { isElfImage, linkageOf, type Linkage } from '../binary/linkage.js';
import { tellingLines } from '../system/logs.js';
import { ask } from '../system/processes.js';
import type { Job } from '../toolchains/family.js';
import {
  BY_RECIPE,
  linksImage,
  withFacts,
  withLinkerWords,
  type Layer,
  type Outcome,
  type RunJob,
} from '../toolchains/job.js';
import { recipeWords, type Recipe } from '../ingredients/recipe.js';
import { LINK_INGREDIENTS, type LinkIngredient } from '../toolchains/remedies.js';
import type { Tree } from '../workspace/tree.js';
import { heapFor, systemCompiler, type Heap } from './allocators.js';
import type { Build } from '../build/builder.js';
import type { Context } from '../context/context.js';

/** Each completes "NAME does without it, as ...". */
const OWN_ALLOCATOR = 'it brings an allocator of its own';
const NO_GLIBC = 'its C library is not glibc';

/** These sanitizers replace malloc, some by weak symbols that another definition would override in silence. */
const SANITIZES = /sanitizer?=(.*,)?((hw)?address|thread|memory|leak|dataflow|scudo)\b/;

type Examination = (linked: Linkage, file: string) => Promise<string | undefined> | string | undefined;

interface Amendment {
  job: Job;
  /** Why the file that it linked cannot stay. */
  obstacleIn?: Examination;
  /** Why it failed, if the file that was then linked without it shows that. */
  causeOfFailure?: Examination;
}

/** They go inside all other layers, where a file is still as the linker wrote it. */
export function linkLayers(context: Context, recipe: Recipe, tree: Tree): Layer[] {
  const { env } = context;
  const heaps = new Map<string, Promise<Heap>>();

  /** `amend` gives the changed link, or why there can be none, or nothing for a link that it does not concern. */
  function amending(
    keys: LinkIngredient[],
    kind: 'program' | 'shared',
    amend: (job: Job, next: RunJob) => Promise<Amendment | string> | Amendment | string | undefined,
  ): Layer[] {
    const asked = keys.filter((key) => recipe[key]);
    const layer: Layer = async (job, next) => {
      const { step } = job;
      const isEligible = linksImage(job) && step.link === kind && step.target.os === 'linux';
      const amendment =
        isEligible && !step.purpose && !step.freestanding ? await amend(job, next) : undefined;
      if (amendment === undefined) return next(job);
      const withObstacle = (outcome: Outcome, obstacle: string | null) => {
        const own = Object.fromEntries(asked.map((key) => [key, obstacle]));
        return withFacts(outcome, { obstacles: { ...outcome.facts.obstacles, ...own } });
      };
      if (typeof amendment === 'string') return withObstacle(await next(job), amendment);
      const file = tree.locate(job.cwd, step.output);
      const examined = async (outcome: Outcome, examine: Examination | undefined) =>
        examine && outcome.status === 0 && isElfImage(file)
          ? examine(await linkageOf(file, env), file)
          : undefined;

      const amended = await next({ ...amendment.job, captureStderr: true });
      const obstacle = await examined(amended, amendment.obstacleIn);
      if (amended.status === 0 && obstacle === undefined) return withObstacle(amended, null);
      const plain = await next(job);
      const cause = obstacle ?? (await examined(plain, amendment.causeOfFailure));
      return withObstacle(plain, cause ?? `the link fails with it: ${linkerError(amended.stderr)}`);
    };
    return asked.length > 0 ? [layer] : [];
  }

  async function withHeap(job: Job, next: RunJob): Promise<Amendment | string> {
    const { arch } = job.step.target;
    const { object, functions } = await remember(heaps, arch, () => heapFor(context, recipe, arch));
    const hasOwn =
      job.args.some((word) => SANITIZES.test(word)) ||
      (await linksSharedAllocator(context, job, tree)) ||
      (await job.toolchain.family.recipes?.hasOwnAllocator?.(job, next));
    if (hasOwn) return OWN_ALLOCATOR;
    // rustc puts these words after its own libraries.
    const libraries = job.step.staticLibc
      ? ['-Bstatic', '-lm', ...STATIC_LIBC]
      : ['--push-state', '--as-needed', '-lm', '-ldl', '-lpthread', '-lc', '--pop-state'];
    return {
      job: withLinkerWords(job, [object, ...libraries], recipe.allocator ?? 'huge pages', BY_RECIPE),
      causeOfFailure: heapObstacle,
      obstacleIn({ usesGlibc, interpreter, exports }) {
        if (!usesGlibc) return NO_GLIBC;
        // In a static program there is no other definition, or the link would have failed.
        const lost = [...functions].filter(([name, size]) => interpreter && exports.get(name) !== size);
        if (lost.length === 0) return undefined;
        return `its link hides or replaces ${listSome(lost.map(([name]) => name))}, so its libraries would use another heap`;
      },
    };
  }

  function withStaticCxx(job: Job): Amendment | undefined {
    const changed = job.toolchain.family.recipes?.withStaticCxx?.(job);
    return changed && { job: changed, obstacleIn: (linked, file) => staticCxxObstacle(linked, file, env) };
  }

  const boundLocally = (job: Job): Amendment | string =>
    job.args.some((word) => /-(Bsymbolic|Bno-symbolic|dynamic-list)/.test(word))
      ? 'its link already says how it binds'
      : { job: withLinkerWords(job, ['-Bsymbolic-functions'], 'binds its own calls', BY_RECIPE) };

  return [
    ...amending(['allocator', 'huge_pages'], 'program', withHeap),
    ...amending(['static_cxx'], 'program', withStaticCxx),
    ...amending(['bind_locally'], 'shared', boundLocally),
  ];
}

/** rustc may wrap the linker's lines in JSON. */
function linkerError(stderr: string): string {
  const lines = stderr.split(/\n|\\n/);
  return (lines.find((line) => /(multiple|duplicate|undefined) \w+/.test(line)) ?? tellingLines(stderr))
    .trim()
    .slice(0, 300);
}

/** Why a program of the baseline cannot have another heap, as far as the file shows. */
export const heapObstacle = ({ usesGlibc, exports, libraries }: Linkage): string | undefined =>
  !usesGlibc
    ? NO_GLIBC
    : exports.has('malloc') || libraries.some((name) => /malloc|^lib(hwa|[alt])san/.test(name))
      ? OWN_ALLOCATOR
      : undefined;

/** A definition in an object or archive makes the link fail, but one in a shared library would just be passed over. */
async function linksSharedAllocator(context: Context, { step, cwd }: Job, tree: Tree): Promise<boolean> {
  const { files, libraries, folders } = step.inputs;
  const compiler = await systemCompiler(context, step.target.arch);
  const named = files.map((file) => tree.locate(cwd, file));
  for (const library of libraries) {
    const name = library.startsWith(':') ? library.slice(1) : `lib${library}.so`;
    const own = folders.map((folder) => tree.locate(cwd, path.join(folder, name))).find(isFile);
    named.push(own ?? (await compiler.ask([`-print-file-name=${name}`])).stdout.trim());
  }
  // glibc's own has a version, and so another name.
  for (const file of named.filter((each) => each.includes('.so') && binaryKind(each) === 'shared'))
    if ((await linkageOf(file, context.env)).exports.has('malloc')) return true;
  return false;
}

/** Two copies of the C++ library in one process would each have their own streams and locales. */
async function staticCxxObstacle(
  { imports, libraries }: Linkage,
  file: string,
  env: Environment,
): Promise<string | undefined> {
  if (imports.has('dlopen')) return 'a library that it opens may bring a second C++ library';
  const { stdout } = await ask(['ldd', file], { env: { ...env, LC_ALL: 'C' } });
  return libraries.length > 0 && /lib(std)?c\+\+|not found/.test(stdout)
    ? 'the shared C++ library would still be loaded, or one of its libraries may load it'
    : undefined;
}

/** Fails if no file took one of these ingredients, and names the files that do without. */
export function accountForLinks(report: Report, recipe: Recipe, { ledger }: Build): void {
  const links = ledger.links();
  for (const key of LINK_INGREDIENTS.filter((each) => recipe[each])) {
    const [title = key] = recipeWords({ [key]: recipe[key] });
    const reasons = [...groupBy(links, ({ obstacles }) => obstacles?.[key])].flatMap(([obstacle, group]) =>
      obstacle ? `${listSome(group.map(({ output }) => output))}, as ${obstacle}` : [],
    );
    if (links.some(({ obstacles }) => obstacles?.[key] === null)) {
      for (const reason of reasons)
        report(note('ingredient-left-out', `Linked without ${title}: ${reason}.`, 'Nothing to do.'));
      continue;
    }
    const why =
      reasons.length > 0 ? `Not ${reasons.join('; not ')}.` : `The build links no ${TAKERS[key]} for Linux.`;
    throw new Failure(
      'bad-recipe',
      `Nothing can have ${title}. ${why}`,
      `Take \`${key}\` out of the recipe.`,
    );
  }
}

const TAKERS: Record<LinkIngredient, string> = {
  allocator: 'program',
  huge_pages: 'program',
  static_cxx: 'C++ program',
  bind_locally: 'shared library',
};
