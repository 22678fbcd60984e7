// The record of every compile and link in one build.
import fs from 'node:fs';
import { remember } from '../base/collections.js';
import { createFile, isFile } from '../system/files.js';
import type { Source, Step } from '../toolchains/family.js';

/** Who changed a command's flags, and why. */
export interface Change {
  action: 'added' | 'removed';
  flags: string[];
  by: string;
  why: string;
}

/** A function in GCC's notes. */
export interface NotedFunction {
  name: string;
  file: string;
  ident: number;
  lineChecksum: number;
  cfgChecksum: number;
}

/** What the layers learned about a step. */
export interface Facts {
  /** The raw profile format of its compiler, if its code can be profiled. */
  format?: string;
  /** Digests of the names that LLVM counts its functions under. */
  instrumentedNames?: number[];
  gcov?: {
    counterFile: string;
    valueProfiling: boolean;
    functions: NotedFunction[];
  };
  /** Positions in the profile's list of functions. */
  usage?: { used: number[]; mismatched: number[]; valueSitesDiffer?: boolean };
}

export interface ToolchainRecord {
  id: string;
  family: string;
  version: string;
  path: string;
  /** Tells whether the file is still the same one. */
  stamp?: string;
}

/** Paths are names in the sense of `Tree.name`. */
export interface Entry extends Pick<Step, 'link' | 'freestanding' | 'optimized' | 'lto' | 'purpose'>, Facts {
  toolchain: ToolchainRecord;
  target: string;
  cwd: string;
  given: readonly string[];
  ran: readonly string[];
  changes: readonly Change[];
  /** The flags that shape the code, with labels for this checkout's paths and digests for possible secrets. */
  flags: string[];
  sources: (Source & { digest: string })[];
  output: string;
  otherOutputs: string[];
  partOf?: string;
  /** Recognizes the output after it is renamed or archived. */
  outputDigest?: string;
  /** The objects and archives that it read. */
  inputs: string[];
  skip?: string;
  status: number;
  seconds: number;
  cpuSeconds: number;
  /** The start of what the compiler printed, where that was captured. */
  diagnostics?: string;
}

/** The same for the same compile in another build. */
export const unitKey = ({
  sources,
  output,
}: {
  sources: readonly { path: string }[];
  output: string;
}): string => `${sources[0]?.path ?? ''} -> ${output}`;

export const outputsOf = (entry: Entry): string[] => [entry.output, ...entry.otherOutputs];

export class Ledger {
  private readonly latest = new Map<string, Entry>();
  private readonly strings = new Map<string, string>();
  private file: number | undefined;

  /** A line that a kill cut short is dropped. */
  static read(file: string): Ledger {
    const ledger = new Ledger();
    const bytes = isFile(file) ? fs.readFileSync(file) : Buffer.alloc(0);
    for (
      let start = 0, end = bytes.indexOf('\n');
      end >= 0;
      start = end + 1, end = bytes.indexOf('\n', start)
    ) {
      ledger.add(JSON.parse(bytes.toString('utf8', start, end)) as Entry);
    }
    return ledger;
  }

  /** Keeps a file up to date from here on, so that even a killed build has said what it wrote. */
  writeTo(file: string): this {
    this.close();
    this.file = createFile(file);
    for (const entry of this.latest.values()) this.append(entry);
    return this;
  }

  close(): void {
    if (this.file !== undefined) fs.closeSync(this.file);
    this.file = undefined;
  }

  add(entry: Entry): void {
    // Thousands of commands repeat the same few flags.
    const share = (words: readonly string[]) => words.map((word) => remember(this.strings, word, () => word));
    this.latest.set(unitKey(entry), {
      ...entry,
      given: share(entry.given),
      ran: share(entry.ran),
      flags: share(entry.flags),
    });
    this.append(entry);
  }

  drop(isUnwanted: (entry: Entry) => boolean): void {
    for (const [key, entry] of this.latest) if (isUnwanted(entry)) this.latest.delete(key);
  }

  /** The last run of each step, failed ones too. */
  all(): Entry[] {
    return [...this.latest.values()];
  }

  succeeded(): Entry[] {
    return this.all().filter(({ status }) => status === 0);
  }

  compiles(): Entry[] {
    return this.succeeded().filter(({ sources }) => sources.length > 0);
  }

  private append(entry: Entry): void {
    if (this.file !== undefined) fs.appendFileSync(this.file, `${JSON.stringify(entry)}\n`);
  }
}
