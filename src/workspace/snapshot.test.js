import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { loadProject } from '../config/project.js';
import { decodePath, systemPath } from '../system/file-names.js';
import { allWords } from '../system/shell-line.js';
import { pathsNamedThrough } from './outside-links.js';
import { Relocation } from './relocation.js';
import { cameWithSnapshot, copySnapshot, discardCopies, takeSnapshot } from './snapshot.js';

async function setUp(fill) {
  const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-test-')));
  onTestFinished(() => fs.rmSync(scratch, { recursive: true }));
  const at = (...parts) => path.join(scratch, ...parts);
  fs.mkdirSync(at('project'));
  fill(at('project'));
  const state = { privateFolder: (...parts) => at(...parts) };
  const snapshot = await takeSnapshot(await loadProject({ cwd: at('project') }), state, process.env);
  return { snapshot, at };
}

test('any bytes come back from their decoded form, and UTF-8 is left as it reads', () => {
  const piece = fc.oneof(fc.uint8Array({ maxLength: 3 }), fc.string({ unit: 'binary' }), fc.constant('/'));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const bytes = Buffer.concat(pieces.map((each) => Buffer.from(each)));
      expect(Buffer.from(systemPath(decodePath(bytes)))).toEqual(bytes);
    }),
  );
  expect(systemPath(decodePath(Buffer.from('é/\u{10080}')))).toBe('é/\u{10080}');
});

test('a file too large for the snapshot still reaches every copy as it was, or the run stops', async () => {
  const { snapshot, at } = await setUp((root) => {
    fs.writeFileSync(path.join(root, 'huge'), 'first');
    fs.truncateSync(path.join(root, 'huge'), 1e9);
  });
  const start = (root) => {
    const [descriptor, text] = [fs.openSync(path.join(root, 'huge')), Buffer.alloc(5)];
    fs.readSync(descriptor, text);
    fs.closeSync(descriptor);
    return text.toString();
  };
  const edit = (root) => fs.writeFileSync(path.join(root, 'huge'), 'later', { flag: 'r+' });
  const first = await copySnapshot(snapshot, at('a'));
  expect(fs.statSync(at('snapshot/pack')).size).toBe(0);
  edit(at('project'));
  const second = await copySnapshot(snapshot, at('b'));
  expect([start(second), cameWithSnapshot(snapshot, second, 'huge')]).toEqual(['first', true]);
  edit(second);
  expect([start(first), cameWithSnapshot(snapshot, second, 'huge')]).toEqual(['first', false]);
  expect(start(await copySnapshot(snapshot, at('b')))).toBe('first');
  [first, second].forEach(edit);
  await expect(copySnapshot(snapshot, at('b'))).rejects.toMatchObject({
    diagnostic: { id: 'changed-during-run' },
  });
});

test('a copy that was cut short, or whose record is damaged, is made whole by the next', async () => {
  const { snapshot, at } = await setUp((root) => {
    fs.writeFileSync(path.join(root, 'a'), 'whole');
    fs.writeFileSync(path.join(root, 'huge'), '');
    fs.truncateSync(path.join(root, 'huge'), 1e9);
  });
  await expect(copySnapshot(snapshot, at('copy'), AbortSignal.abort())).rejects.toThrow(/aborted/);
  fs.writeFileSync(at('copy.stamps'), 'not a record');
  const root = await copySnapshot(snapshot, at('copy'));
  expect([fs.readFileSync(`${root}/a`, 'utf8'), fs.statSync(`${root}/huge`).size]).toEqual(['whole', 1e9]);
  await discardCopies([at('copy'), at('snapshot')]);
  expect(fs.readdirSync(at())).toEqual(['project']);
});

test.each([
  ['./app data', ['t/data']],
  ['./app ./data/a/*.txt <data/b', ['t/data/a', 't/data/b']],
  ['cc -Idata/include "data/x-$N"', ['t/data/include', 't/data']],
  ['./app metadata data.txt my-data data/../x', []],
])('%s names %j through the link t/data', (command, names) => {
  expect(pathsNamedThrough('t/data', allWords(command))).toEqual(names);
});

test.each([
  [
    '/src',
    'Makefile',
    'A = -I/src $(TOP)/src /usr/src /src2 $(DESTDIR)/src/x',
    'A = -I/copy $(TOP)/src /usr/src /src2 $(DESTDIR)/copy/x',
  ],
  ['/app', 'run', '#!/bin/sh\necho GET /app', undefined],
  [
    '/my/app',
    'run',
    '#!/bin/sh\n/my/app/x /my/app/videos/1 "$d"/my/app',
    '#!/bin/sh\n/copy/x /my/app/videos/1 "$d"/my/app',
  ],
  ['/my/café', 'env', 'TOP=/my/café\r\n', 'TOP=/copy\r\n'],
  ['/my/app', 'build.txt', 'all: ; cd /my/app', 'all: ; cd /copy'],
  ['/my/app', 'input', 'TOP=/my/app', undefined],
  ['/my/app', 'config.h', '#define DATA "/my/app/share"', undefined],
])('in %s, the file %s with %j becomes %j', (root, base, text, expected) => {
  const commands = ['. ./env && make -j2 -f build.txt && find . input'];
  const relocation = new Relocation(root, commands, {}, (name) => name.startsWith('videos'));
  const [file, content] = [{}, Buffer.from(text)];
  relocation.inspect(file, base, content);
  relocation.decide();
  expect(relocation.applies(file) ? relocation.rewrite(file, content, '/copy').toString() : undefined).toBe(
    expected,
  );
});
