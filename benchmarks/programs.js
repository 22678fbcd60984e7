// Fetches a real program's source, and adds the config and workloads from programs/NAME.
import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'smol-toml';
import { freshFolder, HERE, quote, sh, WORK } from './support.js';

const debian = (name) => (folder) => {
  const downloads = path.join(WORK, 'downloads');
  const find = () =>
    fs.readdirSync(downloads).find((file) => file.startsWith(`${name}_`) && /\.orig\.tar\.\w+$/.test(file));
  fs.mkdirSync(path.join(downloads, 'lists/partial'), { recursive: true });
  if (!find()) {
    // A list of source packages of its own, so that the machine's settings stay as they are.
    sh(
      `sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources >debian.sources`,
      downloads,
    );
    const settings = {
      'Etc::sourceparts': downloads,
      'Etc::sourcelist': '/dev/null',
      'State::lists': `${downloads}/lists`,
      Cache: downloads,
    };
    const apt = `apt-get -qq ${Object.entries(settings)
      .map(([key, value]) => `-o Dir::${key}=${quote(value)}`)
      .join(' ')}`;
    sh(`${apt} update && ${apt} source --download-only --tar-only ${name}`, downloads);
  }
  const unpacked = freshFolder('unpacked');
  sh(
    `tar -xf ${quote(path.join(downloads, find()))} --no-same-owner && cp -a ./*/. ${quote(folder)}`,
    unpacked,
  );
};

const crate =
  (name, version, preparation = 'true') =>
  (folder) => {
    const home = process.env.CARGO_HOME ?? '$HOME/.cargo';
    sh(
      `cargo info -q ${name}@${version} && tar -xf "$(ls ${home}/registry/cache/*/${name}-${version}.crate | head -1)" --strip-components=1`,
      folder,
    );
    sh(`${preparation} && cargo fetch -q`, folder);
  };

const SOURCES = {
  lua: debian('lua5.4'),
  sqlite: debian('sqlite3'),
  ninja: debian('ninja-build'),
  ldc: debian('ldc'),
  memcached: debian('memcached'),
  ripgrep: crate('ripgrep', '14.1.1'),
  // Current Rust rejects rusqlite 0.13.
  'csv-query': crate(
    'csv-query',
    '0.3.1',
    `sed -i 's/"0.13.0"/"0.14.0"/' Cargo.toml && sed -i 's/get::<i32/get::<usize/' src/executor.rs`,
  ),
};

/** `program` is a name from the list above, or a folder that has a pgokit.toml. */
export function fetchProgram(program, label) {
  const folder = freshFolder(`${path.basename(program)}-${label}`);
  if (program in SOURCES) {
    SOURCES[program](folder);
    fs.cpSync(path.join(HERE, 'programs', program), path.join(folder, 'workloads'), {
      recursive: true,
      dereference: true,
    });
    fs.renameSync(path.join(folder, 'workloads/pgokit.toml'), path.join(folder, 'pgokit.toml'));
  } else {
    fs.cpSync(program, folder, {
      recursive: true,
      preserveTimestamps: true,
      filter: (file) => path.basename(file) !== '.pgokit',
    });
  }
  return { folder, config: parse(fs.readFileSync(path.join(folder, 'pgokit.toml'), 'utf8')) };
}

/** A copy of a built tree, with the artifacts that pgokit delivered in `project` in place of its own. */
export function withDelivery(builtTree, project) {
  const folder = freshFolder(`${path.basename(project)}-delivered`);
  sh(`cp -a ${quote(builtTree)}/. . && cp -a --remove-destination ${quote(project)}/.pgokit/out/. .`, folder);
  return folder;
}

export const resultOf = (folder) =>
  JSON.parse(fs.readFileSync(path.join(folder, '.pgokit/result.json'), 'utf8'));

export const describeRun = ({ speedup, match }) =>
  `${speedup.ratio.toFixed(3)} (${speedup.low.toFixed(3)} to ${speedup.high.toFixed(3)}), match ${(match * 100).toFixed(2)}%`;
