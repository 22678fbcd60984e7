import { execSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { Tree } from '../workspace/tree.ts';
import { checkBinaries } from './binary-checks.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-checks-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));
execSync(
  `set -e; echo 'int main(void) { return 0; }' | cc -c -x c - -o main.o
  cc main.o -o hardened -Wl,-z,now; cc main.o -o lazy -Wl,-z,lazy; head -c 5000 hardened >cut; cc main.o -o static -static`,
  { cwd: folder },
);

/** A build that delivers `file` as `name` in a package. */
function delivering(file, container = 'app.tar', name = 'app') {
  const binaries = [{ path: name, container, file: path.join(folder, file) }];
  const tree = new Tree(folder, {});
  return {
    tree,
    inventory: {
      binaries,
      delivered: binaries,
      shippable: binaries,
      prebuilt: [],
      fileOf: (each) => tree.path(each),
    },
  };
}

function reported(build, baseline = delivering('hardened'), recipe = { level: 3 }) {
  const ids = [];
  const context = { state: { countsMark: () => '/counts-' }, report: ({ id }) => ids.push(id) };
  try {
    checkBinaries(context, baseline, build, recipe);
  } catch (cause) {
    ids.push(cause.diagnostic?.id ?? cause);
  }
  return ids;
}

test.each([
  ['the same hardening', delivering('hardened'), []],
  ['less hardening', delivering('lazy'), ['hardening-lost']],
  ['less hardening, in a package of another name', delivering('lazy', 'app-2.tar'), ['hardening-lost']],
  ['a truncated file', delivering('cut'), ['binary-unreadable']],
  ['a file that the baseline lacks', delivering('lazy', 'app.tar', 'other'), ['hardening-unchecked']],
])('a recipe that delivers %s', (_, build, ids) => {
  expect(reported(build)).toEqual(ids);
});

test("another compiler's stack protection is reported as unchecked in a static program only", () => {
  const unchanged = (file, recipe) => reported(delivering(file), delivering(file), recipe);
  expect(unchanged('static', { compiler: 'clang' })).toEqual(['hardening-unchecked']);
  expect(unchanged('static', { level: 3 })).toEqual([]);
  expect(unchanged('hardened', { compiler: 'clang' })).toEqual([]);
});
