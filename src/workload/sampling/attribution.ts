// Decides for each sample whose code it was in, and in which function.
//
// A sample in a library is unwound to the point where that library was entered, so that `printf` has the time of its
// internal functions. Whatever runs below `malloc` and its kin is the allocator's, whichever file they are in.
import path from 'node:path';
import { byCodePoint, remember } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { rangeAt } from '../../binary/call-frames.js';
import { elfHeader } from '../../binary/elf.js';
import { wholeFile } from '../../binary/extents.js';
import { FunctionNames } from '../../binary/function-names.js';
import { linkageOf } from '../../binary/linkage.js';
import { isFile } from '../../system/files.js';
import type { Mapping, UserSample } from './samples.js';

export interface SampledPlace {
  where: string;
  /** Missing where the function has no name. */
  name?: string;
  /** It is a process that runs none of the build's code, such as a shell or a load generator. */
  isOtherProgram?: true;
  isOwnLibrary?: true;
}

export interface MappedFile {
  /** A file with the bytes that were mapped. */
  content: string;
  isOwn: boolean;
}

interface StackFrame {
  mapping: Mapping;
  code: FunctionNames;
  address: number;
}

/** The entry points of the C library's allocator, of its usual replacements, and of C++'s `new` and `delete`. */
const ALLOCATOR_ENTRY =
  /^(_rjem_|je_|mi_|tc_)?((m|c|re|z|p?v)alloc(x|array|_aligned)?|(r|s?d)allocx|free|(posix_)?memalign|aligned_alloc)$|^_Z(n[wa]m|d[la]Pv)/;
/** The aliases that are shorter than the standard names `memcmp`, `strchr` and `strrchr`. */
const BSD_NAMES = new Set(['bcmp', 'index', 'rindex']);
const MOST_FRAMES = 40;
const CALLEE_SAVED_REGISTERS = 6;

const programOf = ({ mappings }: UserSample) =>
  mappings.find(({ isProgram }) => isProgram)?.path ?? 'unknown';

export class Attribution {
  private readonly files = new Map<string, MappedFile>();
  private readonly codes = new Map<string, FunctionNames | undefined>();
  private readonly allocators = new Map<FunctionNames, Map<number, string[]>>();
  private readonly imports = new Map<string, ReadonlyMap<string, unknown>>();
  /** The programs that are the build's own or that load its libraries, as Python may do long after it has started. */
  private readonly hosts: ReadonlySet<string>;

  constructor(
    samples: readonly UserSample[],
    private readonly describe: (file: string) => MappedFile,
  ) {
    this.hosts = new Set(samples.filter((sample) => this.ownMappings(sample).length > 0).map(programOf));
  }

  placeOf(sample: UserSample): SampledPlace {
    const { mappings, pc } = sample;
    const own = this.ownMappings(sample);
    const program = path.basename(programOf(sample));
    const leaf = rangeAt(mappings, pc);
    if (leaf?.path === '[vdso]') return { where: 'kernel' };
    if (!this.hosts.has(programOf(sample))) return { where: program, isOtherProgram: true };
    if (own.length === 0 || !leaf?.path.startsWith('/')) return { where: program };
    const frames = this.unwind(sample);
    const calledName = (candidates: readonly string[][]) =>
      this.usualName(candidates.findLast((names) => names.length > 0) ?? [], own);
    const allocating = calledName(frames.map((frame) => this.allocatorNamesOf(frame)));
    if (allocating !== undefined) return { where: 'allocator', name: allocating };
    const { isOwn } = this.fileOf(leaf);
    const depth = isOwn || leaf.isProgram ? 1 : frames.findIndex(({ mapping }) => mapping.path !== leaf.path);
    const inFile = depth < 0 ? frames : frames.slice(0, depth);
    return {
      where: isOwn ? 'own' : (frames[0]?.code.soname ?? path.basename(leaf.path)),
      name: calledName(inFile.map(({ code, address }) => code.namesAt(address))),
      ...(isOwn && !leaf.isProgram && { isOwnLibrary: true }),
    };
  }

