// Builds in the user's own tree, for `instrument`, `optimize` and `exec`.
//
// The user's build is incremental, and the tree may hold objects of a build with other flags. Before each build, this
// removes the outputs that pgokit made under another spec. It never removes a file that pgokit did not make: a build
// that reuses such an object is refused.
import fs from 'node:fs';
import path from 'node:path';
import { join as joinWords } from 'shlex';
import { badUsage, Failure } from '../base/diagnostic.js';
import { shortDigest } from '../base/digest.js';
import { listSome } from '../base/wording.js';
import { emptyInstrumentationState, type InstrumentationState } from '../formats/instrumentation.js';
import type { FlagsKind } from '../intercept/interception.js';
import { Ledger, outputsOf } from '../intercept/ledger.js';
import { emptyFolder, isFile, makeFolder, tryReadJson, remove, statOf, writeJson } from '../system/files.js';
import { shellCommand, wordsCommand, type Environment } from '../system/host.js';
import type { Toolchain } from '../toolchains/family.js';
import { redirectCargo, redirectDub } from '../workspace/build-caches.js';
import { Tree } from '../workspace/tree.js';
import { matchFiles } from './artifacts.js';
import { openBuild, requireCompiles, runCommand } from './build.js';
import type { Build, Builder } from './builder.js';
import { planBuild, type BuildPlan, type BuildRequest, type BuildSpec } from './spec.js';
import type { Context } from '../context/context.js';
import { layersFor, type BuildSite } from './layers.js';
import { InPlaceOutputs } from './in-place-outputs.js';
import { describeUnseen, requireRecipesCompiler, unseenInputs, unseenPrograms } from './provenance.js';
import { routingAdvice } from './routing-advice.js';

const SLOT = 'in-place';

/** What the tree was last built as. */
interface TreeRecord {
  /** A digest of the spec and the overrides. Objects that were built under another must not be kept. */
  identity: string;
  /** For `train`, which reopens an instrumented build. */
  instrumented?: {
    spec: BuildSpec & { purpose: 'instrumented' };
    instrumentationState: InstrumentationState;
    mark: string;
  };
}

export class InPlaceBuilder implements Builder {
  private readonly tree: Tree;
  private readonly outputs: InPlaceOutputs;
  private readonly recordFile: string;
  /** An mtime can lag the clock by a tick, so this is the mtime of a file too. */
  private startedMs = 0;

  /** `command` is a program and its arguments, or one shell line. If it is empty, the config's is run. */
  constructor(
    context: Context,
    private readonly command: readonly string[] = [],
  ) {
    this.tree = new Tree(context.root, context.env);
    this.outputs = new InPlaceOutputs(context, this.tree);
    this.recordFile = context.ledgerFile('last-build.json');
  }

  async build(context: Context, request: BuildRequest): Promise<Build> {
    const plan = planBuild(request);
    const { spec } = plan;
    const { config, state, root, cwd } = context;
    const line =
      this.command.length > 0
        ? { ...commandLine(this.command), cwd }
        : config.build && { argv: shellCommand(config.build), text: config.build, cwd: root };
    if (!line)
      throw badUsage('There is no build command.', 'Give one after --, or set `build` in pgokit.toml.');
    const last = this.lastRecord();
    const identity = shortDigest(spec, config.override, state.countsMark());
    const isSame = last?.identity === identity;
    const ledgerFile = context.ledgerFile(`${spec.purpose}.jsonl`);
    const ledger = isSame ? Ledger.read(ledgerFile) : new Ledger();
    ledger.drop(({ status, partOf, output }) => status !== 0 || !this.outputs.isIntact(partOf ?? output));
    this.outputs.removeAllBut(new Set(ledger.all().flatMap(outputsOf)));
    if (!isSame) emptyFolder(state.privateFolder('in-place-caches'));
    // A kill must not leave the new record with the ledger of an earlier build.
    ledger.writeTo(ledgerFile);
    const known = isSame ? last.instrumented?.instrumentationState : undefined;
    const build = await this.open(context, plan, identity, ledger, known);
    build.instrumentation?.raw.clear();
    await runCommand(context, build, { ...line, role: 'build', attached: true });
    if (!isSame || !hasChangedCompiler(build)) return build;
    build.close();
    remove(this.recordFile);
    return this.build(context, request);
  }

  /** Reopens the instrumented build that an earlier command made. */
  reopen(context: Context): Promise<Build> {
    const { identity, instrumented } = this.lastRecord() ?? {};
    if (identity === undefined || instrumented?.mark !== context.state.countsMark())
      throw new Failure(
        'not-instrumented',
        'The last build here was not an instrumented one by this user.',
        'Run `pgokit instrument` first.',
      );
    const ledger = Ledger.read(context.ledgerFile('instrumented.jsonl'));
    const { spec, instrumentationState } = instrumented;
    return this.open(context, planBuild(spec), identity, ledger, instrumentationState);
  }

