// Makes the object file that replaces malloc in a program: another allocator, or a wrapper that asks for huge pages for
// glibc's own. It exports only the malloc family, so it cannot clash with the program's symbols.
import path from 'node:path';
import { Failure, type Excerpt } from '../base/diagnostic.js';
import { binaryKind } from '../binary/binaries.js';
import { isFile, statOf, walk } from '../system/files.js';
import { compileOnce } from '../store/helpers.js';
import { userStore } from '../store/store.js';
import { linkageOf } from '../binary/linkage.js';
import { runAndCapture } from '../system/processes.js';
import { runtimeFile } from '../system/runtime-files.js';
import type { Toolchain } from '../toolchains/family.js';
import type { Allocator } from '../ingredients/ingredient.js';
import type { Recipe } from '../ingredients/recipe.js';
import { parseTriple } from '../toolchains/target.js';
import type { Context } from '../context/context.js';

/**
 * What glibc's manual asks of a replacement. An allocator's `operator new` is left out: the C++ library's own calls
 * malloc, and unlike mimalloc's it throws where memory runs out.
 */
const MALLOC_FAMILY = [
  ...['malloc', 'free', 'calloc', 'realloc'],
  ...['aligned_alloc', 'malloc_usable_size', 'memalign', 'posix_memalign', 'pvalloc', 'valloc'],
];

const PACKAGES: Record<Allocator, { files: string[]; advice: string }> = {
  mimalloc: {
    files: ['mimalloc.o', 'libmimalloc.a'],
    advice:
      "Name its source folder as `mimalloc` under [allocators]. Debian 12's package has only a shared library.",
  },
  jemalloc: {
    files: ['libjemalloc_pic.a', 'libjemalloc.a'],
    advice: 'Install libjemalloc-dev, or build it and name that folder as `jemalloc` under [allocators].',
  },
};

/** All of mimalloc, as its own build compiles it for a static override. */
const WHOLE_SOURCE = 'src/static.c';
const SOURCE_FLAGS = [
  ...['-O2', '-std=gnu11', '-fPIE', '-ftls-model=initial-exec', '-fno-builtin-malloc'],
  ...['-DNDEBUG', '-DMI_MALLOC_OVERRIDE', '-DMI_STATIC_LIB', '-DMI_SKIP_COLLECT_ON_EXIT=1'],
];

/** The linker marks a program as having branch protection only if every object has it. */
const BRANCH_PROTECTION: Record<string, string[]> = {
  x86_64: ['-fcf-protection'],
  aarch64: ['-mbranch-protection=standard'],
};

export interface Heap {
  object: string;
  /** The size of each function that it defines. The sizes in a linked program show whether it got these definitions. */
  functions: Map<string, number>;
}

/** The system's compiler for this processor, whichever one the recipe gives the project. */
export async function systemCompiler({ toolchains, root }: Context, arch: string): Promise<Toolchain> {
  // eslint-disable-next-line no-restricted-syntax -- These are the names of programs, and any of them will do.
  for (const name of ['cc', 'gcc', 'clang', `${arch}-linux-gnu-gcc`]) {
    const found = await toolchains.find(name, root);
    if (found?.family.compileC && parseTriple(found.triple).arch === arch) return found;
  }
  const message = `The recipe needs a C compiler for ${arch}, and there is none on PATH.`;
  throw new Failure('tool-missing', message, 'Install one, or change the recipe.');
}

/** A static archive, an object or a folder of sources. */
export async function findAllocator(
  { config, root }: Context,
  name: Allocator,
  compiler: Toolchain,
): Promise<string> {
  const { files, advice } = PACKAGES[name];
  const given = config.allocators[name];
  if (given === undefined) {
    for (const file of files) {
      const found = (await compiler.ask([`-print-file-name=${file}`])).stdout.trim();
      if (path.isAbsolute(found)) return found;
    }
    throw new Failure('tool-missing', `No static ${name} is installed.`, advice);
  }
  const named = path.resolve(root, given);
  if (/^(archive|object)$/.test(binaryKind(named) ?? '')) return named;
  if (name === 'mimalloc' && isFile(path.join(named, WHOLE_SOURCE))) return named;
  const held = statOf(named)?.isDirectory() ? [...walk(named)] : [];
  const built = files.flatMap((file) => held.filter((each) => path.basename(each) === file))[0];
  if (built !== undefined) return built;
  const problem = statOf(named)
    ? `is no static archive or object, and holds no ${files.join(' or ')}`
    : 'does not exist';
  const fix = 'Unpack a packed source. jemalloc has to be built first, with `./configure && make`.';
  throw new Failure('tool-missing', `${named}, which [allocators] names for ${name}, ${problem}.`, fix);
}

