import fs from 'node:fs';
import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { treeDigest } from './tree-digest.ts';

const SAME_SIZE_AND_MTIME = (file) => `cp -p ${file} ../was; printf X 1<>${file}; touch -r ../was ${file}`;

test.each([
  ['a new file', 'touch out/totals', false],
  ['a new folder', 'mkdir out/cache', false],
  ['a removed file', 'rm out/app', false],
  ['another mode', 'chmod +x out/app', false],
  ['another symlink target', 'ln -sfn main.c link', false],
  ['a binary with other content', SAME_SIZE_AND_MTIME('out/app'), false],
  ['an object with other content', SAME_SIZE_AND_MTIME('out/main.o'), false],
  ['a source with other content', SAME_SIZE_AND_MTIME('main.c'), false],
  ['a binary that was swapped back', 'mv out/app ../aside; cp ../aside out/app', true],
  ['a file that was created and removed', 'touch out/totals; rm out/totals', true],
])('after %s (%s), the tree counts as unchanged: %s', async (_, change, isUnchanged) => {
  const tree = project({ 'main.c': 'source' });
  const builtFromMs = fs.statSync(tree.path('main.c')).ctimeMs + 1;
  await tree.sh('sleep 0.02; mkdir out; echo code >out/app; echo code >out/main.o; ln -s out/app link');
  const built = await treeDigest(tree.root, builtFromMs);
  await tree.sh(change);
  expect((await treeDigest(tree.root, builtFromMs)) === built).toBe(isUnchanged);
});
