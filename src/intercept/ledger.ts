// The record of every compile and link in one build.
import fs from 'node:fs';
import { basename } from 'node:path';
import { remember } from '../base/collections.js';
import { createFile } from '../system/files.js';
import { readJsonLines } from '../system/lines.js';
import { isCompile, type Compiling, type Source, type Step, type Change } from '../toolchains/family.js';
import type { Facts } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import { withoutConfigureChecks } from './configure-scripts.js';

/** Increase this whenever the format of an entry changes. */
export const LEDGER_VERSION = 2;

export interface ToolchainRecord {
  id: string;
  family: string;
  version: string;
  path: string;
  /** Tells whether the file is still the same one. */
  fileVersion?: number;
}

/** One compile or link. Paths are as `Tree.name` returns them. */
export interface Entry
  extends
    Pick<Step, 'link' | 'runsProgram' | 'freestanding' | 'optimized' | 'lto' | 'purpose' | 'skip' | 'repeat'>,
    Facts {
  version: typeof LEDGER_VERSION;
  toolchain: ToolchainRecord;
  target: string;
  cwd: string;
  given: readonly string[];
  ran: readonly string[];
  changes: readonly Change[];
  /** The flags that affect code generation. Checkout paths are replaced by labels. Values may be secrets. */
  flags: string[];
  sources: (Source & { digest: string })[];
  output: string;
  otherOutputs: string[];
  partOf?: string;
  /** Identifies the output after it is renamed or archived. */
  outputDigest?: string;
  /** The objects and archives that it read. */
  inputs: string[];
  /** The inputs that contain a compiled object which no intercepted step wrote. */
  untrackedInputs?: string[];
  status: number;
  seconds: number;
  cpuSeconds: number;
  /** The start of what the compiler printed, where that was captured. */
  diagnostics?: string;
}

export type CompileEntry = Compiling<Entry>;

export const compilerOf = ({ toolchain }: Entry): string => `${toolchain.family} ${toolchain.version}`;

type UnitNames = Pick<Entry, 'output' | 'repeat'> & { sources: readonly { path: string }[] };

/** Identifies the same compile across builds. */
export const unitKey = ({ sources, output, repeat }: UnitNames): string =>
  `${sources[0]?.path ?? ''} -> ${output}${repeat ? ` #${repeat + 1}` : ''}`;

export const outputsOf = (entry: Entry): string[] => [entry.output, ...entry.otherOutputs];

/** The build's compiles, without the checks of hand-written configure scripts. */
export const projectCompiles = ({ ledger, tree }: { ledger: Ledger; tree: Tree }): CompileEntry[] =>
  withoutConfigureChecks(ledger.compiles(), ledger.links(), tree);

export class Ledger {
  /** Outputs that were linked more than once. Only the last link has an entry. */
  readonly linkedAgain = new Set<string>();
  /** For a ledger that outlasts a build. A compile that has run this often starts again with its first entry. */
  runsPerBuild: (key: string) => number = () => Infinity;
  private readonly latest = new Map<string, Entry>();
  private readonly strings = new Map<string, string>();
  /** How often each compile has run in this command. */
  private readonly runs = new Map<string, number>();
  private readonly outputs = new Set<string>();
  private file: number | undefined;
  private path: string | undefined;

  /** Ignores entries of another ledger version. */
  static read(file: string): Ledger {
    const ledger = new Ledger();
    for (const line of readJsonLines(file))
      if ((line as Partial<Entry> | null)?.version === LEDGER_VERSION) ledger.add(line as Entry);
    return ledger;
  }

  /** Writes the entries to `file` and appends each later one, so that even a killed build leaves a record. */
  writeTo(file: string): this {
    this.close();
    this.file = createFile(file);
    this.path = file;
    for (const entry of this.latest.values()) this.append(entry);
    return this;
  }

  close(): void {
    if (this.file !== undefined) fs.closeSync(this.file);
    this.file = this.path = undefined;
  }

  /** Returns the `repeat` of a compile that is about to run. `key` is the `unitKey` of its first run. */
  nextRepeat(key: string): number {
    const earlier = (this.runs.get(key) ?? 0) % this.runsPerBuild(key);
    this.runs.set(key, earlier + 1);
    return earlier;
  }

  add(entry: Entry): void {
    const { repeat = 0, status } = entry;
    const keyOf = (each: number) => unitKey({ ...entry, repeat: each });
    const runs = this.runs.get(keyOf(0)) ?? 0;
    // A retry replaces a failed compile, and this command's runs replace those of an earlier command.
    if (status !== 0 && runs === repeat + 1) this.runs.set(keyOf(0), repeat);
    for (let later = Math.max(runs, repeat + 1); this.latest.delete(keyOf(later)); later++);
    if (entry.link && this.latest.has(unitKey(entry))) this.linkedAgain.add(entry.output);
    // Intern the strings: thousands of commands repeat the same few flags.
    const share = (words: readonly string[]) => words.map((word) => remember(this.strings, word, () => word));
    this.latest.set(unitKey(entry), {
      ...entry,
      given: share(entry.given),
      ran: share(entry.ran),
      flags: share(entry.flags),
    });
    for (const output of outputsOf(entry)) this.outputs.add(output).add(basename(output));
    if (entry.outputDigest) this.outputs.add(entry.outputDigest);
    this.append(entry);
  }

  /** `key` is an output's name, its base name (as an archive member has), or its digest. */
  hasWritten(key: string): boolean {
    return this.outputs.has(key);
  }

  drop(isUnwanted: (entry: Entry) => boolean): void {
    for (const [key, entry] of this.latest) if (isUnwanted(entry)) this.latest.delete(key);
  }

  /** Restores earlier entries, after a command's changes to files were undone. */
  restore(earlier: readonly Entry[], { keepsNew }: { keepsNew: boolean }): void {
    if (!keepsNew) this.latest.clear();
    for (const entry of earlier) this.latest.set(unitKey(entry), entry);
    if (this.path !== undefined) this.writeTo(this.path);
  }

  /** The last run of each step, including failed steps. */
  all(): Entry[] {
    return [...this.latest.values()];
  }

  succeeded(): Entry[] {
    return this.all().filter(({ status }) => status === 0);
  }

  compiles(): CompileEntry[] {
    return this.succeeded().filter(isCompile);
  }

  /** The links of the project's own programs and libraries. */
  links(): Entry[] {
    return this.succeeded().filter(({ link, purpose }) => link && !purpose);
  }

  private append(entry: Entry): void {
    if (this.file !== undefined) fs.appendFileSync(this.file, `${JSON.stringify(entry)}\n`);
  }
}
