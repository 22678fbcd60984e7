// Go compiles its runtime again for each new profile, so each project here is trained once and asked much.
import fs from 'node:fs';
import { beforeEach, expect, test } from 'vitest';
import { parsePprof, printPprof } from '../src/formats/pprof/files.js';
import { needs } from './support/needs.js';
import { OUT, project } from './support/project.js';

beforeEach(() => needs('go'));

/** `step` is too large for Go to inline, unless a profile shows that its call is hot. */
const kernel = (step, work) => `
func ${step}(x uint32) uint32 {
${'\tx = (x^x>>15)*2246822519 + 1\n'.repeat(16)}\treturn x
}

//go:noinline
func ${work}(rounds int) (x uint32) {
	for n := 0; n < rounds; n++ {
		x = ${step}(x)
	}
	return x
}
`;

/** Go's compiler is about 15% faster when it collects garbage less often. */
const FASTER_COMPILER = { GOGC: '800' };

const MODULE = { 'go.mod': 'module example.com/app\n\ngo 1.23\n' };

/** An inlined function keeps its name in Go's own tables, but has no symbol. */
const hasSymbol = async (app, program, name) =>
  (await app.sh(`nm ${program}`)).split('\n').some((line) => line.endsWith(` ${name}`));

async function expectInlined(app, program, caller, callee) {
  expect(await hasSymbol(app, program, caller), caller).toBe(true);
  expect(await hasSymbol(app, program, callee), callee).toBe(false);
}

const TOOLS = {
  ...MODULE,
  Makefile: `export GOFLAGS = -tags=release -trimpath
all: ; go build -ldflags '-X main.version=1.2' -overlay overlay.json -pgo=off -o bin/ ./cmd/...
bench: ; go test -vet=off -run=NONE -bench=. -benchtime=100x ./cmd/tool
try: ; go run ./cmd/tool || true
`,
  'overlay.json': '{ "Replace": { "cmd/tool/edition.go": "edition.txt" } }',
  'edition.txt': 'package main\n\nfunc init() { edition = "overlaid" }\n',
  'lib/lib.go': `package lib\n${kernel('step', 'Work')}`,
  'cmd/tool/release.go': '//go:build release\n\npackage main\n\nfunc init() { kind = "release" }\n',
  'cmd/tool/main.go': `package main

import (
	"bytes"
	"example.com/app/lib"
	"fmt"
	"os"
	"runtime/pprof"
)

var version, edition, kind string

func main() {
	pprof.StopCPUProfile()
	var own bytes.Buffer
	first, second := pprof.StartCPUProfile(&own), pprof.StartCPUProfile(&own)
	sum := lib.Work(15_000_000)
	pprof.StopCPUProfile()
	fmt.Println(version, edition, kind, sum, first, second, own.Len() > 0)
	if len(os.Args) > 1 {
		fmt.Println(rare(len(os.Args)))
	}
	if first != nil || second == nil || own.Len() == 0 {
		os.Exit(1)
	}
	os.Exit(3)
}
${kernel('rareStep', 'rare')}`,
  'cmd/tool/main_test.go': `package main

import "testing"

func BenchmarkRare(b *testing.B) {
	for n := 0; n < b.N; n++ {
		rare(1_000_000)
	}
}
`,
  // It leaves SIGTERM to kill it, and takes SIGUSR1 as a request.
  'cmd/server/main.go': `package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, syscall.SIGUSR1)
	os.WriteFile("pid", fmt.Append(nil, os.Getpid()), 0o666)
	for range requests {
		os.WriteFile("answer", fmt.Append(nil, serve(100_000_000)), 0o666)
	}
}
${kernel('serveStep', 'serve')}`,
  'pgokit.toml': `build = "make"

[[train]]
run = "bin/tool"
status = 3

[[train]]
run = "make bench"
verify = "status"

[[train]]
serve = "bin/server"
ready = "test -s pid"
run = "kill -USR1 $(cat pid); until test -s answer; do sleep 0.1; done; cat answer; rm pid answer"

# Its program has the name of the delivered one, and other code.
[[bench]]
run = "make try"
`,
};

