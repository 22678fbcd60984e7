// Builds in the user's own tree, where the products of other phases may still lie.
import path from 'node:path';
import { join as joinWords } from 'shlex';
import { Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { listSome } from '../base/wording.js';
import type { Phase } from '../intercept/interception.js';
import { Ledger, outputsOf, type Entry } from '../intercept/ledger.js';
import { objectDigest } from '../intercept/recording.js';
import type { Pass } from '../phases/instrument.js';
import { binaryKind } from '../system/binaries.js';
import { wholeFile } from '../system/extents.js';
import { emptyFolder, isFile, readNote, remove, statOf, writeJson } from '../system/files.js';
import { shellCommand, wordsCommand, type Environment } from '../system/host.js';
import { redirectCargo, redirectDub } from '../workspace/build-caches.js';
import { Tree } from '../workspace/tree.js';
import { openBuild, requireCompiles, runCommand, type Build } from './build.js';
import { describeUnseen, ROUTING_ADVICE, unseenInputs } from './provenance.js';
import type { Session } from './session.js';

type PhaseName = 'instrumented' | 'optimized' | 'plain';

/** What the tree was last built as. */
export interface TreeRecord {
  name: PhaseName;
  /** Objects from a build with another identity must not be kept. */
  identity: string;
  /** Nor those from a build with other overrides. */
  overrides?: string;
  pass?: Pass;
}

export class InPlace {
  readonly tree: Tree;
  /** A file's time can lag the clock by a tick, so this is read from a file too. */
  private startedMs = 0;

  constructor(private readonly session: Session) {
    this.tree = new Tree(session.root, session.env);
  }

  file(name: string): string {
    return this.session.state.path('ledgers', 'in-place', name);
  }

  lastRecord(): TreeRecord | undefined {
    return readNote(this.file('tree.json')) as TreeRecord | undefined;
  }

  /** Written when the command ends too, since a pass fills up as it builds. */
  record(record: TreeRecord): void {
    writeJson(this.file('tree.json'), record);
    this.startedMs = statOf(this.file('tree.json'))?.mtimeMs ?? 0;
    this.session.defer(() => writeJson(this.file('tree.json'), record));
  }

  /** Removes what other phases built, so that an incremental build makes it again, and keeps what this one did. */
  async prepare(record: TreeRecord, phase: Phase): Promise<Build> {
    const last = this.lastRecord();
    const { override } = this.session.config;
    const overrides = override.length > 0 ? shortDigest(override) : undefined;
    const isSame =
      last?.name === record.name && last.identity === record.identity && last.overrides === overrides;
    const ledger = last ? Ledger.read(this.file(`${last.name}.jsonl`)) : new Ledger();
    ledger.drop((entry) => {
      const isKept = isSame && this.isIntact(entry);
      if (!isKept) this.removeProducts(entry);
      return !isKept;
    });
    if (!isSame) emptyFolder(this.session.state.privateFolder('in-place-caches'));
    this.record({ ...record, overrides });
    return this.open(record.name, phase, ledger);
  }

  /** Takes the tree as it is. */
  open(name: PhaseName, phase: Phase, ledger = Ledger.read(this.file(`${name}.jsonl`))): Promise<Build> {
    const expected = ledger.compiles().length > 0 ? undefined : this.earlierCompiles();
    ledger.writeTo(this.file(`${name}.jsonl`));
    return openBuild(this.session, {
      name,
      tree: this.tree,
      phase,
      ledger,
      env: this.environment(name),
      expected,
    });
  }

  async run(build: Build, command: readonly string[]): Promise<void> {
    const { config, root, cwd } = this.session;
    const given =
      command.length > 0
        ? { ...commandLine(command), cwd }
        : { argv: shellCommand(config.build ?? ''), text: config.build ?? '', cwd: root };
    await runCommand(this.session, build, { ...given, role: 'build', attached: true });
  }

  /** Refuses a build that kept objects which it should have compiled. `skipped` are outputs that it was expected to make. */
  refuseLeftovers(build: Build, skipped: readonly string[] = []): void {
    const unseen = unseenInputs(build, (file) => this.isOld(file));
    const reused = [
      ...unseen.flatMap(({ origin, name }) => (origin === 'reused' ? name : [])),
      ...skipped.filter((name) => this.isOld(this.tree.path(name))),
    ];
    const fix = 'Clean the build first, as with `make clean` or `cargo clean`.';
    describeUnseen(unseen.filter(({ origin }) => origin !== 'reused')).forEach(this.session.report);
    requireCompiles(
      build,
      `If the build found nothing to do: ${fix} A configured folder remembers its compiler, so configure it afresh inside this command. ${ROUTING_ADVICE}`,
    );
    if (reused.length > 0)
      throw new Failure(
        'stale-objects',
        `The build kept files from a build without pgokit: ${listSome(reused)}.`,
        fix,
      );
  }

  private isOld(file: string): boolean {
    return (statOf(file)?.mtimeMs ?? Infinity) < this.startedMs;
  }

  private earlierCompiles(): number | undefined {
    return Ledger.read(this.file('instrumented.jsonl')).compiles().length || undefined;
  }

  private isIntact({ output, partOf, outputDigest, status }: Entry): boolean {
    if (partOf !== undefined) return isFile(this.tree.path(partOf));
    const file = this.tree.path(output);
    return status === 0 && isFile(file) && objectDigest(wholeFile(file)) === outputDigest;
  }

  /** Only binaries at paths that a compiler wrote to. Outside the project, only if they are still what it wrote. */
  private removeProducts(entry: Entry): void {
    for (const file of outputsOf(entry).map((name) => this.tree.path(name))) {
      if (binaryKind(file) && (this.tree.holds(file) || this.isIntact(entry))) remove(file);
    }
  }

  private environment(name: PhaseName): Environment {
    const { env, root, state } = this.session;
    const caches = state.privateFolder('in-place-caches');
    if (name === 'plain') return env;
    const shared = {
      ...env,
      GOCACHE: path.join(caches, 'go'),
      ...redirectDub(path.join(caches, 'dub'), env),
    };
    // A target folder outside the project may be shared with others, and must never be left instrumented.
    return name === 'instrumented'
      ? { ...shared, ...redirectCargo(root, root, state.subfolder('target'), env) }
      : shared;
  }
}

/** One word is a shell line, as in the config. Several are a program and its arguments. */
export function commandLine(words: readonly string[]): { argv: readonly string[]; text: string } {
  const [only = ''] = words;
  if (words.length === 1 && !isFile(only)) return { argv: shellCommand(only), text: only };
  return { argv: wordsCommand(words), text: joinWords(words) };
}
