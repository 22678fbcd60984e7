// The record of the files that pgokit's compiles and links have written in the user's own tree. pgokit removes a file
// there only if this record, or the instrumentation in the file, proves that pgokit made it.
import fs from 'node:fs';
import path from 'node:path';
import { note } from '../base/diagnostic.js';
import { quickDigest } from '../binary/code-id.js';
import { binaryKind, isLinked } from '../binary/binaries.js';
import { wholeFile } from '../binary/extents.js';
import { fileVersionAt } from '../system/file-version.js';
import { fileHolds, fileSha256, isFile, remove, statOf, writeWhole } from '../system/files.js';
import { readJsonLines } from '../system/lines.js';
import type { Layer } from '../toolchains/job.js';
import { LONG_AGO } from '../workspace/build-output.js';
import type { Tree } from '../workspace/tree.js';
import type { Context } from '../context/context.js';

/** A name with no digest is being written, or was when its command was killed. */
type OutputLine = [name: string, digest?: string];

/** A program is hashed whole, because a user may have signed or patched it. */
const digestOf = (file: string) => (isLinked(file) ? fileSha256(file) : quickDigest(wholeFile(file)));

export class InPlaceOutputs {
  private readonly known = new Map<string, string | undefined>();
  private readonly written = new Set<string>();
  private readonly file: string;

  constructor(
    private readonly context: Context,
    private readonly tree: Tree,
  ) {
    this.file = context.ledgerFile('products');
    for (const line of readJsonLines(this.file))
      if (Array.isArray(line) && typeof line[0] === 'string') this.known.set(...(line as OutputLine));
  }

  /** Records each output before its step runs, so that a kill cannot leave an unrecorded file. */
  readonly layer: Layer = async (job, next) => {
    if (job.step.purpose === 'check') return next(job);
    const names = [job.step.output, ...(job.step.otherOutputs ?? [])].map((file) =>
      this.tree.name(this.tree.locate(job.cwd, file)),
    );
    const versions = names.map((name) => fileVersionAt(this.tree.path(name)));
    for (const name of names) this.note([name]);
    const outcome = await next(job);
    for (const [index, name] of names.entries()) {
      // A step that failed may have left the user's file as it was.
      if (fileVersionAt(this.tree.path(name)) === versions[index] && outcome.status !== 0)
        this.note([name, this.known.get(name) ?? 'none']);
      else this.take(name);
    }
    return outcome;
  };

  /** Hashes the outputs again when the command ends, since a build may strip or sign what a compiler wrote. */
  settle(): void {
    for (const name of this.written) this.take(name);
  }

  isIntact(name: string): boolean {
    const file = this.tree.path(name);
    return isFile(file) && this.known.get(name) === digestOf(file);
  }

  removeAllBut(kept: ReadonlySet<string>): void {
    for (const name of this.known.keys()) {
      if (kept.has(name)) continue;
      if (isFile(this.tree.path(name))) this.clear(name);
      this.known.delete(name);
    }
    writeWhole(this.file, [...this.known].map((line) => `${JSON.stringify(line)}\n`).join(''));
  }

  private clear(name: string): void {
    const { state, report } = this.context;
    const file = this.tree.path(name);
    const kind = binaryKind(file);
    if (this.isIntact(name) || fileHolds(file, [state.countsMark()])) {
      if (kind) remove(file);
    } else if (this.known.get(name) === undefined) {
      // The file may be half written and still look up to date to make, or the user may have replaced it since.
      const aside = state.path('set-aside', String(Date.now()), path.basename(file));
      writeWhole(aside, fs.readFileSync(file), statOf(file)?.mode);
      remove(file);
      const message = `A command was stopped while it wrote ${name}, so that file is now ${aside}.`;
      report(note('set-aside', message, 'If you wrote that file yourself, move it back.'));
    } else if (kind === 'object') {
      // A build without pgokit made it. The file stays, but its mtime is set back so that the next build remakes it.
      fs.utimesSync(file, LONG_AGO, LONG_AGO);
    }
  }

  private take(name: string): void {
    const file = this.tree.path(name);
    this.written.add(name);
    this.known.set(name, isFile(file) ? digestOf(file) : 'none');
    this.note([name, this.known.get(name)]);
  }

  private note(line: OutputLine): void {
    fs.appendFileSync(this.file, `${JSON.stringify(line)}\n`);
  }
}
