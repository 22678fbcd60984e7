import path from 'node:path';
import { inflateSync } from 'node:zlib';
import { isBitcode, objectsIn } from '../../binary/binaries.js';
import { elfSections } from '../../binary/elf.js';
import { readExtent, type Extent } from '../../binary/extents.js';
import { coffSections } from '../../binary/coff.js';
import { machOSections } from '../../binary/mach-o.js';
import type { Source, Job } from '../../toolchains/family.js';
import type { Tree } from '../../workspace/tree.js';

/** Reads the profile names of the functions in the objects that an instrumented compile has just written. */
export function instrumentedNames({ step, cwd, toolchain }: Job, tree: Tree): string[] {
  const objects = [step.output, ...(step.otherOutputs ?? [])].flatMap((file) =>
    objectsIn(tree.locate(cwd, file)),
  );
  const separator = parseInt(toolchain.llvmVersion ?? '') < 18 ? ':' : ';';
  const nameOf = (counter: string) =>
    step.sources[0]?.crate === undefined
      ? nameInFiles(counter, step.sources, separator)
      : counter.replace(/^(\w+\.[0-9a-f]+)_(cgu\.\d+)_/, `$1-$2${separator}`);
  return objects.flatMap((object) =>
    isBitcode(object)
      ? countersIn(object).map(nameOf)
      : [...elfSections(object), ...coffSections(object), ...machOSections(object)]
          .filter(({ name }) => name === '__llvm_prf_names' || name === '.lprfn$M')
          .flatMap((section) => unpackNames(readExtent(section))),
  );
}

/** Bitcode's string table is plain text, with no separator between symbols. */
function countersIn(bitcode: Extent): string[] {
  const counters = readExtent(bitcode)
    .toString('latin1')
    .matchAll(/(?<!\.L)__profc_([^\0]+?)(?=__prof[cdv]p?_|__llvm_)/g);
  return [...counters].map(([, name = '']) => Buffer.from(name, 'latin1').toString());
}

/** A static function's counter symbol has `_` for punctuation in and after its file name. An inline one ends in its hash. */
function nameInFiles(counter: string, sources: readonly Source[], separator: string): string {
  const name = counter.replace(/\.\d+$/, '');
  const prefix = sources
    .flatMap((source) => [source.path, path.basename(source.path)].map((file) => file + separator))
    .find((each) => name.startsWith(each.replace(/[-:;<>/"']/g, '_')));
  return prefix === undefined ? name : prefix + name.slice(prefix.length);
}

/** The section is a series of blocks: two LEB128 sizes (uncompressed, compressed), then names joined by \x01. */
function unpackNames(section: Buffer): string[] {
  const blocks: string[][] = [];
  let at = 0;
  const readSize = () => {
    let size = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      const byte = section[at++] ?? 0;
      size += (byte & 0x7f) * scale;
      more = byte >= 0x80;
    }
    return size;
  };
  while (at < section.length) {
    const plainSize = readSize();
    if (plainSize === 0) continue;
    const compressedSize = readSize();
    const stored = section.subarray(at, (at += compressedSize || plainSize));
    blocks.push((compressedSize ? inflateSync(stored) : stored).toString().split('\x01'));
  }
  return blocks.flat();
}