  /** The innermost frame comes first. It stops in the build's own code, unless an allocator is linked into that. */
  private unwind(sample: UserSample): StackFrame[] {
    const { mappings, stack } = sample;
    let { pc, sp, fp } = sample;
    const frames: StackFrame[] = [];
    while (frames.length < MOST_FRAMES) {
      const mapping = rangeAt(mappings, pc);
      const code = mapping && this.codeOf(mapping);
      const address = mapping && code?.addressOf(pc - mapping.start + mapping.offset);
      if (!mapping || !code || address === undefined) break;
      frames.push({ mapping, code, address });
      if (this.fileOf(mapping).isOwn && this.allocatorIn(code).size === 0) break;
      const rule = code.frames.ruleAt(address);
      if (!rule || rule.base === 'other') break;
      sp = (rule.base === 'sp' ? sp : fp) + rule.offset;
      if (rule.savedFp !== undefined) fp = stack.get(sp + rule.savedFp) ?? fp;
      [sp, fp] = pastUndeclaredPushes(sample, sp, fp);
      // The byte before a return address is in the call, even if that is the function's last instruction.
      pc = (stack.get(sp - 8) ?? 0) - 1;
    }
    return frames;
  }

  private allocatorNamesOf({ code, address }: StackFrame): string[] {
    const entries = this.allocatorIn(code);
    const found = entries.size > 0 && (rangeAt(code.functions, address) ?? code.frames.functionAt(address));
    return (found && entries.get(found.start)) || [];
  }

  /** The names of the allocator's entry points by their addresses, and of the functions that they jump to. */
  private allocatorIn(code: FunctionNames): Map<number, string[]> {
    return remember(this.allocators, code, () => {
      const entries = code.functions.filter(({ names }) => names.some((name) => ALLOCATOR_ENTRY.test(name)));
      return new Map([
        ...code.jumpsFrom(entries),
        ...entries.map(({ start, names }) => [start, names] as const),
      ]);
    });
  }

  /** Of several aliases, one that the build's code imports, and then the plainest: `getc` and not `_IO_getc`. */
  private usualName(names: readonly string[], own: readonly Mapping[]): string | undefined {
    const isImported = (name: string) => own.some((mapping) => this.importsOf(mapping).has(name));
    const rank = (name: string) =>
      (isImported(name) ? 0 : 4) + (name.startsWith('_') ? 2 : 0) + (BSD_NAMES.has(name) ? 1 : 0);
    return names.toSorted((a, b) => rank(a) - rank(b) || a.length - b.length || byCodePoint(a, b))[0];
  }

  private ownMappings({ mappings }: UserSample): Mapping[] {
    return mappings.filter((mapping) => this.fileOf(mapping).isOwn);
  }

  private fileOf({ path: file }: Mapping): MappedFile {
    return remember(this.files, file, () =>
      file.startsWith('/') ? this.describe(file) : { content: '', isOwn: false },
    );
  }

  private codeOf(mapping: Mapping): FunctionNames | undefined {
    return remember(this.codes, mapping.path, () => {
      const { content, isOwn } = this.fileOf(mapping);
      const header = isFile(content) ? elfHeader(wholeFile(content)) : undefined;
      return header && new FunctionNames(wholeFile(content), header, !isOwn && !mapping.isProgram);
    });
  }

  private importsOf(mapping: Mapping): ReadonlyMap<string, unknown> {
    return remember(this.imports, mapping.path, () => {
      try {
        return linkageOf(this.fileOf(mapping).content).imports;
      } catch (cause) {
        if (cause instanceof Failure) return new Map();
        throw cause;
      }
    });
  }
}

/**
 * Assembly may push registers without saying so in `.eh_frame`, as glibc's does for the arithmetic in `strtod` and `printf`.
 * The return address is then further up than `sp` says, and the caller's frame pointer may be among the words in between.
 */
function pastUndeclaredPushes({ mappings, stack }: UserSample, sp: number, fp: number): [number, number] {
  const isReturnAddress = (slot: number) => rangeAt(mappings, stack.get(slot) ?? 0) !== undefined;
  let callersFp = fp;
  for (let slot = sp - 8; slot < sp + 8 * CALLEE_SAVED_REGISTERS; slot += 8) {
    if (isReturnAddress(slot)) return [slot + 8, callersFp];
    const word = stack.get(slot) ?? 0;
    if (isReturnAddress(word + 8)) callersFp = word;
  }
  return [sp, fp];
}
