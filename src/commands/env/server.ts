// The server behind `pgokit env`: a broker with the layers of an optimized build.
import fs from 'node:fs';
import { groupBy, remember } from '../../base/collections.js';
import { localText, type Diagnostic } from '../../base/diagnostic.js';
import type { Emit } from '../../base/events.js';
import { layersFor, withProjectOverrides } from '../../build/layers.js';
import { forApplying } from '../../build/probe-cache.js';
import { planBuild } from '../../build/spec.js';
import type { Context } from '../../context/context.js';
import { intercept, type RecordedBuild } from '../../intercept/interception.js';
import { Ledger, unitKey } from '../../intercept/ledger.js';
import { OnDemandBroker } from '../../intercept/on-demand.js';
import { hostEnvironment, type Environment } from '../../system/host.js';
import type { Layer } from '../../toolchains/job.js';
import { Tree } from '../../workspace/tree.js';
import { diagnose } from '../diagnosis.js';
import { operate } from '../operate.js';
import type { Result } from '../result.js';
import { EnvSetup, sharedFolder } from './setup.js';
import { SourceRoots } from './source-roots.js';

/** These name file descriptors of the build's job server, which this process lacks. */
const JOB_SERVER = { MAKEFLAGS: undefined, MFLAGS: undefined, CARGO_MAKEFLAGS: undefined };

const describe = ({ id, message, detail, fix }: Diagnostic) =>
  `pgokit: error[${id}]: ${[message, ...(detail ? [localText(detail)] : []), fix].join('\n  ')}\n`;

async function serve(context: Context, setup: EnvSetup): Promise<void> {
  const { env, state, report } = context;
  const profile = setup.profile();
  const plan = planBuild({ purpose: 'optimized', profile });
  const trainedRuns = groupBy(profile.units, ({ sources, output }) => unitKey({ sources, output }));
  let jobs = 0;

  /** No pgokit command is there to show a failure, so the compile fails with it. */
  const outermost: Layer = async (job, next) => {
    jobs++;
    try {
      return await next(job);
    } catch (cause) {
      const stderr = Buffer.from(describe(diagnose(cause, state.folder, env))).toString('latin1');
      return { job, status: 1, stderr, seconds: 0, cpuSeconds: 0, facts: {} };
    } finally {
      jobs--;
    }
  };

  const sites = new Map<string, RecordedBuild>();
  const siteAt = (root: string) =>
    remember(sites, root, () => {
      const tree = new Tree(root, env);
      const { stack } = layersFor(context, plan, { tree, slot: 'env', profileFolder: sharedFolder(state) });
      const { layers, ...hooks } = withProjectOverrides(context, stack, profile.recipe, tree);
      const ledger = Ledger.read(setup.ledgerFile(root)).writeTo(setup.ledgerFile(root));
      ledger.runsPerBuild = (key) => trainedRuns.get(key)?.length ?? 1;
      return { tree, ledger, stack: { ...hooks, layers: [outermost, ...layers] } };
    });

  const roots = new SourceRoots(context.root, profile.units);
  const project = siteAt(context.root);
  const interception = await intercept({
    ...project,
    original: context.root,
    toolFolder: setup.broker.folder,
    env,
    toolchains: context.toolchains,
    answer: async (call) => call.toolchain.family.answerToForceRebuild?.(call),
    siteOf({ cwd }, { sources: [source], output, flags }) {
      const locate = (file: string) => project.tree.locate(cwd, file);
      return siteAt(roots.rootOf({ source: source && locate(source.path), output: locate(output), flags }));
    },
  });
  context.defer(() => interception.close());
  const signal = AbortSignal.any([context.signal, interception.failed]);
  await setup.broker.serve(interception.broker, () => jobs > 0, signal);
  if (interception.failed.aborted) report(diagnose(interception.failed.reason, state.folder, env));
}

/** Runs in the background process, until the server stops. Errors go to `printError`, and `check` shows the other diagnostics. */
export function serveProfile(
  folder: string,
  signal: AbortSignal,
  printError: (text: string) => void,
): Promise<Result> {
  const setup = new EnvSetup(new OnDemandBroker(folder));
  const { cwd, config } = setup.settings();
  const onEvent: Emit = (event) => {
    if (event.type !== 'diagnostic' || signal.aborted) return;
    if (event.diagnostic.severity === 'error') printError(describe(event.diagnostic));
    else fs.appendFileSync(setup.diagnosticsFile, `${JSON.stringify(event.diagnostic)}\n`);
  };
  return operate('env', { cwd, config, signal, onEvent }, (context) => serve(forApplying(context), setup));
}

/** Runs under a shim. `args` make Node call `serveProfile`. Returns the server's errors, if it could not start. */
export function startServer(
  folder: string,
  args: readonly string[],
  shimEnv: Environment,
): Promise<string | undefined> {
  const broker = new OnDemandBroker(folder);
  const { variables } = new EnvSetup(broker).settings();
  const given = Object.fromEntries(variables.map(([name, value]) => [name, value ?? undefined]));
  return broker.start(args, {
    ...broker.withoutVariables(hostEnvironment(shimEnv)),
    ...given,
    ...JOB_SERVER,
  });
}
