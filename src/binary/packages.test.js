import { execSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { codeId } from './code-id.ts';
import { binariesIn } from './packages.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-packages-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));
const sh = (line) => execSync(line, { cwd: folder, stdio: 'pipe' });
const open = (name) => binariesIn(path.join(folder, name), fs.mkdtempSync(path.join(folder, 'open-')), {});

sh(`mkdir -p root/bin root/DEBIAN && echo text >root/readme
for n in 1 2; do echo "int main(void) { return $n; }" | cc -g -x c - -o app$n; done; strip app1 -o root/bin/app
printf 'Package: app\\nVersion: 1\\nArchitecture: all\\nMaintainer: a\\nDescription: a\\n' >root/DEBIAN/control`);

test.each([
  ['a.tar', 'tar cf a.tar root'],
  ['a.tar.xz', 'tar cJf a.tar.xz root'],
  ['a.whl', 'python3 -m zipfile -c a.whl root'],
  ['a.deb', 'dpkg-deb --build root a.deb'],
  ['a64.zip', `python3 -c "import zipfile as z; z.ZIP64_LIMIT = 0; z.main(['-c', 'a64.zip', 'root'])"`],
  ['app.xz', 'xz <root/bin/app >app.xz'],
  ['app.bz2', 'bzip2 <root/bin/app >app.bz2'],
  ['app.gz', 'gzip <root/bin/app >app.gz'],
])(
  'the stripped program in %s has the code of the one that was built, and of no other',
  async (name, pack) => {
    sh(pack);
    const members = await open(name);
    expect(members.map((member) => path.basename(member.name))).toEqual(['app']);
    expect(codeId(members[0].file)).toBe(codeId(path.join(folder, 'app1')));
    expect(codeId(members[0].file)).not.toBe(codeId(path.join(folder, 'app2')));
  },
);

test('a package that is cut short cannot be opened', async () => {
  sh(`tar czf b.tgz root && tar cJf b.txz root && python3 -m zipfile -c b.zip root && truncate -s 300 b.tgz b.txz b.zip
    tar cf b.tar root/bin/app && truncate -s 2000 b.tar && gzip -k b.tar`);
  for (const name of ['b.tgz', 'b.txz', 'b.zip', 'b.tar', 'b.tar.gz'])
    expect(await open(name), name).toBeUndefined();
});
