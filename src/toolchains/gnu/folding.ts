// Moves the inputs of a shared library's link into a program's link, for GCC and Clang.
import { printArguments, type Argument } from '../arguments/arguments.js';
import { anyOf } from '../caching.js';
import type { Folding, Job } from '../family.js';
import { BY_RECIPE, changed, withFlags, withLeadingFlags } from '../job.js';
import { parseGnu } from './flags.js';

const TAKES_VALUE = anyOf(String.raw`
  -[hzRLlmue] --?(Map|dynamic-linker|soname|rpath|rpath-link|version-script|retain-symbols-file|exclude-libs|dependency-file)`);

/** These decide which members of the archives after them are linked. */
const POSITIONAL = anyOf(String.raw`--?(no-)?whole-archive --(start|end)-group -[()]`);

/** These do nothing to a library's code, or only what the checks of symbols and hardening see in the linked files. */
const HARMLESS = anyOf(String.raw`
  -shared -nostdlib -pthread -pipe -rdynamic -s -f(pic|PIC) -O[0-3sgz]? -[gWDUILl].* -std=.* -f(no-)?lto.* -fuse-ld=.*
  -fvisibility.* -[hR].*
  --?(Map|soname|rpath|rpath-link|version-script|retain-symbols-file|exclude-libs|dependency-file)\W.*
  --(no-)?as-needed --(no-undefined|no-undefined-version|gc-sections|sort-common|fatal-warnings|strip-all|export-dynamic)
  --(no-)?allow-shlib-undefined --(en|dis)able-new-dtags --(build-id|hash-style).* -Bsymbolic-functions
  -z\s?(defs|text|relro|now|noexecstack|nodelete|origin)`);

/** These change what a name means, or where it is looked for, in all the objects of a link. */
const REBINDS = anyOf(String.raw`
  --?(wrap|defsym|script|init|fini|dynamic-list|just-symbols)\b.* -T.* -B(static|symbolic) -dn -static.*`);

/** libtool names the compiler's own start files in the link of a C++ library. */
const START_FILE = /(^|\/)crt(i|n|beginS|endS)\.o$/;

/** One input or option. Those that the driver passes to the linker are taken out of their `-Wl,`. */
function itemsOf(args: readonly string[]): { text: string; isForLinker: boolean }[] {
  const items: ReturnType<typeof itemsOf> = [];
  for (const { flag = '', value = '', words } of parseGnu(args)) {
    const isForLinker = /^(-Wl,|-Xlinker)$/.test(flag);
    if (!isForLinker && flag !== '-o') items.push({ text: words.join(''), isForLinker });
    for (const text of !isForLinker ? [] : flag === '-Wl,' ? value.split(',') : [value]) {
      const last = items.at(-1);
      if (last?.isForLinker && TAKES_VALUE.test(last.text))
        last.text += last.text === '-l' ? text : ` ${text}`;
      else items.push({ text, isForLinker });
    }
  }
  return items.filter(({ text }) => !START_FILE.test(text));
}

const isInput = (text: string) => !text.startsWith('-') || text.startsWith('-l');
const optionsOf = ({ step }: Job) => itemsOf(step.args).flatMap(({ text }) => (isInput(text) ? [] : text));

const inputIn = ({ flag, value }: Argument) =>
  flag === undefined ? value : flag === '-l' ? `-l${value}` : undefined;

export const gnuFolding: Folding = {
  inputsOf: ({ step }) =>
    itemsOf(step.args).flatMap(({ text }) => (isInput(text) && !/^-l(c|gcc|gcc_s)$/.test(text) ? text : [])),

  optionAgainst(program, library) {
    const [own, theirs] = [optionsOf(program), optionsOf(library)];
    return (
      [...own, ...theirs].find((option) => REBINDS.test(option)) ??
      theirs.find((option) => !HARMLESS.test(option) && !POSITIONAL.test(option) && !own.includes(option))
    );
  },

  withObjectsOf(program, library, objects, place) {
    const words = itemsOf(library.step.args).flatMap(({ text }) =>
      POSITIONAL.test(text) ? ['-Xlinker', text] : (objects.get(text) ?? []),
    );
    const why = `the objects of ${library.step.output}`;
    const add = place === 'before' ? withLeadingFlags : withFlags;
    return add(program, ['-Wl,--push-state', ...words, '-Wl,--pop-state'], why, BY_RECIPE);
  },

  withoutInputs(job, inputs) {
    const parsed = parseGnu(job.args);
    const isRemoved = (argument: Argument) => inputs.some((input) => input === inputIn(argument));
    const args = printArguments(parsed.filter((argument) => !isRemoved(argument)));
    const flags = printArguments(parsed.filter(isRemoved));
    return changed(job, args, { action: 'removed', flags, by: BY_RECIPE, why: 'its objects take its place' });
  },
};