test('Go programs under a makefile are trained by a run, a benchmark and a server, with no edit', async () => {
  const app = project(TOOLS, { env: FASTER_COMPILER });
  const { result } = await app.optimizes('--save-profile', '../saved');
  const [tool, server] = [`${OUT}/bin/tool`, `${OUT}/bin/server`];
  await expectInlined(app, tool, 'example.com/app/lib.Work', 'example.com/app/lib.step');
  await expectInlined(app, tool, 'main.rare', 'main.rareStep');
  await expectInlined(app, server, 'main.serve', 'main.serveStep');
  expect(await app.sh(`${tool} || true`)).toMatch(
    /^1\.2 overlaid release \d+ <nil> cpu profiling already in use true/,
  );
  expect(await app.sh(`go version -m ${tool}`)).toContain('-trimpath=true');
  expect(app.read(tool)).not.toContain('pgokitAtExit');
  expect(result.match).toBe(1);
  expect(app.unit('lib/lib.go')).toMatchObject({ language: 'go', profile: 'used' });
  const ids = result.diagnostics.map(({ id }) => id);
  for (const id of ['killed-outright', 'install-undone', 'escaped-code', 'workload-ran-nothing'])
    expect(ids).not.toContain(id);
  // On a busy machine the repeats run out of time, and it is a warning that counts them.
  expect(result.diagnostics.map(({ message }) => message).join('\n')).toMatch(
    /`bin\/tool` is .* in \d+ runs/,
  );

  // Lines above a function cost nothing. A line above its hot call costs that call, as the program shows.
  app.edit('cmd/server/main.go', 'package main', '// A comment.\npackage main');
  app.edit('lib/lib.go', '\tfor n := 0', '\t// A comment.\n\tfor n := 0');
  const stale = (await app.pgokit('optimize', '--profile', '../saved')).result;
  await expectInlined(app, 'bin/server', 'main.serve', 'main.serveStep');
  expect(await hasSymbol(app, 'bin/tool', 'example.com/app/lib.step')).toBe(true);
  expect(stale.lost).toMatchObject([{ function: 'example.com/app/lib.Work', source: 'lib/lib.go' }]);
  expect(stale.match).toBeCloseTo(1 - stale.lost[0].share);
  expect(app.diagnostic('source-changed').message).toContain('lib/lib.go');

  // A pprof file has no record of its sources, as one from production has none, and loses the same call.
  await app.pgokit('export', 'profile', '--profile', '../saved', '--out', 'cmd/server');
  const plain = (await app.pgokit('optimize', '--profile', 'cmd/server/default.pgo')).result;
  expect(plain.lost[0].function).toBe('example.com/app/lib.Work');
  expect(plain.hottest.map((each) => each.function)).toContain('main.serve');
  expect(plain.lost.map((each) => each.function)).not.toContain('main.serve');
  await app.sh('go build -tags=release -trimpath -o by-itself ./cmd/server');
  await expectInlined(app, 'by-itself', 'main.serve', 'main.serveStep');
  await app.pgokit('export', 'profile', '--profile', '../saved', '--out', 'cmd/server');
  app.write({ 'cmd/tool/default.pgo': 'from production' });
  await app.exits(1, 'export', 'profile', '--profile', '../saved', '--out', 'cmd/tool');
  expect(app.read('cmd/tool/default.pgo')).toBe('from production');
});

test('with cgo both halves are optimized, and no instrumented C is left in the cache of Go', async () => {
  const app = project(
    {
      ...MODULE,
      'last.c': `unsigned last_work(unsigned x) {
  for (unsigned i = 0; i < 300000; i++) x = x % 97 ? x * 5 + i : x / 97;
  return x;
}
`,
      'main.go': `package main

// unsigned last_work(unsigned);
import "C"

func main() { println(C.last_work(C.uint(work(30_000_000)))) }
${kernel('step', 'work')}`,
    },
    { env: { ...FASTER_COMPILER, CGO_CFLAGS: '-O2 -ffunction-sections' } },
  );
  // Go's own programs are static, and here neither it nor the compiler is found on PATH.
  const build =
    'CC=/usr/bin/gcc "$(go env GOROOT)/bin/go" build -ldflags="-extldflags=-Wl,--unique=.text.hot.*" -o app .';
  const { result } = await app.optimizes('--build', build, '--train', './app');
  await expectInlined(app, `${OUT}/app`, 'main.work', 'main.step');
  expect(await app.sh(`readelf -SW ${OUT}/app`)).toContain('.text.hot.last_work');
  app.expectPlain(`${OUT}/app`);
  expect(result.languages.map(({ language, match }) => [language, match]).sort()).toEqual([
    ['c', 1],
    ['go', 1],
  ]);
  expect(result.units.map(({ source }) => source).join()).not.toContain('runtime/cgo');

  // `go list` is no step of a build, but compiles the C code into the cache all the same.
  await app.pgokit('instrument', '--', 'go list -export . && go build -o app .');
  expect(app.read('app')).toContain('GCOV_PREFIX');
  await app.sh('go build -o plain .');
  app.expectPlain('plain');
});

