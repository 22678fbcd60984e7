import path from 'node:path';
import { programName } from '../../system/platform.js';
import { runtimeFile } from '../../system/runtime-files.js';
import type { Family } from '../family.js';
import { addGoFlags, parseGoCommand, parseGoFlags } from './arguments.js';
import { isMark, mustRunUnchanged } from './cgo.js';
import { askSettings } from './listing.js';
import { planGo } from './plan.js';
import { goRecipes } from './recipe.js';

const COMMANDS = /^go(1\.\d+(\.\d+|rc\d+)?)?$/;

/** Go inlines `step` only if a profile shows that its call is hot, and `-m` makes Go print what it inlines. */
const PROBE_PROGRAM = {
  file: 'sample.go',
  text: `package main

import "os"

var sum uint32

func step(x uint32) uint32 {
${'\tx = (x^x>>15)*2246822519 + 1\n'.repeat(16)}\treturn x
}

func main() {
	for n := 0; n < 10_000_000; n++ {
		sum = step(sum)
	}
	os.Exit(0)
}
`,
  args: (output: string) => ['build', '-gcflags=-m', '-o', output, 'sample.go'],
};

export const go: Family = {
  name: 'go',
  commands: COMMANDS,
  languages: ['go'],

  async identify(ask, file) {
    // Run `env` only on a program named like go: another tool might take the word for a file name.
    const settings = COMMANDS.test(programName(path.basename(file))) ? await askSettings(ask) : undefined;
    const version = settings && /go(\d+(?:\.\d+)+)/.exec(settings.GOVERSION)?.[1];
    if (!settings || !version) return undefined;
    const { GOVERSION, GOHOSTOS: GOOS, GOHOSTARCH: GOARCH } = settings;
    // Pin the release, because a go.mod may have selected one other than the installed one.
    const GOTOOLCHAIN = COMMANDS.test(GOVERSION) ? GOVERSION : 'local';
    return {
      version,
      triple: `${GOARCH.replace(/^386$/, 'x86')}-${GOOS}`,
      env: { GOTOOLCHAIN, GOOS, GOARCH, GOFLAGS: '-buildvcs=false', GOWORK: 'off' },
    };
  },

  plan: () => [],
  driver: { plan: planGo, mustRunUnchanged, isMark },
  addFlags: addGoFlags,
  addLinkerWords: (args) => [...args],
  optimizer: {
    parse: (words) => parseGoCommand(words)?.parsed ?? parseGoFlags(words),
    without: () => Promise.resolve({ problem: 'has no optimizations that can be named', known: [] }),
    lowerLevels: () => [],
    noOptimization: '-gcflags=-N',
    remediesFor: () => [],
    runsBeforeProfiling: () => false,
  },
  recipes: goRecipes,
  profiling: {
    format: 'pprof',
    probeProgram: PROBE_PROGRAM,
    silence: [],
    fitsEveryTarget: true,
    runtime: () => Promise.resolve(runtimeFile('go/profiler.go')),
    runtimeAdvice: () =>
      'pgokit adds to the package runtime/pprof, which this Go may have changed. Use another release of Go.',
  },
};
