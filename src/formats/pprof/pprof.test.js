import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { needs } from '../../../test/support/needs.js';
import { project } from '../../../test/support/project.js';
import { addGoFlags, parseGoCommand } from '../../toolchains/go/arguments.ts';
import { go } from '../../toolchains/go/family.ts';
import { PprofApplier } from './apply.ts';
import { PackageSource } from './call-sites.ts';
import { mergePprof } from './counts.ts';
import { parsePprof, printPprof } from './files.ts';
import { movedSymbol, splitSymbol, symbolParts } from './symbols.ts';

const edgesOf = (functions) =>
  functions.flatMap(({ name, calls }) => calls.map((call) => [name, ...call].join(' '))).sort();

test('what is printed is read back', () => {
  const name = fc.constantFrom('main.a', 'main.(*T).b', 'x.y/é.c[go.shape.int]');
  const call = fc.tuple(fc.integer({ min: -50, max: 5000 }), name, fc.integer({ min: 1, max: 2 ** 50 }));
  const calls = fc.uniqueArray(call, { selector: ([offset, callee]) => offset + callee });
  const functions = fc.uniqueArray(fc.record({ name, file: fc.constant('a.go'), calls }), {
    selector: (fn) => fn.name,
  });
  fc.assert(
    fc.property(functions, (given) => {
      expect(edgesOf(parsePprof(printPprof(given)).functions)).toEqual(edgesOf(given));
    }),
  );
});

test("Go takes the same calls from the compiler's own profile as from pgokit's copy of it", () => {
  needs('go');
  const app = project();
  const runGo = (...args) => execFileSync('go', args, { encoding: 'utf8', maxBuffer: 1 << 28 });
  const original = `${runGo('env', 'GOROOT').trim()}/src/cmd/compile/default.pgo`;
  const { functions } = parsePprof(fs.readFileSync(original));
  fs.writeFileSync(app.path('copy.pgo'), printPprof(functions.map((fn) => ({ ...fn, file: fn.path }))));
  const [theirs, ours] = [original, app.path('copy.pgo')].map((file) => {
    const edges = [...runGo('tool', 'preprofile', '-i', file).matchAll(/^(.*\n.*\n-?\d+) (\d+)$/gm)];
    const total = edges.reduce((sum, [, , weight]) => sum + Number(weight), 0);
    // The compiler profiled itself with runtime/pprof, whose own work pgokit leaves out.
    return new Map(edges.map(([, edge, weight]) => [edge, weight / total]));
  });
  expect(theirs.size).toBeGreaterThan(1000);
  expect([...ours.keys()].filter((edge) => !theirs.has(edge))).toEqual([]);
  const distance = [...theirs].reduce(
    (sum, [edge, share]) => sum + Math.abs(share - (ours.get(edge) ?? 0)),
    0,
  );
  expect(distance).toBeLessThan(0.01);
});

test('a function of the standard library is found where another package defines it, and not once it is gone', async () => {
  const app = project({ 'runtime/map.go': 'package runtime\n\nfunc mapaccess2() bool\n' });
  const functions = [
    { name: 'runtime.mapaccess2', file: 'maps/map.go', calls: [[20, 'runtime.memhash', 1]] },
    { name: 'runtime.evacuate', file: 'runtime/map.go', calls: [[1, 'runtime.memhash', 1]] },
  ];
  const packages = [{ path: 'runtime', folder: app.path('runtime'), files: ['map.go'], isStandard: true }];
  const step = { runsProgram: true, go: { packages } };
  const job = { toolchain: { family: go }, args: ['run'], changes: [], caches: [], step };
  const { facts } = await new PprofApplier({ functions }, app.scratch).compile(job, {}, () => ({
    status: 0,
  }));
  expect(facts.usage).toEqual({ used: [0], mismatched: [1] });
});

test('a weight scales the time, and not the number of samples', () => {
  const item = { functions: [{ name: 'main.a', file: 'a.go', calls: [[1, 'main.b', 10]] }], samples: 1 };
  const sum = mergePprof([
    { item, factor: 1 },
    { item, factor: 2.5 },
  ]);
  expect([edgesOf(sum.functions), sum.samples]).toEqual([['main.a 1 main.b 35'], 2]);
});

test('symbols are taken apart', () => {
  const name = 'gopkg.in/yaml%2ev3.(*Tree[go.shape.struct { a/b.c []int }]).Walk.func1';
  expect(splitSymbol(name).package).toBe('gopkg.in/yaml.v3');
  expect(symbolParts(name)).toEqual(['Tree', 'Walk', 'func1']);
  expect(movedSymbol(movedSymbol(name, 'gopkg.in/yaml.v3', 'main'), 'main', 'gopkg.in/yaml.v3')).toBe(name);
  expect(['type:.eq.a/b.T', 'gogo'].map((each) => splitSymbol(each).package)).toEqual(['', '']);
});

const SOURCE = `package p
var table = map[string]func(){"}": func() {
	first()
}}
func (t *Tree[K]) Walk(visit func()) { /* {
*/	defer t.Unlock()
	step(\`
\`)
	visit()
	each(func() {
		inner()
	})
}
`;

test.each([
  ['p.(*Tree[go.shape.int]).Walk', 2, 'p.step', true],
  ['p.(*Tree[go.shape.int]).Walk', 1, 'p.step', false],
  ['p.(*Tree[go.shape.int]).Walk', 4, 'p.step', false],
  ['p.(*Tree[go.shape.int]).Walk', 4, 'q.callback', true],
  ['p.(*Tree[go.shape.int]).Walk', 8, 'sync.(*Mutex).Unlock', true],
  ['p.(*Tree[go.shape.int]).Walk', 9, 'runtime.memmove', false],
  ['p.(*Tree[go.shape.int]).Walk.func1', 1, 'p.inner', true],
  ['p.(*Tree[go.shape.int]).Walk.func1', 2, 'p.inner', false],
  ['p.init.func1', 1, 'p.first', true],
  ['p.Walk', 2, 'p.step', undefined],
])('in %s, line %i calls %s: %s', (name, offset, callee, isPlaced) => {
  const placed = new PackageSource([SOURCE]).placedCalls(name, [[offset, callee, 1]]);
  expect(placed && placed.length === 1).toBe(isPlaced);
});

test.each([
  ['build -o out -tags a ./x ./y', './x ./y', 'build -o out -tags a NEW ./x ./y'],
  ['-C sub build --ldflags=-s -- ./x', './x', '-C sub build --ldflags=-s NEW -- ./x'],
  ['run -race . -o a.go', '.', 'run -race NEW . -o a.go'],
  ['run a.go b.go input c.go', 'a.go b.go', 'run NEW a.go b.go input c.go'],
  ['test ./x -bench . -args ./y', './x', 'test NEW ./x -bench . -args ./y'],
  ['test -v -own value', '', 'test -v NEW -own value'],
])('go %s', (line, packages, added) => {
  const words = line.split(' ');
  expect(
    parseGoCommand(words)
      .packages.map(({ value }) => value)
      .join(' '),
  ).toBe(packages);
  expect(addGoFlags(words, ['NEW']).join(' ')).toBe(added);
});
