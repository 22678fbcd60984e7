// pgokit ships no binaries. It compiles its C helpers on first use, and keeps them in a store.
import fs from 'node:fs';
import path from 'node:path';
import { Failure, type Excerpt } from '../base/diagnostic.js';
import { archiveOf } from '../binary/coff.js';
import { fileSha256, findProgram, isProgram, remove, searchFolders } from '../system/files.js';
import { temporaryFolder, type Environment } from '../system/host.js';
import { errorExcerpt } from '../system/logs.js';
import { runAndCapture, type Answer } from '../system/processes.js';
import { userStore, type CacheKey, type Store } from './store.js';

export interface Helper {
  /** The name of the compiled file. */
  file: string;
  /** Every file that it is made from, headers included. */
  sources: readonly string[];
  /** All else that the result depends on, such as the compiler and its flags. */
  settings: unknown;
}

export interface HelperBuild extends Helper {
  compile(output: string): Promise<Pick<Answer, 'status' | 'stderr'>>;
  /** `detail` is an excerpt of the compiler's stderr. */
  failure(detail: Excerpt): Failure;
  /** Wraps the object in a static archive, whose index has this one symbol. */
  archiveSymbol?: string;
}

const keyOf = ({ file, sources, settings }: Helper): CacheKey => ({
  name: file,
  inputs: { 'its sources': sources.map(fileSha256), 'its settings': settings },
});

/** The helper's path, if it has been compiled. */
export function compiledHelper(store: Store, helper: Helper): string | undefined {
  const found = store.get(keyOf(helper));
  return 'miss' in found ? undefined : found.files[helper.file];
}

/** Returns the same path for the same helper in every run, because objects and build folders record that path. */
export async function compileOnce(store: Store, helper: HelperBuild): Promise<string> {
  const known = compiledHelper(store, helper);
  if (known !== undefined) return known;
  const { file, archiveSymbol } = helper;
  const output = path.join(temporaryFolder('helper'), archiveSymbol ? 'helper.o' : file);
  try {
    const { status, stderr } = await helper.compile(output);
    if (status !== 0) throw helper.failure(errorExcerpt(stderr));
    const content = archiveSymbol ? [archiveOf(fs.readFileSync(output), archiveSymbol)] : output;
    return store.put(keyOf(helper), { [file]: content }, null).files[file] as string;
  } finally {
    remove(path.dirname(output));
  }
}

/** A static executable starts sooner, and a workload's LD_PRELOAD does not affect it. */
const STATIC_IF_POSSIBLE = [['-static'], []];

/**
 * An executable or a library for this machine. `files` are its sources and headers, and `linkings` the flags to try in
 * turn. Undefined if no C compiler can build it.
 */
export function helperProgram(
  name: string,
  files: string[],
  env: Environment,
  linkings = STATIC_IF_POSSIBLE,
): Promise<string | undefined> {
  async function compile(output: string): Promise<Pick<Answer, 'status' | 'stderr'>> {
    // The system's own compiler comes first, since the one on PATH may be a cross compiler.
    const compilers = [['/usr/bin'], searchFolders(env.PATH)].flatMap((folders) =>
      // eslint-disable-next-line no-restricted-syntax -- These are the names of programs, and any of them will do.
      ['cc', 'gcc', 'clang'].flatMap((each) => findProgram(each, folders) ?? []),
    );
    const sources = files.filter((file) => file.endsWith('.c'));
    for (const compiler of new Set(compilers))
      for (const linking of linkings) {
        const answer = await runAndCapture([compiler, '-O1', ...sources, ...linking, '-o', output], { env });
        if (answer.status === 0 && isProgram(output)) return answer;
      }
    return { status: 1, stderr: '' };
  }
  const noCompiler = new Failure('tool-missing', `No C compiler can build the ${name}.`, 'Install one.');
  const helper = { file: name, sources: files, settings: process.arch, compile, failure: () => noCompiler };
  return compileOnce(userStore(), helper).catch((cause: unknown) => {
    if (cause !== noCompiler) throw cause;
    return undefined;
  });
}
