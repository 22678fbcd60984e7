// link.exe, lld-link and rust-lld, which Windows builds call directly.
import path from 'node:path';
import { wholeFile } from '../../binary/extents.js';
import { coffArch } from '../../binary/coff.js';
import { filesOf, hasFlag, valuesOf } from '../arguments/arguments.js';
import { isFreestanding, linkInputs, parseLink } from '../cl/link-arguments.js';
import { windowsResponseFiles } from '../cl/response-files.js';
import { isConfigureCheck } from '../configure-checks.js';
import type { Call, Family, Step } from '../family.js';
import { canonicalArch, parseTriple } from '../target.js';

/** As the first argument, these turn link.exe into another tool. */
const OTHER_TOOL = /^[-/](lib|dump|edit)$/i;
/** The names of the generic LLD driver, which needs `-flavor`. */
const ANY_FLAVOR = /^(rust-)?lld(-\d+)?(\.exe)?$/i;

function plan({ args, cwd, toolchain }: Call): Step[] {
  const parsed = parseLink(args);
  const files = filesOf(parsed);
  const flavor =
    valuesOf(parsed, /^-flavor$/)[0] ?? (ANY_FLAVOR.test(path.basename(toolchain.path)) ? '' : 'link');
  const isLink = flavor === 'link' && !OTHER_TOOL.test(args[args[0] === '-flavor' ? 2 : 0] ?? '');
  if (!isLink || files[0] === undefined || hasFlag(parsed, /^-(\?|help|-version)$/)) return [];

  const isShared = hasFlag(parsed, /^-dll$/);
  const output =
    valuesOf(parsed, /^-out$/).at(-1) ?? `${path.win32.parse(files[0]).name}${isShared ? '.dll' : '.exe'}`;
  const paths = [output, ...files].map((file) => path.resolve(cwd, file));
  const machine = valuesOf(parsed, /^-machine$/).at(-1);
  const target = parseTriple(toolchain.triple);
  const arch = machine === undefined ? archOfFirstObject(paths.slice(1)) : canonicalArch(machine);
  return [
    {
      args: [...args],
      sources: [],
      output,
      inputs: linkInputs(parsed),
      link: isShared ? 'shared' : 'program',
      freestanding: isFreestanding(parsed),
      target: { ...target, arch: arch ?? target.arch },
      targetArgs: [],
      flags: [],
      optimized: false,
      ...(isConfigureCheck(paths) && { purpose: 'check' }),
    },
  ];
}

function archOfFirstObject(files: readonly string[]): string | undefined {
  const object = files.find((file) => /\.o(bj)?$/i.test(file));
  return object === undefined ? undefined : coffArch(wholeFile(object));
}

export const coffLinker: Family = {
  name: 'coff-linker',
  commands: /^(link|lld-link(-\d+)?|rust-lld)(\.exe)?$/,
  languages: [],
  responseFiles: windowsResponseFiles,

  async identify(ask) {
    const { stdout, stderr } = await ask(['--version']);
    // link.exe has no --version, but always prints its banner.
    let version = /^Microsoft \(R\) Incremental Linker Version ([\d.]+)/m.exec(stdout)?.[1];
    const flavor = stderr.includes('generic driver') ? ['-flavor', 'link'] : [];
    if (flavor.length > 0 || (/\bLLD \d/.test(stdout) && (await ask(['-help'])).stdout.includes('/libpath')))
      version = /\bLLD ([\d.]+)/.exec((await ask([...flavor, '--version'])).stdout)?.[1];
    return version ? { version, triple: `${canonicalArch(process.arch)}-pc-windows-msvc` } : undefined;
  },

  plan,
  addFlags: (args, flags) => [...args, ...flags],
  // Append, because the first input names the output. Named libraries are still searched before the default ones.
  addLinkerWords: (args, words) => [...args, ...words],
};
