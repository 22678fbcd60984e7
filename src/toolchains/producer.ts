import { isBitcode } from '../binary/binaries.js';
import { coffSections } from '../binary/coff.js';
import { elfSections } from '../binary/elf.js';
import { readExtent, type Extent } from '../binary/extents.js';
import { machOHeader } from '../binary/mach-o.js';
import { FAMILIES } from './families.js';

/** Whether an object shows that a compiler made it, as opposed to an assembler or another tool. */
export function producerOf(object: Extent): 'compiler' | 'unknown' {
  const comment = elfSections(object).find(({ name }) => name === '.comment');
  // COFF has no .comment section, but compilers (unlike assemblers) write unwind tables for every function.
  if (coffSections(object).some(({ name }) => name.startsWith('.pdata'))) return 'compiler';
  const signature = comment ? readExtent(comment).toString('latin1') : '';
  const compiled =
    FAMILIES.some((family) => family.signature?.test(signature)) ||
    isBitcode(object) ||
    machOHeader(object)?.isDivisible;
  return compiled ? 'compiler' : 'unknown';
}
