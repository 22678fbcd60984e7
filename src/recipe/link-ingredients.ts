// The ingredients whose scope is `link`. Each link runs with the change, and the linked file is then examined. If the
// link failed or the file shows an obstacle, it runs again without the change, so the usual cost is one link.
import path from 'node:path';
import { groupBy, remember } from '../base/collections.js';
import { Failure, note, NOTHING_TO_DO, type Report } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { STATIC_LIBC } from '../formats/runtime/linking.js';
import { binaryKind } from '../binary/binaries.js';
import { isFile } from '../system/files.js';
import type { Environment } from '../system/host.js';
import { isElfImage, linkageOf, type Linkage } from '../binary/linkage.js';
import { errorExcerpt, firstErrorLine, withRustRendered } from '../system/logs.js';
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
import { ingredientsIn, wordsFor, type ListedIngredient, type Recipe } from '../ingredients/recipe.js';
import { FAST_CALLS } from '../ingredients/library-time.js';
import type { LinkIngredient } from '../ingredients/table.js';
import type { Ledger } from '../intercept/ledger.js';
import type { Tree } from '../workspace/tree.js';
import { heapFor, runtimeObject, systemCompiler, type Heap } from './allocators.js';
import type { Context } from '../context/context.js';
import { librariesOf } from '../binary/loader.js';
import { OF_GLIBC } from './needs.js';
import { refusingOwnDefinitions } from './own-definitions.js';

/** Each completes "Linked without it, because ...". */
const OWN_ALLOCATOR = 'it brings an allocator of its own';
const NO_GLIBC = 'its C library is not glibc';

/** These sanitizers replace malloc, some by weak symbols that another definition would override in silence. */
const SANITIZES = /sanitizer?=(.*,)?((hw)?address|thread|memory|leak|dataflow|scudo)\b/;

const NO_NUMBER_BUILTINS = /^-(ffreestanding|fno-builtin(-(fmod|strtod|v?(f|sn?)?printf))?)$/;

type Examination = (linked: Linkage, file: string) => string | undefined;

interface Amendment {
  job: Job;
  /** Why the file that this job linked is not acceptable. */
  obstacleIn?: Examination;
  /** Why this job failed, if the file from the unchanged link shows a reason. */
  causeOfFailure?: Examination;
}

/** Returns the changed link, or the reason why there can be none, or nothing for a link that it does not concern. */
type Amend = (job: Job, next: RunJob) => Promise<Amendment | string> | Amendment | string | undefined;

const linkIngredientsIn = (recipe: Recipe) =>
  ingredientsIn(recipe).filter(({ scope }) => scope === 'link') as (ListedIngredient & {
    key: LinkIngredient;
  })[];

/** An added object needs its libraries named again, because rustc puts these words after its own. */
const glibcFor = ({ step }: Job) =>
  step.staticLibc
    ? ['-Bstatic', '-lm', ...STATIC_LIBC]
    : ['--push-state', '--as-needed', '-lm', '-ldl', '-lpthread', '-lc', '--pop-state'];

