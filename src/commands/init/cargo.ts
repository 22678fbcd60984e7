// Suggests a build and workloads for a Cargo package or workspace.
import path from 'node:path';
import { parse } from 'smol-toml';
import { globSync } from 'tinyglobby';
import * as z from 'zod';
import { unique } from '../../base/collections.js';
import { parseShellLine } from '../../system/shell-line.js';
import { isPlainWord, type Folder, type Suggestion } from './suggestion.js';

const BUILD = 'cargo build --release';

const TARGETS = z.array(z.object({ name: z.string(), path: z.string().optional() })).default([]);
const FOLDERS = z.array(z.string()).optional();
const MANIFEST = z.object({
  package: z.object({ name: z.string().optional(), 'default-run': z.string().optional() }).optional(),
  workspace: z.object({ members: FOLDERS, 'default-members': FOLDERS }).optional(),
  bin: TARGETS,
  bench: TARGETS,
});

export function cargo(folder: Folder): Suggestion | undefined {
  if (folder.read('Cargo.toml') === undefined) return undefined;
  const packages = defaultPackages(folder).map((name) => targetsOf(folder, name));
  const program = packages.flatMap(({ programs }) => programs).find(isPlainWord);
  const benches = packages.flatMap((each) => each.benches);
  const isNightly = /nightly/.test(folder.read('rust-toolchain', 'rust-toolchain.toml') ?? '');
  const usable = benches.filter(
    ({ name, needsNightly }) => isPlainWord(name) && (isNightly || !needsNightly),
  );
  const named = usable.length < benches.length ? usable.map(({ name }) => ` --bench ${name}`) : [];
  return {
    system: 'Cargo',
    build: BUILD,
    // The benchmarks are compiled once, and first, so that their features do not end up in the delivered programs.
    buildFor: (workloads) => [...unique(workloads.flatMap(benchBuilds)), BUILD].join(' && '),
    workloads: usable.length > 0 ? [`cargo bench${named.join('')}`] : [],
    program: program && `target/release/${program}`,
  };
}

/** The folders of the packages that `cargo build` builds in the root. */
function defaultPackages(folder: Folder): string[] {
  const { package: own, workspace } = folder.manifest('Cargo.toml', parse, MANIFEST);
  const members = workspace?.['default-members'] ?? (own ? ['.'] : (workspace?.members ?? []));
  const manifests = members.map((member) => path.posix.join(member, 'Cargo.toml'));
  return manifests
    .flatMap((glob) => globSync(glob, { cwd: folder.root }).sort())
    .map((file) => path.posix.dirname(file));
}

function targetsOf(folder: Folder, member: string) {
  const read = (file: string) => folder.read(path.join(member, file));
  const manifest = folder.manifest(path.join(member, 'Cargo.toml'), parse, MANIFEST);
  /** Adds the targets that Cargo finds by their files to those that are declared. */
  function targets(declared: z.infer<typeof TARGETS>, usual: string) {
    const found = globSync(['*.rs', '*/main.rs'], { cwd: path.join(folder.root, member, usual) })
      .sort()
      .map((file) => ({ name: file.replace(/(\/main)?\.rs$/, ''), path: `${usual}/${file}` }));
    const others = found.filter(
      (each) => !declared.some(({ name, path }) => name === each.name || path === each.path),
    );
    return [
      ...declared.map((each) => ({ ...found.find(({ name }) => name === each.name), ...each })),
      ...others,
    ];
  }
  const bins = targets(manifest.bin, 'src/bin');
  const main =
    bins.find(({ path }) => path === 'src/main.rs')?.name ??
    (read('src/main.rs') === undefined ? undefined : manifest.package?.name);
  return {
    programs: [manifest.package?.['default-run'], main, ...bins.map(({ name }) => name)].filter(
      (name) => name !== undefined,
    ),
    benches: targets(manifest.bench, 'benches').map(({ name, path = '' }) => ({
      name,
      needsNightly: /^#!\[feature\(/m.test(read(path) ?? ''),
    })),
  };
}

/** For each `cargo bench` in a workload, the command that only compiles the same benchmarks. */
function benchBuilds(workload: string): string[] {
  return parseShellLine(workload).flatMap((command) => {
    const words = command.words.flatMap(({ raw, redirection }) => (redirection ? [] : raw));
    const forCargo = words.slice(0, words.includes('--') ? words.indexOf('--') : undefined).join(' ');
    return /^(\w+=\S* )*cargo (\+\S+ )?bench( |$)/.test(forCargo) ? `${forCargo} --no-run` : [];
  });
}
