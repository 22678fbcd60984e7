import { execSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { quickDigest } from '../binary/code-id.ts';
import { wholeFile } from '../binary/extents.ts';
import { Ledger } from '../intercept/ledger.ts';
import { Tree } from '../workspace/tree.ts';
import { Inventory, labelOf } from './inventory.ts';
import { unitFinder } from './linked-units.ts';

const top = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-inventory-')));
afterAll(() => fs.rmSync(top, { recursive: true }));
const tree = new Tree(path.join(top, 'tree'), {});
const ledger = new Ledger();
const sh = (line) => execSync(`set -e; ${line}`, { cwd: tree.root, stdio: 'pipe' });

/** Runs a compile or a link, and records it as the broker would. */
function step(flags, inputs, output, link) {
  sh(`cc ${flags} ${inputs.join(' ')} -o ${output}`);
  ledger.add({
    ...{ given: [], ran: [], flags: [], otherOutputs: [], status: 0, output, link },
    ...(link ? { sources: [], inputs } : { sources: [{ path: inputs[0] }], inputs: [] }),
    outputDigest: quickDigest(wholeFile(tree.path(output))),
  });
}

fs.mkdirSync(tree.root);
sh(`echo 'int f(void) { return 1; }' >f.c; echo 'int g(void) { return 2; }' >g.c
  echo 'int f(void), g(void); int main(void) { return f() + g(); }' >app.c; echo 'int main(void) { return 3; }' >tool.c`);
for (const name of ['f', 'g', 'app', 'tool']) step('-c -fPIC', [`${name}.c`], `${name}.o`);
sh('ar rc libf.a f.o');
step('-shared', ['g.o'], 'addon.node', 'shared');
step('', ['app.o', 'libf.a', './addon.node'], 'app', 'program');
step('', ['tool.o'], 'tool', 'program');
sh('strip app -o ../app; python3 -m zipfile -c app.whl ../app addon.node');

function unlisted(artifacts) {
  const state = { privateFolder: (name) => path.join(top, name) };
  const context = { config: { artifacts }, state, env: process.env, defer() {} };
  return new Inventory(context, { name: 'baseline', tree, ledger });
}

async function inventoryFor(artifacts) {
  const inventory = unlisted(artifacts);
  await inventory.list();
  return inventory;
}
const rows = (binaries) => binaries.map((each) => [labelOf(each), each.kind, each.role, each.units.join()]);

test('the names of the binaries are known without unpacking a package', async () => {
  const inventory = unlisted(['*.whl', 'tool']);
  expect(inventory.found.binaries).toEqual(['addon.node', 'app', 'libf.a', 'tool']);
  expect(inventory.mainFiles()).toEqual(['tool']);
  expect(fs.existsSync(path.join(top, 'scratch'))).toBe(false);
  await inventory.list();
  await inventory.list();
  expect(inventory.built).toHaveLength(4);
  expect(fs.existsSync(path.join(top, 'scratch'))).toBe(true);
});

test('each binary has its kind, its role and its compiles, also when it is stripped and packed', async () => {
  const inventory = await inventoryFor(['*.whl']);
  expect(rows(inventory.binaries)).toEqual([
    ['addon.node', 'shared', 'delivered', 'g.c -> g.o'],
    ['app', 'program', 'delivered', 'app.c -> app.o,f.c -> f.o'],
    ['libf.a', 'archive', 'helper', 'f.c -> f.o'],
    ['tool', 'program', 'helper', 'tool.c -> tool.o'],
    ['app in app.whl', 'program', 'delivered', 'app.c -> app.o,f.c -> f.o'],
    ['addon.node in app.whl', 'shared', 'delivered', 'g.c -> g.o'],
  ]);
  expect(labelOf(inventory.identify(path.join(top, 'app')))).toBe('app in app.whl');
  expect(inventory.identify('/bin/sh')).toBeUndefined();
  expect(inventory.deliversEveryProgram()).toBe(false);
});

test('by default a package is delivered in place of the files in it', async () => {
  const inventory = await inventoryFor(undefined);
  expect(inventory.artifacts.map((artifact) => artifact.path)).toEqual(['app.whl', 'tool']);
  expect(inventory.mainFiles()).toEqual(['addon.node', 'app', 'tool']);
  expect(inventory.deliversEveryProgram()).toBe(true);
});

test('an artifact that a workload makes outlasts the undoing of that workload', async () => {
  const inventory = await inventoryFor(['late/tool']);
  expect(inventory.delivered).toEqual([]);
  sh('mkdir late; strip tool -o late/tool');
  await inventory.collect('`make dist`');
  sh('mv late ../late');
  await inventory.finish(() => undefined);
  expect(rows(inventory.delivered)).toEqual([['late/tool', 'program', 'delivered', 'tool.c -> tool.o']]);
  inventory.restoreLateArtifacts();
  expect(fs.readFileSync(tree.path('late/tool'))).toEqual(fs.readFileSync(path.join(top, 'late/tool')));
  sh('rm -r late');
});

test('units are followed through a thin archive, and through the metadata of a Rust crate', () => {
  sh('ar rcT ../thin.a g.o');
  const crates = new Ledger();
  for (const entry of ledger.all()) crates.add(entry);
  const add = (name, output, rest) =>
    crates.add({ ...ledger.all()[0], sources: [{ path: name }], output, outputDigest: undefined, ...rest });
  add('b.rs', 'libb.rlib');
  add('a.rs', 'liba.rlib', { given: ['--extern', `b=${tree.path('libb.rmeta')}`] });
  add('main.rs', 'main', { link: 'program', inputs: ['liba.rlib', path.join(top, 'thin.a')] });
  expect(unitFinder({ tree, ledger: crates })(tree.path('main'), 'main', '')).toEqual([
    'a.rs -> liba.rlib',
    'b.rs -> libb.rlib',
    'g.c -> g.o',
    'main.rs -> main',
  ]);
});
