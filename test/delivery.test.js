// `--out` and `--require-verified`, and a linker that only the delivered build can use.
import fs from 'node:fs';
import { expect, test } from 'vitest';
import { sha256 } from '../src/base/digest.ts';
import { OutFolder } from '../src/workspace/out-folder.ts';
import { C_PROGRAM, compileAll, config, RUST_WORK } from './support/programs.js';
import { OUT, project } from './support/project.js';

const listing = (app, folder) => fs.readdirSync(app.path(folder)).filter((name) => !name.startsWith('.'));

test('--out delivers among the files of the user, and a failed gate leaves the delivery as it was', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc')), 'dist/notes.txt': 'mine' });
  const run = ['run', '--no-measure', '--require-verified', '--out', 'dist'];
  const { result, stdout } = await app.pgokit(...run, '--save-profile', '../saved');
  expect([result.out, result.verified, app.has(OUT)]).toEqual(['dist', true, false]);
  expect(stdout).toContain('  dist/app ');
  app.expectHot('dist/app.map', 'work');

  run.push('--profile', '../saved', '--train');
  await app.fails('verification-required', ...run, './app >/dev/null');
  expect(listing(app, 'dist')).toEqual(['FROM-AN-EARLIER-RUN.txt', 'app', 'app.map', 'notes.txt']);

  const packaging = (line) =>
    app.write({ 'pgokit.toml': config(compileAll('cc'), undefined, `package = '${line}'`) });
  await packaging('echo $PGOKIT_OUT >$PGOKIT_OUT/prefix').fails('package-failed', ...run, './app');
  await packaging('rm $PGOKIT_OUT/* && cp app $PGOKIT_OUT/renamed').pgokit(...run, './app');
  expect(listing(app, 'dist')).toEqual(['notes.txt', 'renamed']);
  expect(await app.sh('dist/renamed')).toBe('201699364\n');
});

test('a symlink is listed with its target, unless it had to be delivered as a copy', async () => {
  const build = `${compileAll('cc')} && ln -s app alias && cp app real && ln -s real copied`;
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(build).replace('"app.map"', '"alias", "copied"'),
  });
  const { result, stdout } = await app.optimizes();
  const { size } = fs.statSync(app.path(`${OUT}/app`));
  expect(result.artifacts.map((each) => [each.path, each.size, each.link])).toEqual([
    ['alias', 0, 'app'],
    ['app', size, undefined],
    ['copied', size, undefined],
  ]);
  expect(stdout).toMatch(/out\/alias +-> app\n/);
});

test('a folder that receives deliveries loses only what the same project delivered and nobody changed', () => {
  const app = project({ 'out/mine': 'mine', 'outside.txt': 'mine' });
  const deliver = (from, files) => {
    fs.rmSync(app.path('staged'), { recursive: true, force: true });
    app.write(Object.fromEntries(Object.entries(files).map(([name, text]) => [`staged/${name}`, text])));
    new OutFolder(app.path('out'), '.list', from).receive(app.path('staged'));
  };
  deliver('one', { old: '1', signed: '1', 'bin/app': '1' });
  deliver('two', { other: '2' });
  app.write({ 'out/signed': 'changed' });
  for (const name of ['mine', 'mine/below', 'signed', 'bin'])
    expect(() => deliver('one', { 'bin-too': '3', [name]: '3' })).toThrow('which pgokit did not write');
  expect(listing(app, 'out')).toEqual(['bin', 'mine', 'old', 'other', 'signed']);

  // A list that came with a checkout cannot name a file outside the folder.
  const list = JSON.parse(app.read('out/.list'));
  list.one['../outside.txt'] = [sha256('mine')];
  app.write({ 'out/.list': JSON.stringify(list) });
  deliver('one', { 'bin/app': '3' });
  expect(listing(app, 'out')).toEqual(['bin', 'mine', 'other', 'signed']);
  expect(['out/bin/app', 'out/signed', 'outside.txt'].map((name) => app.read(name))).toEqual([
    '3',
    'changed',
    'mine',
  ]);
});

test("a linker that rejects the profile runtime, as Zig's does, still links the delivered program", async () => {
  const app = project({
    'app.rs': `${RUST_WORK}fn main() { println!("{}", (0..20000).fold(0, |all, n| all ^ rust_work(n))); }`,
    '../linker': `#!/bin/sh
      case "$*" in *__llvm_profile_runtime*) echo 'unknown input: __llvm_profile_runtime' >&2; exit 1 ;; esac
      exec cc -Wl,--defsym=from_own_linker=1 "$@"`,
    'pgokit.toml': config('rustc -O app.rs -Clinker=$SCRATCH/linker -Clink-arg=-Wl,-Map=app.map'),
  });
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'rust_work');
  expect(await app.sh(`nm ${OUT}/app`)).toContain('from_own_linker');
});
