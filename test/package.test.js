import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { OUT, project, REPOSITORY, TOOLS } from './support/project.js';

/** A repository with the files as they are now, committed or not. */
const SNAPSHOT = `mkdir ../repository && git -C '${REPOSITORY}' ls-files -zco --exclude-standard |
  tar -C '${REPOSITORY}' --null --ignore-failed-read -T - -c | tar -C ../repository -x`;
const INSTALL = 'npm install --prefix ../installed --prefer-offline --no-audit --no-fund';

// npm prepares and packs a git dependency as `npm pack` does, so this also tests the list of published files.
test('installed from a git URL, it optimizes a program', async () => {
  const install = `(cd ../repository && git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm all) &&
    ${INSTALL} "git+file://$SCRATCH/repository"`;
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')) });
  await app.sh(
    `${SNAPSHOT} && ${install} && rm -rf ../repository && ../installed/node_modules/.bin/pgokit run --no-measure`,
    { NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS },
  );
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(app.has('../installed/node_modules/pgokit/dist/types/index.d.ts')).toBe(true);
});

test('installed from the wheel, it trains and serves a build on a machine with no Node', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')) });
  await app.sh(
    `/usr/bin/python3 -m venv --without-pip ../venv && pip() { /usr/bin/python3 -m pip --python ../venv/bin/python "$@"; }
    pip wheel -q --no-deps --wheel-dir ../wheels '${REPOSITORY}' && pip install -q ../wheels/*.whl
    mkdir ../bin && ln -s /usr/bin/* ../bin && rm -f ../bin/node ../bin/nodejs`,
    { PIP_NO_INDEX: '1', PIP_FIND_LINKS: `${TOOLS}/wheels` },
  );
  await app.sh(
    `command -v node && exit 1
    pgokit run --no-measure --save-profile pgo
    eval "$(pgokit env --profile pgo)"
    ${compileAll('cc')}
    pgokit check --min-match 0.99`,
    { PATH: `${app.scratch}/venv/bin:${app.scratch}/bin` },
  );
  app.expectHot('app.map', 'work');
});

test("the README's example is optimized, and still refuses bad JSON", async () => {
  const app = project({ 'bad.json': '{"a": [1,\n2,]}' });
  fs.cpSync(path.join(REPOSITORY, 'examples/tidy-json'), app.root, {
    recursive: true,
    filter: (file) => !file.endsWith('.pgokit'),
  });
  expect((await app.optimizes()).result).toMatchObject({ match: 1, artifacts: [{ path: 'tidy-json' }] });
  expect(await app.sh(`echo '{"a":[1.5e3,"\\u00e9"]}' >good.json; ${OUT}/tidy-json good.json`)).toBe(
    '{\n  "a": [\n    1.5e3,\n    "\\u00e9"\n  ]\n}\n',
  );
  expect(await app.sh(`! ${OUT}/tidy-json bad.json 2>&1`)).toBe('bad.json:2: expected a digit\n');
});
