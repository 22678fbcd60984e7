// The pprof format: sampled CPU profiles, which Go's compiler reads.
import fs from 'node:fs';
import path from 'node:path';
import { sum } from '../../base/collections.js';
import { Failure } from '../../base/diagnostic.js';
import { readRange } from '../../system/files.js';
import { toolchainLabel, unsupported } from '../../toolchains/family.js';
import { mainFolders } from '../../toolchains/go/listing.js';
import { countsIn, type CompilerFormat, type ProbeProgram, type Trained } from '../format.js';
import { PprofApplier } from './apply.js';
import { collectPprof, RAW_FORMAT } from './collect.js';
import { mergePprof, pprofSchema, programFunctions, weightOf, type PprofCounts } from './counts.js';
import { isGzip, isSigned, parsePprof, printPprof, shortPath } from './files.js';
import { instrumentGo } from './instrument.js';

/** Earlier minor versions lack the package internal/runtime/exithook. */
const OLDEST_GO = 23;
/** Go applies a file of this name automatically, if it is in the folder of a main package. */
const EXPORTED = 'default.pgo';

export const pprof: CompilerFormat<PprofCounts> = {
  name: RAW_FORMAT,
  schema: pprofSchema,
  empty: { functions: [] },
  collect: (source) => Promise.resolve(collectPprof(source)),
  copied: {
    suffix: '.pprof',
    isLocal: (name) => !name.includes('/'),
    read: (files, source) => Promise.resolve(collectPprof(source, files)),
  },
  merge: mergePprof,
  total: ({ functions }) => sum(functions, ({ calls }) => weightOf(calls)),
  functions: (counts) =>
    programFunctions(counts).map(({ name, calls, origin }) => ({
      name,
      symbol: name,
      checksum: origin?.digest ?? '',
      counts: calls.map(([, , weight]) => weight),
      unit: origin?.unit,
      source: origin?.source,
    })),
  // With 300 samples, a call that takes 1% of the time is sampled with a probability of 95%.
  sampling: { taken: ({ samples }) => samples, enough: 300, perSecond: 100 },
  unsaved: {
    marker: '-go',
    advice:
      'A Go program cannot save at a panic, or at a signal that it does not handle. To keep all its samples, let it end by `os.Exit` or a return from `main`, or start it with `serve` if it is a server.',
  },

  rulesOut: (toolchain) =>
    Number(toolchain.version.split('.')[1]) < OLDEST_GO
      ? `${toolchainLabel(toolchain)} is older than Go 1.${OLDEST_GO}`
      : undefined,
  probe,
  lacks: (_family, { countsLines }) =>
    countsLines ? unsupported('samples do not count lines; Go has `go build -cover` for that') : undefined,
  instrument: instrumentGo,
  compilesItsRuntime: true,
  apply: ({ profile, folder }) => new PprofApplier(countsIn(profile, pprof), folder),
  export: ({ profile, tree, place }, toolchain) =>
    Promise.resolve({
      files: new Map([[EXPORTED, printPprof(countsIn(profile, pprof).functions)]]),
      flags: (folder) => [`-pgo=${path.join(folder, EXPORTED)}`],
      isSigned,
      usualFolders: () => mainFolders((args) => toolchain.ask(args, tree.root, place.env)),
    }),
  recognizes,
  open,
};

async function probe(program: ProbeProgram): ReturnType<CompilerFormat['probe']> {
  const probed = { rawFormat: RAW_FORMAT, runtime: program.runtime };
  const trained = await program.collect(probed);
  const main = countsIn(trained, pprof).functions.find(({ name }) => name === 'main.main');
  const hot = main?.calls.find(([, callee]) => callee === 'main.step');
  // Only the exit hook marks a process as saved.
  if (!main || !hot || program.raw.unsavedProcesses().length > 0) return 'no-counts';
  // Apply a constant profile, so that later probes find the standard library in Go's build cache.
  const steady: PprofCounts = { functions: [{ ...main, calls: [[hot[0], hot[1], 1]] }] };
  const outcomes = await program.apply({ ...trained, counts: { [RAW_FORMAT]: steady } }, probed);
  return outcomes.some(({ stderr }) => stderr.includes('inlining call to step')) ? probed : 'ignored';
}

/** Go gzips its profiles. An uncompressed one begins with the protobuf tag of `sample_type` or `time_nanos`. */
function recognizes(file: string): boolean {
  const start = readRange(file, 0, 2);
  return isGzip(start) || start[0] === 0x0a || start[0] === 0x48 || /\.(pprof|pgo)$/.test(file);
}

function open(file: string): Promise<Pick<Trained, 'settings' | 'counts'>> {
  try {
    const { functions, samples } = parsePprof(fs.readFileSync(file));
    const shortened = functions.map((fn) => ({ name: fn.name, file: shortPath(fn.path), calls: fn.calls }));
    const counts = { [RAW_FORMAT]: mergePprof([{ item: { functions: shortened, samples }, factor: 1 }]) };
    return Promise.resolve({ settings: { valueProfiling: true, atomic: false }, counts });
  } catch (cause) {
    const message = `${file} cannot be read as a pprof profile: ${(cause as Error).message}.`;
    const fix =
      'Name a complete CPU profile, such as one from /debug/pprof/profile or `go test -cpuprofile`. Unpack a compressed profile of any other kind.';
    return Promise.reject(new Failure('bad-profile', message, fix));
  }
}