test('an instrumented program keeps its signals, and writes where PGOKIT_COUNTS says', async () => {
  const app = project({
    'main.go': `package main

import (
	"os"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Minute)
	}
	os.Chdir("/")
}
`,
  });
  // A release that a go.mod asks for lies in the module cache, where Go allows no overlay.
  await app.sh('mkdir ../modules && ln -s "$(go env GOROOT)" ../modules/go');
  Object.assign(app.env, { GOMODCACHE: app.path('../modules'), GOROOT: app.path('../modules/go') });
  await app.pgokit('instrument', '--', 'go build main.go');
  expect(app.read('main')).toContain(`counts-${JSON.parse(app.read('.pgokit/raw-folder.json'))}`);
  expect(await app.start('./main', ['die']).done).toMatchObject({ signal: 'SIGTERM', said: '' });
  expect(await app.sh('PGOKIT_COUNTS=../counts ./main; ls ../counts/*')).toMatch(/^files\ngo-\S+\.pprof\n$/);
  await app.start(app.env.PGOKIT, ['train', '--', './main']).done;
  expect(app.diagnostic('training-too-short').message).toContain('too short for a sampled profile');
  await app.start(app.env.PGOKIT, ['train', '--', 'sh', '-c', './main die || true']).done;
  const unsaved = app.result().diagnostics.find(({ id }) => /^(killed-outright|counts-unsaved)$/.test(id));
  expect(unsaved.fix).toContain('`os.Exit`');
});

test("saves go on during a program's own CPU profile, which stays whole", async () => {
  const app = project({
    'main.go': `package main

import (
	"os"
	"path/filepath"
	"runtime/pprof"
	"time"
)

func main() {
	own, _ := os.Create("own.pprof")
	pprof.StartCPUProfile(own)
	sum := before(20_000_000)
	known := saves()
	for tries := 0; saves() == known; tries++ {
		if tries == 600 {
			panic("nothing is saved")
		}
		time.Sleep(100 * time.Millisecond)
	}
	println(sum, after(20_000_000))
	pprof.StopCPUProfile()
}

func saves() int {
	files, _ := filepath.Glob("../counts/*/*.pprof")
	return len(files)
}
${kernel('beforeStep', 'before')}${kernel('afterStep', 'after')}`,
  });
  await app.pgokit('instrument', '--', 'go build main.go');
  await app.sh('PGOKIT_COUNTS=../counts PGOKIT_SAVE_EVERY=1 ./main');
  const { functions } = parsePprof(fs.readFileSync(app.path('own.pprof')));
  expect(functions.map(({ name }) => name)).toEqual(expect.arrayContaining(['main.before', 'main.after']));
});

test('a file that is no CPU profile is refused with the cause', async () => {
  const app = project({ ...MODULE, 'cut.pprof': '\n\x7fabc' });
  const error = await app.fails('bad-profile', 'run', '--build', 'go build', '--profile', 'cut.pprof');
  expect(error.message).toContain('cannot be read as a pprof profile');
});

test('BOLT is refused as soon as the baseline shows only Go programs', async () => {
  const app = project({
    ...MODULE,
    'main.go': 'package main\n\nfunc main() {}\n',
    'pgokit.toml': 'build = "go build -o app ."\n[[train]]\nrun = "./app"\n[recipe]\nbolt = true\n',
  });
  const { message } = await app.fails('bad-recipe', 'run', '--no-measure');
  expect(message).toMatch(/BOLT cannot rearrange Go programs.*: app\./);
  expect(
    app
      .result()
      .stages.map(({ name }) => name)
      .join(),
  ).not.toMatch(/instrumented|training/);
});

test('counts from elsewhere in which no sample fell are said to be too short', async () => {
  const app = project({ ...MODULE, 'main.go': 'package main\n\nfunc main() {}\n' });
  await app.pgokit('instrument', '--', 'go build -o app .');
  // Now and then a sample falls even in a program that does nothing.
  let said = '';
  for (let attempt = 0; attempt < 20 && !said.includes('error['); attempt++)
    said = await app.sh(
      `PGOKIT_COUNTS=../${attempt} ./app; "$PGOKIT" train --from ../${attempt} 2>&1 || true`,
    );
  expect(said).toContain('error[training-too-short]');
});

test("with no --out, the profile is exported to the project's one main package", async () => {
  const main = 'package main\nimport _ "example.com/not/downloaded"\nfunc main() {}\n';
  const app = project({ ...MODULE, 'lib/lib.go': 'package lib\n', 'cmd/server/main.go': main });
  const calls = [[1, 'main.step', 5]];
  fs.writeFileSync(app.path('cpu.pprof'), printPprof([{ name: 'main.main', file: 'main.go', calls }]));
  const command = ['export', 'profile', '--profile', 'cpu.pprof', '--compiler', 'go'];
  await app.pgokit(...command);
  const { functions } = parsePprof(fs.readFileSync(app.path('cmd/server/default.pgo')));
  expect(functions.find(({ name }) => name === 'main.main').calls).toEqual(calls);

  app.write({ 'cmd/tool/main.go': main });
  expect((await app.exits(2, ...command)).said).toContain('several main packages: cmd/server');
});
