// Intercepts every compiler and linker call of one build, without edits to its build files. Shims on PATH hand each
// call to a broker in this process. The broker identifies the compiler, splits the call into steps, runs each step
// through the build's layers, and records it in the ledger. A call that makes no code runs unchanged.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import type { Catching } from '../guard/trace.js';
import { isFile, realPath, searchFolders } from '../system/files.js';
import { fitsCommandLine, type Environment } from '../system/host.js';
import { isWindows } from '../system/platform.js';
import { expandResponseFiles, type ResponseReader } from '../toolchains/arguments/response-files.js';
import type { Call, Step, Toolchain } from '../toolchains/family.js';
import {
  CCACHE_SKIP,
  isCompileJob,
  newJob,
  runSteps,
  stackLayers,
  type Layer,
  type RunJob,
} from '../toolchains/job.js';
import type { ToolchainRegistry } from '../toolchains/registry.js';
import { dismissBazelServers } from '../workspace/bazel.js';
import type { Tree } from '../workspace/tree.js';
import type { Caller, ShimReply } from './caller.js';
import { answerCaught, catchingFor, exempt, type CatchingState } from './catching.js';
import { resolveCommand } from './command.js';
import { planCall } from './driving.js';
import { routedEnvironment, withBroker } from './environment.js';
import { startFifoBroker } from './fifo-broker.js';
import type { Entry, Ledger } from './ledger.js';
import { startPipeBroker } from './pipe-broker.js';
import { entryFor, namesOf, withUntrackedInputs } from './recording.js';
import { redirectCaller, redirectWords } from './redirection.js';
import { Shims } from './shims.js';
import { routeUnseenLinks } from './unseen-links.js';

export type FlagsKind = 'compile' | 'link';

/** What one kind of build does to the commands that it sees. */
export interface LayerStack {
  layers: readonly Layer[];
  /** Splits a step whose sources the layers will treat differently. */
  split?(step: Step, call: Call): Step[];
  /** The flags for a build that asks for them instead of going through the shims. */
  flagsFor?(toolchain: Toolchain, kind: FlagsKind): Promise<string[]>;
  /** Recognizes those flags in an intercepted call. They are removed, because the layers add more exact ones. */
  isOwnFlag?(word: string): boolean;
  /** The arguments known so far that a Windows linker needs when it bypasses the shims. */
  forUnseenLinks?: () => string[];
}

/** The tree that a call builds in, what is done to the call, and where it is recorded. */
export interface RecordedBuild {
  tree: Tree;
  stack: LayerStack;
  ledger: Ledger;
}

export interface InterceptionOptions extends RecordedBuild {
  /** The user's own tree, of which `tree` may be a copy. */
  original: string;
  /** A folder, private to this build, for state that build tools keep outside the tree. */
  toolFolder: string;
  env: Environment;
  toolchains: ToolchainRegistry;
  onEntry?(entry: Entry): void;
  /** For a build that may run in other trees too. `step` is the call's first. */
  siteOf?(call: Call, step: Step): RecordedBuild;
  /** May answer a call that makes no code, in place of the compiler. */
  answer?(call: Call): Promise<ShimReply | undefined>;
}

export interface Interception {
  /** The environment for every command of the build. */
  env: Environment;
  /** The broker's folder. */
  broker: string;
  /** Tells the guard which programs to redirect to the broker. */
  catching: Catching;
  /** Aborted with the cause if a call could not be served. The build's exit status may not show that. */
  failed: AbortSignal;
  close(): void;
}

/** `$PGOKIT_LAUNCHER --pgokit-flags=KIND COMPILER` prints the running build's flags, one per line. */
export const FLAGS_REQUEST = '--pgokit-flags=';

export async function intercept(options: InterceptionOptions): Promise<Interception> {
  const shims = new Shims();
  const env = routedEnvironment(options.env, options.original, shims);
  const failure = new AbortController();
  const broker = await (isWindows ? startPipeBroker : startFifoBroker)(
    (caller) => serve(redirectCaller(caller, options.tree), session).finally(updateUnseenLinks),
    (cause) => failure.abort(cause),
  );
  const session: Session = {
    ...options,
    shims,
    broker: broker.folder,
    buildId: randomUUID(),
    products: new Map(),
  };
  const updateUnseenLinks = routeUnseenLinks(env, broker.folder, options.stack.forUnseenLinks);
  return {
    env: withBroker(env, broker.folder),
    broker: broker.folder,
    catching: catchingFor(session),
    failed: failure.signal,
    close() {
      broker.close();
      dismissBazelServers(options.toolFolder);
    },
  };
}

type Session = InterceptionOptions & CatchingState;

