import path from 'node:path';
import { remember } from '../base/collections.js';
import { badUsage, UsageFailure } from '../base/diagnostic.js';
import { claimName } from '../base/wording.js';
import { readText, realPath, statOf } from '../system/files.js';
import { shareCommand } from '../system/sharing.js';
import { unsafeText, shellLine } from '../system/shell-line.js';
import { parseConfig } from './parse.js';
import { configSchema, workloadSchema, type Config, type Workload } from './schema.js';

/** Locates the project, and overrides keys of its config. */
export interface ProjectOptions {
  /** Default: the current directory. */
  cwd?: string;
  /** Default: pgokit.toml in `cwd`, if there is one. */
  config?: string;
  /** False for a command that writes the config. */
  readsConfig?: boolean;
  build?: string;
  test?: string;
  train?: string[];
  bench?: string[];
  artifact?: string[];
  /** Sets `concurrent` on every workload. */
  concurrent?: boolean;
}

export interface Project {
  config: Config;
  /** It need not exist. */
  configFile: string;
  root: string;
}

const LARGEST_CONFIG_BYTES = 1 << 20;

export function configFileOf(options: ProjectOptions): string {
  const file = path.resolve(options.cwd ?? '.', options.config ?? 'pgokit.toml');
  return path.join(realPath(path.dirname(file)), path.basename(file));
}

export async function loadProject(options: ProjectOptions): Promise<Project> {
  const configFile = configFileOf(options);
  const stated =
    options.readsConfig === false ? configSchema.parse({}) : await readConfig(configFile, options.config);
  const config = withFlags(stated, options);
  const root = realPath(path.resolve(path.dirname(configFile), config.root));
  if (!statOf(root)?.isDirectory()) {
    throw new UsageFailure('bad-config', `The root, ${root}, is not a folder.`, 'Correct `root`.');
  }
  return { config: withUniqueNames(config, root), configFile, root };
}

async function readConfig(file: string, namedAs: string | undefined): Promise<Config> {
  const stats = statOf(file);
  const shown = namedAs ?? path.basename(file);
  if (!stats && namedAs === undefined) return configSchema.parse({});
  if (!stats?.isFile()) throw new UsageFailure('bad-config', `${shown} is not a file.`, 'Check the path.');
  if (stats.size > LARGEST_CONFIG_BYTES) {
    throw new UsageFailure(
      'bad-config',
      `${shown} is over the limit of 1 MB.`,
      'Move long commands into scripts.',
    );
  }
  return parseConfig(readText(file), shown);
}

function withFlags(config: Config, options: ProjectOptions): Config {
  const { build, test, train, bench, artifact } = options;
  if ([build, test, train, bench, artifact].flat().some((value) => value?.trim() === '')) {
    throw badUsage('A command or artifact on the command line is empty.', 'Check its quoting.');
  }
  const workloads = (lines: string[] | undefined, stated: Workload[]) =>
    (lines?.map((run) => workloadSchema.parse({ run })) ?? stated).map((workload) =>
      options.concurrent ? { ...workload, concurrent: true } : workload,
    );
  return {
    ...config,
    build: build === undefined ? config.build : shellLine(build),
    test: test === undefined ? config.test : shellLine(test),
    train: workloads(train, config.train),
    bench: workloads(bench, config.bench),
    artifacts: artifact ?? config.artifacts,
  };
}

/**
 * Results are keyed by name, and workloads may differ only in `env`, `cwd` or a hidden value. A bench shares a name only
 * with the training workload that has the same label, or the same command.
 */
function withUniqueNames(config: Config, root: string): Config {
  const [taken, names] = [new Set<string>(), new Map<string, string>()];
  const named = <W extends Workload>(workloads: W[]) => {
    const keys = new Set<string>();
    return workloads.map((workload) => {
      const { name: label, run, cwd = '.' } = workload;
      const claim = () => claimName(label ?? shareCommand(run, path.resolve(root, cwd)), taken);
      return { ...workload, name: remember(names, claimName(label ?? unsafeText(run).trim(), keys), claim) };
    });
  };
  return { ...config, train: named(config.train), bench: named(config.bench) };
}