/** They go inside all other layers, where a file is still as the linker wrote it. */
export function linkLayers(context: Context, recipe: Recipe, tree: Tree): Layer[] {
  const { env } = context;
  const heaps = new Map<string, Promise<Heap>>();

  function amending(amend: Amend, asked: ReturnType<typeof linkIngredientsIn>): Layer {
    return async (job, next) => {
      const { step } = job;
      const isEligible =
        linksImage(job) && asked.some(({ links }) => links?.kind === step.link) && step.target.os === 'linux';
      const amendment =
        isEligible && !step.purpose && !step.freestanding ? await amend(job, next) : undefined;
      if (amendment === undefined) return next(job);
      const withObstacle = (outcome: Outcome, obstacle: string | null) => {
        const own = Object.fromEntries(asked.map(({ key }) => [key, obstacle]));
        return withFacts(outcome, { obstacles: { ...outcome.facts.obstacles, ...own } });
      };
      if (typeof amendment === 'string') return withObstacle(await next(job), amendment);
      const file = tree.locate(job.cwd, step.output);
      const examined = (outcome: Outcome, examine: Examination | undefined) =>
        examine && outcome.status === 0 && isElfImage(file) ? examine(linkageOf(file), file) : undefined;

      const amended = await next({ ...amendment.job, captureStderr: true });
      const obstacle = examined(amended, amendment.obstacleIn);
      if (amended.status === 0 && obstacle === undefined) return withObstacle(amended, null);
      const plain = await next(job);
      const cause = obstacle ?? examined(plain, amendment.causeOfFailure);
      return withObstacle(plain, cause ?? `the link fails with it: ${linkerError(amended.stderr)}`);
    };
  }

  async function withHeap(job: Job, next: RunJob): Promise<Amendment | string> {
    const { arch } = job.step.target;
    const { object, functions } = await remember(heaps, arch, () => heapFor(context, recipe, arch));
    const hasOwn =
      job.args.some((word) => SANITIZES.test(word)) ||
      (await linksSharedAllocator(context, job, tree)) ||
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
  }

  async function withMallocSettings(job: Job): Promise<Amendment | string> {
    if (job.args.some((word) => SANITIZES.test(word))) return OWN_ALLOCATOR;
    const settings = recipe.malloc_settings?.toSorted() ?? [];
    const object = await runtimeObject(context, job.step.target.arch, 'malloc-settings.c', settings);
    return {
      // rustc puts these words after its own libraries.
      job: withLinkerWords(job, [object, '-lc'], 'settings of malloc', BY_RECIPE),
      obstacleIn: (linked, file) => mallocSettingsObstacle(linked, file, env),
    };
  }

  async function withFastCalls(job: Job): Promise<Amendment | string> {
    if (job.step.target.arch !== 'x86_64') return 'it is not for x86-64';
    if (job.args.some((word) => /sanitizer?=/.test(word))) return 'a sanitizer has to see its calls';
    const parts = recipe.fast_calls?.toSorted() ?? [];
    const wrapped = parts.flatMap((part) => (part === 'fflush' ? [] : FAST_CALLS[part]));
    const words = [
      await runtimeObject(context, 'x86_64', 'fast-calls.c', parts),
      ...wrapped.map((name) => `--wrap=${name}`),
      ...['--undefined=pgokit_wrapped_functions', '--push-state', '--as-needed', '-lm', '-lc', '--pop-state'],
    ];
    return {
      job: withLinkerWords(job, words, 'fast calls', BY_RECIPE),
      obstacleIn(linked, file) {
        if (!linked.usesGlibc) return NO_GLIBC;
        // All of glibc's symbols have a version.
        const own = wrapped.find((name) => linked.imports.get(name) !== true);
        if (own !== undefined) return `it does not get ${own} from glibc's shared library`;
        if (
          parts.includes('fflush') &&
          withLibraries(file, env)
            .slice(1)
            .some(({ exports }) => exports.has('fflush'))
        )
          return 'one of its libraries defines fflush';
        const changesFormats =
          parts.includes('printf') &&
          callsAny(file, env, ['register_printf_specifier', 'register_printf_function']);
        return changesFormats ? 'it changes the conversions of printf' : undefined;
      },
    };
  }

  async function withCachedCasts(job: Job): Promise<Amendment> {
    const object = await runtimeObject(context, job.step.target.arch, 'cached-casts.c', []);
    return {
      job: withLinkerWords(job, [object, '--wrap=__dynamic_cast'], 'cached casts', BY_RECIPE),
      causeOfFailure: ({ imports }) => (imports.has('__dynamic_cast') ? undefined : 'it has no dynamic_cast'),
    };
  }

  async function withHugeCode(job: Job): Promise<Amendment | string> {
    if (job.step.target.arch !== 'x86_64') return 'it is not for x86-64';
    if (job.args.some((word) => SANITIZES.test(word))) return 'its sanitizer has to start first';
    const object = await runtimeObject(context, 'x86_64', 'huge-code.c', []);
    return {
      job: withLinkerWords(job, [object, ...glibcFor(job)], 'huge pages for code', BY_RECIPE),
      obstacleIn: ({ usesGlibc }) => (usesGlibc ? undefined : NO_GLIBC),
    };
  }

  function withStaticCxx(job: Job): Amendment | undefined {
    const changed = job.toolchain.family.recipes?.withStaticCxx?.(job);
    return changed && { job: changed, obstacleIn: (linked, file) => staticCxxObstacle(linked, file, env) };
  }

  function boundLocally(job: Job): Amendment | string {
    const isInlined = recipe.bind_locally === 'inline';
    const has = (flag: RegExp) => job.args.some((word) => flag.test(word));
    // The objects are compiled by now, so the link can no longer keep a function replaceable.
    if (isInlined && has(/-(Bno-symbolic|dynamic-list)/))
      throw new Failure(
        'bad-recipe',
        `The link of ${path.basename(job.step.output)} keeps some functions replaceable, but the recipe lets the compiler inline them.`,
        'Set `bind_locally = true` in the recipe.',
      );
    if (!has(/-(Bsymbolic|Bno-symbolic|dynamic-list)/))
      return { job: withLinkerWords(job, ['-Bsymbolic-functions'], 'binds its own calls', BY_RECIPE) };
    return isInlined ? { job } : 'its link command already chooses how symbols are bound';
  }

  // Ingredients that share a function change a link together.
  const amenders: Record<LinkIngredient, Amend> = {
    malloc_settings: withMallocSettings,
    fast_calls: withFastCalls,
    cached_casts: withCachedCasts,
    allocator: withHeap,
    huge_pages: withHeap,
    huge_code: withHugeCode,
    bind_locally: boundLocally,
    static_cxx: withStaticCxx,
  };
  const groups = groupBy(linkIngredientsIn(recipe), ({ key }) => amenders[key]);
  return [
    ...[...groups].map(([amend, asked]) => amending(amend, asked)),
    ...(recipe.fast_paths?.length ? [refusingOwnDefinitions(recipe.fast_paths, tree)] : []),
  ];
}

