// Makes another GCC use the system compiler's headers, libraries and language defaults, so that its programs run
// wherever the system compiler's programs do.
import fs from 'node:fs';
import path from 'node:path';
import { remember } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { compileOnce } from '../../store/helpers.js';
import { userStore } from '../../store/store.js';
import { isFile, isSymlink, writeWhole } from '../../system/files.js';
import { cacheFolder } from '../../system/host.js';
import { runtimeFile } from '../../system/runtime-files.js';
import type { Toolchain } from '../family.js';
import { findReal } from '../installed.js';

/** A newer GCC has its own versions of these, which the target systems lack. */
const RUNTIME_LIBRARIES = ['libgcc_s.so', 'libgcc_s.so.1', 'libgomp.so', 'libatomic.so', 'libquadmath.so'];
const CXX_LIBRARIES = ['libstdc++.so', 'libstdc++.a'];

/** Keyed by the year in `__STDC_VERSION__` or `__cplusplus`. */
const STANDARDS: Record<string, string> = { 2011: '11', 2014: '14', 2017: '17', 2020: '20', 2023: '2x' };

const fitted = new Map<string, Promise<string[]>>();

export const fitToSystem = (gcc: Toolchain, system: Toolchain): Promise<string[]> =>
  remember(fitted, gcc.id + system.id, () => fit(gcc, system));

const print = async (toolchain: Toolchain, flag: string) => (await toolchain.ask([flag])).stdout.trim();

async function defaultsOf(system: Toolchain, language: string) {
  const { stdout, stderr } = await system.ask(['-v', '-dM', '-E', '-x', language, '/dev/null']);
  const folders = /#include <\.\.\.>.*\n([^]*?)^End of search/m.exec(stderr)?.[1]?.match(/\/.*/g) ?? [];
  const year = /^#define (?:__STDC_VERSION__|__cplusplus) (\d{4})/m.exec(stdout)?.[1] ?? '';
  return { folders: folders.map((folder) => path.resolve(folder)), standard: STANDARDS[year] };
}

/**
 * Builds a folder for `-B`, where GCC looks first for libraries, the linker and `specs`. The specs file there starts
 * from the built-in specs, which also drops the RPATH that conda's specs file adds.
 */
async function fit(gcc: Toolchain, system: Toolchain): Promise<string[]> {
  const [c, cxx] = await Promise.all([defaultsOf(system, 'c'), defaultsOf(system, 'c++')]);
  const cxxHeaders = cxx.folders.filter((folder) => folder.includes('/c++/'));
  const major = parseInt(gcc.version);
  // An older GCC keeps its own headers: the system's would not compile, and its own need no newer library.
  const isNewer = major > parseInt(path.basename(cxxHeaders[0] ?? gcc.version));
  const standard = (prefix: string, name: string | undefined) =>
    name ? `%{!std=*:%{!ansi:-std=${prefix}${name}}}` : '';
  // From GCC 14, old-style C is an error, which would change the results of configure checks that use it.
  const isStricter = major >= 14 && parseInt(system.version) < (system.family === gcc.family ? 14 : 16);
  const forC = [standard('gnu', c.standard), isStricter ? '-fpermissive' : ''];
  const headers = cxxHeaders.map((folder) => `-isystem ${folder.replaceAll(' ', '\\ ')}`).join(' ');
  const forCxx = [standard('gnu++', cxx.standard), isNewer ? `%{!nostdinc*:-nostdinc++ ${headers}}` : ''];
  const specs = `${await print(gcc, '-dumpspecs')}

*cc1:
+ %{,c|,c-header|,cpp-output:${forC.join(' ')}} %{,c++|,c++-header|,c++-cpp-output:${forCxx.join(' ')}}

`;
  const folder = cacheFolder('stand-ins', shortDigest(gcc.id, system.id, specs));
  const link = (name: string, file: string | undefined) => {
    if (file && !isSymlink(path.join(folder, name))) fs.symlinkSync(file, path.join(folder, name));
  };
  const systemFile = async (name: string) =>
    [await print(system, `-print-file-name=${name}`)].find((file) => path.isAbsolute(file));
  if (!isFile(path.join(folder, 'specs'))) {
    link('ld', findReal(await print(system, '-print-prog-name=ld'), system.env));
    for (const name of RUNTIME_LIBRARIES) link(name, await systemFile(name));
    for (const name of isNewer ? CXX_LIBRARIES : []) {
      const library = await systemFile(name);
      if (library) writeWhole(path.join(folder, name), `INPUT("${await supplement(gcc)}" "${library}")\n`);
    }
    writeWhole(path.join(folder, 'specs'), specs);
  }
  const [own, wanted] = await Promise.all([print(gcc, '-print-sysroot'), print(system, '-print-sysroot')]);
  return [`-B${folder}/`, ...(own === wanted ? [] : [`--sysroot=${wanted || '/'}`])];
}

/** An archive with the functions that a newer GCC emits calls to, and that an older libstdc++ lacks. */
function supplement(gcc: Toolchain): Promise<string> {
  const source = runtimeFile('call-terminate.c');
  const flags = ['-c', '-O2', '-fPIC', ...(gcc.triple.startsWith('x86_64') ? ['-fcf-protection'] : [])];
  return compileOnce(userStore(), {
    file: 'libsupplement.a',
    sources: [source],
    settings: [gcc.id, flags],
    compile: (output) => gcc.ask([...flags, source, '-o', output]),
    failure: (detail) =>
      new Failure('probe-failed', `${gcc.path} cannot compile.`, 'Change the recipe.', detail),
    archiveSymbol: '__cxa_call_terminate',
  });
}
