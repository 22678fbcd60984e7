import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { project, REPOSITORY } from './support/project.js';

/** Sources, and their profile in format 1, from GCC 12 and Clang 14. Every later release must open it as it is. */
function format1() {
  const app = project();
  fs.cpSync(path.join(REPOSITORY, 'test/fixtures/format-1'), app.root, { recursive: true });
  const manifest = JSON.parse(app.read('profile/profile.json'));
  const rewrite = (changes) =>
    app.write({ 'profile/profile.json': JSON.stringify({ ...manifest, ...changes }) });
  return { app, manifest, data: `profile/${manifest.data.file}`, rewrite };
}

const OPTIMIZE = ['optimize', '--profile', 'profile', '--', 'make'];

test('a profile of format 1 opens whole, also after git has given its manifest CRLF and an editor a byte order mark', async () => {
  const { app } = format1();
  app.write({ 'profile/profile.json': `\ufeff${app.read('profile/profile.json').replaceAll('\n', '\r\n')}` });
  const { result } = await app.pgokit(...OPTIMIZE);
  app.expectHot('app.map', 'by_gcc', 'by_clang');
  expect(result).toMatchObject({ match: 1, diagnostics: [], workloads: [{ name: './app', weight: 2 }] });
});

test.each([
  ['data that is cut short', ({ app, data }) => fs.truncateSync(app.path(data), 100), /truncated/],
  [
    'a manifest that is cut short',
    ({ app }) => fs.truncateSync(app.path('profile/profile.json'), 60),
    /truncated/,
  ],
  ['missing data', ({ app, data }) => fs.rmSync(app.path(data)), /lacks its file/],
  ['a later format', ({ rewrite }) => rewrite({ format: 2, data: 'elsewhere' }), /format 2, which is later/],
  [
    'a path outside it',
    ({ rewrite, manifest }) => rewrite({ data: { ...manifest.data, file: '../Makefile' } }),
    /outside itself/,
  ],
  [
    'a link to outside it',
    ({ app, data }) => app.sh(`mv ${data} moved && ln -s ../moved ${data}`),
    /outside itself/,
  ],
  ['a wrong field', ({ rewrite }) => rewrite({ workloads: 7 }), /`workloads`/],
])('a profile with %s is refused before any build', async (_, damage, cause) => {
  const fixture = format1();
  await damage(fixture);
  expect((await fixture.app.fails('bad-profile', ...OPTIMIZE)).message).toMatch(cause);
  expect(fixture.app.has('app')).toBe(false);
});

test("saving a profile harms none of the user's files in that folder", async () => {
  const { app } = format1();
  app.write({ 'kept/notes.txt': 'mine', 'taken/profile.json': '{ "name": "mine" }' });
  await app.pgokit('merge', 'profile', '--out', 'kept');
  await app.pgokit('merge', 'profile', 'kept', '--out', 'kept');
  expect(fs.readdirSync(app.path('kept'))).toHaveLength(3);
  await app.fails('bad-destination', 'merge', 'profile', '--out', 'taken');
  expect([app.read('kept/notes.txt'), app.read('taken/profile.json')]).toEqual([
    'mine',
    '{ "name": "mine" }',
  ]);
});

test('secrets that version 0.1 stored do not pass into a merged profile or a result', async () => {
  const { app, manifest, data, rewrite } = format1();
  const content = JSON.parse(gunzipSync(fs.readFileSync(app.path(data))));
  content.units[0].flags.push('-DAPI_KEY=sk_HIDDEN', '-DPIN=#0123abcd');
  const bytes = gzipSync(JSON.stringify(content));
  fs.writeFileSync(app.path(data), bytes);
  rewrite({
    workloads: [{ ...manifest.workloads[0], name: './app -u admin:HIDDEN' }],
    data: { ...manifest.data, sha256: createHash('sha256').update(bytes).digest('hex') },
  });
  await app.pgokit('merge', 'profile', 'profile', '--out', 'merged');
  const stored = await app.sh('zcat -f merged/* .pgokit/result.json');
  expect(stored).not.toMatch(/HIDDEN|0123abcd/);
  expect(stored).toContain('-DAPI_KEY=***');
});