/** `subject` names what is built, in an error. */
async function objectBuilder(context: Context, arch: string, subject: string) {
  const compiler = await systemCompiler(context, arch);
  const run = (argv: string[]) => runAndCapture(argv, { env: compiler.env, signal: context.signal });
  const message = `${subject} cannot be built.`;
  const failure = (detail: Excerpt) =>
    new Failure('bad-recipe', message, 'Change the recipe, or [allocators].', detail);
  const compile = (source: string, flags: readonly string[], sources: readonly string[] = [source]) =>
    compileOnce(userStore(), {
      ...{ file: `${path.parse(source).name}.o`, sources, settings: [compiler.id, flags], failure },
      compile: (output) =>
        run([compiler.path, '-c', '-w', ...flags, ...(BRANCH_PROTECTION[arch] ?? []), source, '-o', output]),
    });
  return { compiler, run, failure, compile };
}

/** Compiles one file of runtime/ for linking into programs. `macros` select its parts. It may include malloc-settings.h. */
export async function runtimeObject(
  context: Context,
  arch: string,
  file: string,
  macros: readonly string[],
): Promise<string> {
  const { compile } = await objectBuilder(context, arch, `pgokit's ${file}`);
  const flags = ['-O2', '-fPIC', '-fno-plt', '-fno-builtin', '-fstack-protector-strong'];
  return compile(
    runtimeFile(file),
    [...flags, ...macros.map((name) => `-D${name.toUpperCase()}`)],
    [file, 'malloc-settings.h'].map(runtimeFile),
  );
}

export async function heapFor(
  context: Context,
  { allocator, huge_pages }: Recipe,
  arch: string,
): Promise<Heap> {
  const described = (object: string): Heap => ({ object, functions: linkageOf(object).exports });
  if (!allocator) return described(await runtimeObject(context, arch, 'huge-heap.c', []));

  const { compiler, run, failure, compile } = await objectBuilder(context, arch, allocator);
  const found = await findAllocator(context, allocator, compiler);
  const [sources, headers] = [path.join(found, 'src'), path.join(found, 'include')];
  const library = isFile(found)
    ? found
    : await compile(
        path.join(found, WHOLE_SOURCE),
        [...SOURCE_FLAGS, `-I${headers}`],
        [...walk(sources), ...walk(headers)],
      );
  const glue = await compile(runtimeFile('allocator.c'), [
    '-O2',
    '-fPIE',
    `-D${allocator.toUpperCase()}`,
    ...(huge_pages ? ['-DHUGE_PAGES'] : []),
  ]);
  async function combine(output: string) {
    const wanted = MALLOC_FAMILY.map((name) => `-Wl,-u,${name}`);
    const wrapped = huge_pages ? ['-Wl,--wrap=mmap,--wrap=mmap64'] : [];
    const partial = [compiler.path, '-r', '-nostdlib', '-fno-lto', '-Wl,--force-group-allocation'];
    const linked = await run([...partial, ...wanted, ...wrapped, library, glue, '-lgcc', '-o', output]);
    if (linked.status !== 0) return linked;
    // All other symbols become local, so that none clashes with one of the program's.
    const objcopy = (await compiler.ask(['-print-prog-name=objcopy'])).stdout.trim();
    const exported = MALLOC_FAMILY.map((name) => `-G${name}`);
    return run([objcopy, '--strip-debug', '-R', '.gnu.lto_*', ...exported, output]);
  }
  const helper = {
    file: 'heap.o',
    sources: [glue, library],
    settings: compiler.id,
    compile: combine,
    failure,
  };
  const heap = described(await compileOnce(userStore(), helper));
  const lacking = MALLOC_FAMILY.filter((name) => !heap.functions.has(name));
  if (lacking.length === 0) return heap;
  throw new Failure(
    'bad-recipe',
    `${found} cannot replace malloc, because it does not define ${lacking.join(', ')}.`,
    'Under [allocators], name a build of it that has no prefix on those names.',
  );
}