function linkerError(stderr: string): string {
  const lines = withRustRendered(stderr).split('\n');
  return firstErrorLine(
    errorExcerpt(lines.find((line) => /(multiple|duplicate|undefined) \w+/.test(line)) ?? stderr),
  ).trim();
}

/** Why a program of the baseline cannot have its malloc replaced, as far as the file shows. */
export const heapObstacle = ({ usesGlibc, exports, libraries }: Linkage): string | undefined =>
  !usesGlibc
    ? NO_GLIBC
    : exports.has('malloc') || libraries.some((name) => /malloc|^lib(hwa|[alt])san/.test(name))
      ? OWN_ALLOCATOR
      : undefined;

/** A second malloc in an object or archive makes the link fail, but one in a shared library would be overridden silently. */
async function linksSharedAllocator(context: Context, { step, cwd }: Job, tree: Tree): Promise<boolean> {
  const { files, libraries, folders } = step.inputs;
  const compiler = await systemCompiler(context, step.target.arch);
  const named = files.map((file) => tree.locate(cwd, file));
  for (const library of libraries) {
    const name = library.startsWith(':') ? library.slice(1) : `lib${library}.so`;
    const own = folders.map((folder) => tree.locate(cwd, path.join(folder, name))).find(isFile);
    named.push(own ?? (await compiler.ask([`-print-file-name=${name}`])).stdout.trim());
  }
  // glibc's own malloc is a versioned symbol, so this name does not match it.
  for (const file of named.filter((each) => binaryKind(each) === 'shared' && isElfImage(each)))
    if (linkageOf(file).exports.has('malloc')) return true;
  return false;
}

function mallocSettingsObstacle(linked: Linkage, file: string, env: Environment): string | undefined {
  if (!linked.usesGlibc) return NO_GLIBC;
  if (!linked.interpreter) return 'it is linked statically, which hides whether it calls mallopt';
  return callsAny(file, env, ['mallopt']) ? 'it calls mallopt itself' : undefined;
}

/** A program, and then each library that it loads and that can be found. */
function withLibraries(program: string, env: Environment): Linkage[] {
  const libraries = librariesOf(program, { cwd: path.dirname(program), libraryPath: env.LD_LIBRARY_PATH });
  return [program, ...libraries.values()].flatMap((file) => (file === undefined ? [] : linkageOf(file)));
}

const callsAny = (program: string, env: Environment, names: readonly string[]): boolean =>
  withLibraries(program, env).some(({ imports }) => names.some((name) => imports.has(name)));

/** Two copies of the C++ library in one process would each have their own streams and locales. */
function staticCxxObstacle({ imports }: Linkage, file: string, env: Environment): string | undefined {
  if (imports.has('dlopen')) return 'it calls dlopen, which may load a second copy of the C++ library';
  const libraries = [...librariesOf(file, { cwd: path.dirname(file), libraryPath: env.LD_LIBRARY_PATH })];
  // A library that is not found may need it too. Those of the C runtime do not, and a cross build's are never found.
  const isUnknown = (name: string) => !OF_GLIBC.test(name) && !name.startsWith('libgcc_s.');
  return libraries.some(([name, found]) => /lib(std)?c\+\+/.test(name) || (!found && isUnknown(name)))
    ? 'the shared C++ library would still be loaded, or one of its libraries may load it'
    : undefined;
}

/** Fails if no file took one of these ingredients, and names the files that do without. */
export function accountForLinks(report: Report, recipe: Recipe, { ledger }: { ledger: Ledger }): void {
  const links = ledger.links();
  // Only a compile shows this, and the link has changed the calls of every object.
  const literal =
    recipe.fast_calls?.length &&
    ledger.compiles().find(({ ran }) => ran.some((word) => NO_NUMBER_BUILTINS.test(word)));
  if (literal) {
    const message = `${literal.sources[0].path} is compiled with -fno-builtin, which asks for real calls of the C library.`;
    throw new Failure('bad-recipe', message, 'Take `fast_calls` out of the recipe.');
  }
  for (const ingredient of linkIngredientsIn(recipe)) {
    const { key } = ingredient;
    const title = wordsFor(recipe, ingredient).join();
    const reasons = [...groupBy(links, ({ obstacles }) => obstacles?.[key])].flatMap(([obstacle, group]) =>
      obstacle ? `${listSome(group.map(({ output }) => output))}, because ${obstacle}` : [],
    );
    if (links.some(({ obstacles }) => obstacles?.[key] === null)) {
      for (const reason of reasons)
        report(note('ingredient-left-out', `Linked without ${title}: ${reason}.`, NOTHING_TO_DO));
      continue;
    }
    const why =
      reasons.length > 0
        ? `It was left out of ${reasons.join('; and of ')}.`
        : `The build links no ${ingredient.links?.noun ?? 'file'} for Linux.`;
    throw new Failure(
      'bad-recipe',
      `No file could be linked with ${title}. ${why}`,
      `Take \`${key}\` out of the recipe.`,
    );
  }
}
