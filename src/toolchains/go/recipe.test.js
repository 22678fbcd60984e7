import fs from 'node:fs';
import { expect, test } from 'vitest';
import { needs } from '../../../test/support/needs.js';
import { project } from '../../../test/support/project.js';
import { goRecipes } from './recipe.ts';
import { go } from './family.ts';

/** Prints the size of the heap at which the next collection is due, in whole megabytes. */
const PROGRAM = `package main

import ("os"; "runtime"; "runtime/debug")

func main() {
	switch os.Getenv("CALL") {
	case "percent": debug.SetGCPercent(200)
	case "limit": debug.SetMemoryLimit(1 << 40)
	}
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	println(stats.NextGC / 1e6)
}
`;

test("go_heap adds its megabytes to the heap, keeps the build's overlay, and yields to every setting of the user", async () => {
  needs('go');
  const app = project({ 'hidden.txt': PROGRAM, 'own.json': '{"Replace": {"main.go": "hidden.txt"}}' });
  const settings = JSON.parse(await app.sh('go env -json'));
  const step = { go: { settings, folder: app.root, overlay: 'own.json' } };
  const args = ['build', '-overlay', 'own.json', '-o', 'app', 'main.go'];
  const job = goRecipes.follow(
    { toolchain: { family: go }, step, args, caches: [], changes: [] },
    { go_heap: 16 },
  );
  expect((await app.start('go', job.args, { GOGC: '800' }).done).said).toBe('');
  const goalWith = async (setting) => Number(await app.sh(`env -u GOGC ${setting} ./app 2>&1`));
  expect(await goalWith('')).toBe(4 + 16);
  for (const setting of ['GOGC=100', 'GOMEMLIMIT=1GiB', 'CALL=limit'])
    expect(await goalWith(setting), setting).toBe(4);
  expect(await goalWith('CALL=percent')).toBe(8);

  fs.writeFileSync(
    app.path('own.json'),
    JSON.stringify({ Replace: { [`${settings.GOROOT}/src/runtime/mgcpacer.go`]: 'hidden.txt' } }),
  );
  expect(() => goRecipes.follow({ step }, { go_heap: 16 })).toThrow(/does not know the collector/);
});
