// Fetches a real program's source, and adds the config and workloads from programs/NAME.
import fs from 'node:fs';
import path from 'node:path';
import { parse } from 'smol-toml';
import { freshFolder, HERE, quote, sh, WORK } from './support.js';

/** `inner` is the archive's top folder. */
const debian =
  (name, inner = './*') =>
  (folder) => {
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
    const unpacked = freshFolder(`unpacked-${process.pid}`);
    sh(
      `tar -xf ${quote(path.join(downloads, find()))} --no-same-owner && cp -a ${inner}/. ${quote(folder)}`,
      unpacked,
    );
    fs.rmSync(unpacked, { recursive: true });
  };

/** Another project's source in the folder `inner`, as the input of a compiler or a compressor. */
const withInput = (inner, fetchInput) => (fetch) => (folder) => {
  fetch(folder);
  fs.mkdirSync(path.join(folder, inner));
  fetchInput(path.join(folder, inner));
};

const prepared = (fetch, preparation) => (folder) => {
  fetch(folder);
  sh(preparation, folder);
};

const withDuktape = withInput('duktape', debian('duktape'));
const withSqlite = withInput(
  'sqlite',
  prepared(debian('sqlite3'), './configure --disable-tcl && make sqlite3.h parse.h opcodes.h keywordhash.h'),
);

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

const goModule = (name, command) => (folder) => {
  const { Dir } = JSON.parse(sh(`go mod download -json ${name}`, WORK));
  sh(`cp -r ${quote(Dir)}/. . && chmod -R u+w . && go list -deps ./cmd/${command}`, folder);
};

/** Go's own shell scripts to train on, and git's to measure. Each list names its file many times. */
const withShellScripts = (fetch) => (folder) => {
  fetch(folder);
  const inputs = {
    train: ['"$(go env GOROOT)"/src/*.bash "$(go env GOROOT)"/src/syscall/mk*.sh', 2800],
    bench: ['"$(git --exec-path)"/git-{filter-branch,submodule,mergetool,mergetool--lib,web--browse}', 200],
    unseen: ['"$(git --exec-path)"/git-{instaweb,quiltimport,request-pull,merge-octopus,sh-setup}', 250],
  };
  fs.mkdirSync(path.join(folder, 'workloads'));
  for (const [name, [scripts, times]] of Object.entries(inputs)) {
    sh(`cat ${scripts} >workloads/${name}.sh`, folder);
    fs.writeFileSync(path.join(folder, `workloads/${name}.list`), `workloads/${name}.sh\n`.repeat(times));
  }
};

const SOURCES = {
  lua: debian('lua5.4'),
  sqlite: debian('sqlite3'),
  ninja: debian('ninja-build'),
  tcc: withSqlite(withDuktape(debian('tcc', '.'))),
  bzip2: withDuktape(debian('bzip2')),
  mujs: debian('mujs'),
  jq: prepared(debian('jq'), 'autoreconf -fi'),
  nasm: debian('nasm'),
  astyle: withDuktape(debian('astyle')),
  jsonnet: debian('jsonnet'),
  minisat: debian('minisat2'),
  ragel: debian('ragel'),
  cpython: debian('python3.11'),
  lz4: withDuktape(debian('lz4')),
  snappy: withInput(
    'third_party/googletest',
    debian('googletest'),
  )(prepared(debian('snappy'), 'rm -rf third_party/googletest && mkdir -p third_party')),
  ldc: debian('ldc'),
  memcached: debian('memcached'),
  'gopher-lua': goModule('github.com/yuin/gopher-lua@v1.1.1', 'glua'),
  shfmt: withShellScripts(goModule('mvdan.cc/sh/v3@v3.10.0', 'shfmt')),
  httparse: crate('httparse', '1.10.1'),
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

/** Debian ships no archive of it, so pgokit is given its source. */
export function fetchMimalloc() {
  const folder = path.join(WORK, 'mimalloc');
  if (!fs.existsSync(path.join(folder, 'src'))) debian('mimalloc')(freshFolder('mimalloc'));
  return folder;
}

export const resultOf = (folder) =>
  JSON.parse(fs.readFileSync(path.join(folder, '.pgokit/result.json'), 'utf8'));