async function serve(caller: Caller, session: Session): Promise<ShimReply> {
  const { cwd, argv } = caller;
  const { shims } = session;
  const folders = searchFolders(caller.env.PATH).filter((folder) => !shims.holds(folder));
  const env = { ...caller.env, PATH: folders.join(path.delimiter) };
  const { CCACHE_DISABLE, SCCACHE_RECACHE } = session.env;

  // A call that the guard redirected begins with the path of its exemption file.
  const exemption = argv[0]?.startsWith(path.join(session.broker, 'exempt-')) ? argv[0] : undefined;
  const ending = exemption && answerCaught(exemption, caller, session);
  if (ending) return ending;
  const wantedFlags = argv[0]?.startsWith(FLAGS_REQUEST)
    ? (argv[0].slice(FLAGS_REQUEST.length) as FlagsKind)
    : undefined;
  const command = resolveCommand(argv.slice(wantedFlags || exemption ? 1 : 0), cwd, folders, shims);
  const { compiler, selector, head } = command;
  const toolchain =
    compiler === undefined
      ? undefined
      : await session.toolchains.identify({ path: compiler, selector, cwd, env });
  if (wantedFlags) {
    const flags = toolchain && ((await session.stack.flagsFor?.(toolchain, wantedFlags)) ?? []);
    return flags ? { status: 0, stdout: flags.map((flag) => `${flag}\n`).join('') } : { status: 1 };
  }
  const unchanged = { become: [...head, ...command.args] };
  const isTool = toolchain !== undefined || command.caches.length > 0;
  if (exemption && !isTool) return exempt(exemption, caller);
  caller.setEnv({ PATH: env.PATH, CCACHE_DISABLE, SCCACHE_RECACHE });
  // Leave this unset for other programs, so that the guard still catches a compiler that they start.
  if (isTool) caller.setEnv({ PGOKIT_INSIDE: '1' });
  if (!toolchain) return unchanged;

  const { responseFiles } = toolchain.family;
  const { args, expanded } = responseFiles
    ? expandResponseFiles(command.args, responseFiles, responseReader(cwd))
    : { args: command.args, expanded: false };
  const redirected = expanded ? redirectWords(args, session.tree) : args;
  const given = { args: redirected.filter((word) => !session.stack.isOwnFlag?.(word)), cwd, env, toolchain };
  const { call, steps: planned } = await planCall(given, caller, session.buildId);
  if (!planned[0]) return (await session.answer?.(call)) ?? unchanged;
  const { stack, tree, ledger } = session.siteOf?.(call, planned[0]) ?? session;
  const steps = planned.flatMap((step) => stack.split?.(step, call) ?? step);

  const execute: RunJob = async (job) => {
    let words = job.args;
    if (job.args === steps[0]?.args && steps.length === 1 && words.length === args.length)
      words = command.args;
    else if (responseFiles && (expanded || !fitsCommandLine([...head, ...words]))) {
      // Keep using a response file if the build did, or if the added flags make the command line too long.
      const file = caller.scratchFile('arguments');
      fs.writeFileSync(file, responseFiles.join(words.filter((word) => word !== CCACHE_SKIP)));
      words = [`@${file}`];
    }
    const isDirect = job.program !== undefined || job.caches.length < command.caches.length;
    const program = isDirect ? [job.program ?? toolchain.path, ...selector] : head;
    const line = [...(job.launcher ?? []), ...program, ...words];
    return {
      ...(await caller.run(line, job.captureStderr ?? false, job.variables)),
      job,
      program,
      facts: {},
    };
  };
  const throughLayers = stackLayers(stack.layers, execute);
  const runAndRecord: RunJob = async (planned) => {
    const isCounted = isCompileJob(planned) && planned.step.purpose !== 'check';
    const repeat = isCounted ? ledger.nextRepeat(namesOf(planned, tree).key) : 0;
    const job = repeat > 0 ? { ...planned, step: { ...planned.step, repeat } } : planned;
    const outcome = await throughLayers(job);
    if (job.step.purpose !== 'check') {
      const entry = withUntrackedInputs(entryFor(outcome, tree), ledger, tree);
      ledger.add(entry);
      session.onEntry?.(entry);
    }
    return outcome;
  };
  try {
    const invocation = {
      launchers: head.slice(0, -1 - selector.length),
      environment: () => caller.environment(),
    };
    const jobs = steps.map((step) => ({
      ...newJob(toolchain, step, cwd, command.caches),
      pwd: caller.pwd,
      invocation,
    }));
    return await runSteps(jobs, runAndRecord);
  } finally {
    for (const step of steps) if (step.partOf) fs.rmSync(tree.locate(cwd, step.output), { force: true });
  }
}

const responseReader =
  (cwd: string): ResponseReader =>
  (name) => {
    const file = path.resolve(cwd, name);
    return isFile(file) ? { id: realPath(file), content: fs.readFileSync(file) } : undefined;
  };
