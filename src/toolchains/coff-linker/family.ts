// link.exe, lld-link and rust-lld, which Windows builds call directly.
import path from 'node:path';
import { wholeFile } from '../../binary/extents.js';
import { coffArch } from '../../binary/coff.js';
import { filesOf, hasFlag, valuesOf } from '../arguments/arguments.js';
import { linkerStep } from '../arguments/planning.js';
import { isFreestanding, linkInputs, parseLink } from '../cl/link-arguments.js';
import { windowsResponseFiles } from '../cl/response-files.js';
import type { Call, Family, Step } from '../family.js';
import { canonicalArch } from '../target.js';

/** As the first argument, these turn link.exe into another tool. */
const OTHER_TOOL = /^[-/](lib|dump|edit)$/i;
/** The names of the generic LLD driver, which needs `-flavor`. */
const ANY_FLAVOR = /^(rust-)?lld(-\d+)?(\.exe)?$/i;

function plan(call: Call): Step[] {
  const { args, cwd, toolchain } = call;
  const parsed = parseLink(args);
  const files = filesOf(parsed);
  const flavor =
    valuesOf(parsed, /^-flavor$/)[0] ?? (ANY_FLAVOR.test(path.basename(toolchain.path)) ? '' : 'link');
  const isLink = flavor === 'link' && !OTHER_TOOL.test(args[args[0] === '-flavor' ? 2 : 0] ?? '');
  if (!isLink || files[0] === undefined || hasFlag(parsed, /^-(\?|help|-version)$/)) return [];

  const isShared = hasFlag(parsed, /^-dll$/);
  const output =
    valuesOf(parsed, /^-out$/).at(-1) ?? `${path.win32.parse(files[0]).name}${isShared ? '.dll' : '.exe'}`;
  const machine = valuesOf(parsed, /^-machine$/).at(-1);
  const object = files.find((file) => /\.o(bj)?$/i.test(file));
  const arch = machine ? canonicalArch(machine) : object && coffArch(wholeFile(path.resolve(cwd, object)));
  const link = isShared ? 'shared' : 'program';
  return [
    linkerStep(call, arch, {
      output,
      inputs: linkInputs(parsed),
      link,
      freestanding: isFreestanding(parsed),
    }),
  ];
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