  /** The flags for a build that runs outside pgokit. Instrumenting flags are recorded, so that `train` can follow. */
  async flags(
    context: Context,
    given: BuildRequest,
    toolchain: Toolchain,
  ): Promise<Record<FlagsKind, string[]>> {
    const last = given.purpose === 'instrumented' ? this.lastRecord() : undefined;
    const earlier = last?.instrumented;
    const plan = planBuild(earlier?.spec ?? given);
    const { stack, instrumentation } = layersFor(
      context,
      plan,
      this.site(context, earlier?.instrumentationState),
    );
    const flagsFor = async (kind: FlagsKind) => (await stack.flagsFor?.(toolchain, kind)) ?? [];
    const flags = { compile: await flagsFor('compile'), link: await flagsFor('link') };
    if (!instrumentation) return flags;
    if (!earlier) remove(context.ledgerFile('instrumented.jsonl'));
    this.record(context, plan.spec, earlier ? last.identity : 'flags', instrumentation.instrumentationState);
    return flags;
  }

  /** Refuses a build that kept objects which it should have compiled. `skipped` are outputs that it was expected to make. */
  refuseLeftovers({ config, report, state }: Context, build: Build, skipped: readonly string[] = []): void {
    const isOld = (file: string) => (statOf(file)?.mtimeMs ?? Infinity) < this.startedMs;
    const unseen = unseenInputs(build, isOld);
    const reused = [
      ...unseen.flatMap(({ origin, name }) => (origin === 'reused' ? name : [])),
      ...skipped.filter((name) => isOld(this.tree.path(name))),
    ];
    const fix = 'Clean the build first, as with `make clean` or `cargo clean`.';
    describeUnseen(
      build,
      unseen.filter(({ origin }) => origin !== 'reused'),
    ).forEach(report);
    requireCompiles(
      build,
      `If the build found nothing to do: ${fix} ${build.guard.catchesCompilers ? '' : 'A configured folder remembers its compiler, so configure it afresh inside this command. '}${routingAdvice(build)}`,
    );
    if (build.spec.purpose === 'instrumented') {
      requireRecipesCompiler(build.spec.recipe, build);
      const made = matchFiles(config.artifacts ?? [], build.root).filter(
        (name) => !isOld(this.tree.path(name)),
      );
      unseenPrograms(build, made, state.countsMark()).forEach(report);
    }
    if (reused.length > 0)
      throw new Failure(
        'stale-objects',
        `The build kept files from a build without pgokit: ${listSome(reused)}.`,
        fix,
      );
  }

  private lastRecord(): TreeRecord | undefined {
    return tryReadJson(this.recordFile) as TreeRecord | undefined;
  }

  private record(
    { state }: Context,
    spec: BuildSpec,
    identity: string,
    instrumentationState: InstrumentationState | undefined,
  ): void {
    const instrumented =
      instrumentationState && spec.purpose === 'instrumented'
        ? { spec, instrumentationState, mark: state.countsMark() }
        : undefined;
    writeJson(this.recordFile, { identity, instrumented } satisfies TreeRecord);
  }

  /** The profile's files are named by their digest and are not removed, because cargo lists them among a crate's inputs. */
  private site({ state }: Context, instrumentationState: InstrumentationState | undefined): BuildSite {
    return {
      tree: this.tree,
      slot: SLOT,
      instrumentationState,
      profileFolder: makeFolder(state.privateFolder('in-place-caches', 'use')),
    };
  }

  private async open(
    context: Context,
    plan: BuildPlan,
    identity: string,
    ledger: Ledger,
    known?: InstrumentationState,
  ): Promise<Build> {
    const { spec } = plan;
    const instrumentationState =
      spec.purpose === 'instrumented' ? (known ?? emptyInstrumentationState()) : undefined;
    let recorded: string | undefined;
    const record = () => {
      const now = JSON.stringify([instrumentationState]);
      if (now !== recorded) this.record(context, spec, identity, instrumentationState);
      recorded = now;
    };
    record();
    this.startedMs = fs.statSync(this.recordFile).mtimeMs;
    const earlier = Ledger.read(context.ledgerFile('instrumented.jsonl')).compiles().length;
    return openBuild(context, plan, {
      ...this.site(context, instrumentationState),
      toolFolder: context.state.privateFolder('in-place-caches'),
      env: environmentFor(context, spec),
      ledger,
      // Recorded after each job, because a link after a kill needs the runtimes of the compiles before the kill.
      outer: [this.outputs.layer, (job, next) => next(job).finally(record)],
      earlier: (ledger.compiles().length === 0 && earlier) || undefined,
      onClose: () => {
        record();
        this.outputs.settle();
      },
    });
  }
}

function environmentFor({ env, root, state }: Context, { purpose }: BuildSpec): Environment {
  if (purpose === 'plain') return env;
  const caches = state.privateFolder('in-place-caches');
  return {
    ...env,
    ...redirectDub(path.join(caches, 'dub'), env),
    // A target folder outside the project may be shared with others, and must never be left instrumented.
    ...(purpose === 'instrumented' && redirectCargo(root, root, state.subfolder('target'), env)),
  };
}

/** A single argument is a shell line, as in the config. Several are a program and its arguments. */
export function commandLine(words: readonly string[]): { argv: readonly string[]; text: string } {
  const [only] = words;
  if (only !== undefined && words.length === 1 && !isFile(only))
    return { argv: shellCommand(only), text: only };
  return { argv: wordsCommand(words), text: joinWords(words) };
}

/** A profile group instruments the format of the first compiler that it saw. True if no compile has that format any more. */
function hasChangedCompiler({ instrumentation, ledger }: Build): boolean {
  const rawFormats = ledger.compiles().flatMap(({ rawFormat }) => rawFormat ?? []);
  return (
    rawFormats.length > 0 && rawFormats.every((rawFormat) => instrumentation?.takes(rawFormat) === false)
  );
}
