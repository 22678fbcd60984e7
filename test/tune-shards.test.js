// A search over several machines.
import { expect, test } from 'vitest';
import { C_PROGRAM, config, makefile, SCORES_LTO } from './support/programs.js';
import { CLI, OUT, project, REPOSITORY } from './support/project.js';
import { startSshd } from './support/sshd.js';

const FILES = {
  ...C_PROGRAM,
  Makefile: makefile('gcc'),
  'pgokit.toml': `${config('make')}${SCORES_LTO}[measure]\ntime = "50ms"\n`,
};

test('GNU parallel runs a shard on each of two hosts, and their winners race here with no training', async () => {
  const app = project(FILES);
  const hosts = ['first', 'second'];
  const PATH = `${app.scratch}/bin:/usr/bin:/bin`;
  for (const host of hosts) await startSshd(app, host, PATH);
  const node = process.execPath;
  app.write({
    '../bin/pgokit': `#!/bin/sh\nXDG_CACHE_HOME='${app.env.XDG_CACHE_HOME}' '${node}' '${CLI}' "$@" || exit
[ "$1" != tune ] || cp .pgokit/result.json "$HOME"\n`,
  });
  const logins = hosts.map((host) => `"1/ssh -F $SCRATCH/${host}/config device"`).join(' ');
  await app.sh('git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first');
  await app.sh(`'${REPOSITORY}examples/tune-over-ssh.sh' 1s ${logins}`, {
    PATH,
    HOME: app.scratch,
  });

  const tried = hosts.map((host) =>
    JSON.parse(app.read(`../${host}/result.json`)).recipes.map(({ name }) => name),
  );
  expect(tried.sort()).toEqual([['PGO'], [expect.stringMatching(/^PGO \+ clang\S*$/)]]);
  const { recipes, verified, match } = app.result();
  expect(recipes.map(({ name }) => name)).toEqual(tried.flat());
  expect([verified, match]).toEqual([true, 1]);
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(await app.sh('find .pgokit/logs')).not.toContain('instrumented');
});

test('the faster finalist is delivered with its own recipe, and a shard does not write the config', async () => {
  const app = project(FILES);
  await app.optimizes('--save-profile', '../plain');
  app.write({ 'pgokit.toml': `${FILES['pgokit.toml']}[recipe]\nlto = "full"\n` });
  await app.optimizes('--save-profile', '../lto');
  app.write(FILES);
  await app.pgokit('tune', '--from', '../plain', '--from', '../lto', '--write');
  expect(app.read(`${OUT}/app.map`)).toContain('ltrans');
  expect(app.read('pgokit.toml')).toContain('lto = "full"');
  expect((await app.exits(2, 'tune', '--shard', '1/2', '--write')).said).toContain(
    'neither --from nor --write',
  );
  expect((await app.exits(1, 'tune', '--from', '../missing')).said).toContain('missing');
});
