// The BOLT refinement: one profile for each linked file, keyed by the file's name in the tree.
import fs from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { sum } from '../../base/collections.js';
import { Failure, note } from '../../base/diagnostic.js';
import { shortDigest } from '../../base/digest.js';
import { listSome } from '../../base/wording.js';
import { elfSection } from '../../binary/elf.js';
import { wholeFile } from '../../binary/extents.js';
import { statOf, writeWhole } from '../../system/files.js';
import { shellCommand } from '../../system/host.js';
import { seedIn } from '../../toolchains/families.js';
import { runsNatively } from '../../toolchains/emulators.js';
import { mergeBy, piecesOf, type Scaled } from '../counts.js';
import { countsIn, type Refinement } from '../format.js';
import { mergeFdata, totalOfFdata } from './fdata.js';
import { boltLayer, holdsGo, rewrittenFunctions } from './link.js';
import { isRecordedProfile, recordedName } from './recorded.js';
import { BOLT_ADVICE, findBolt, KEEP_BOLT_TABLES, ORDER_OF_FUNCTIONS, requireBolt } from './tools.js';

/** Identical code folding is left out, because it would give different functions the same address. */
const REARRANGE = [
  '-reorder-blocks=ext-tsp',
  ORDER_OF_FUNCTIONS,
  '-split-functions',
  '-split-all-cold',
  '-split-eh',
];
/** With these options, a separate process writes the counts every second. */
const WRITE_BY_TIMER = [
  '-instrumentation-sleep-time=1',
  '-instrumentation-no-counters-clear',
  '-instrumentation-wait-forks',
];
/** Waits for that process's next write, before the workload's processes are stopped. */
const OUTLAST_TIMER = '"$@"; status=$?; sleep 2; exit $status';

const countsPrefix = (output: string) => `bolt-${shortDigest(output)}`;

function* contentsOf(files: readonly string[]): Generator<Scaled<string>> {
  for (const file of files) yield { item: fs.readFileSync(file, 'utf8'), factor: 1 };
}

export const bolt: Refinement<Record<string, string>> = {
  name: 'bolt',
  ingredient: 'bolt',
  title: 'BOLT',
  schema: z.record(z.string(), z.string()),
  empty: {},

  collect({ raw, entries }) {
    const written = raw.files().filter((file) => statOf(file)?.size);
    const counts: Record<string, string> = {};
    for (const { output } of entries.filter(({ link }) => link)) {
      const files = written.filter((file) => path.basename(file).startsWith(countsPrefix(output)));
      if (files.length > 0) counts[output] = mergeFdata(contentsOf(files));
    }
    return Promise.resolve(counts);
  },

  merge: (parts) =>
    Object.fromEntries(
      mergeBy(
        piecesOf(parts, (counts) => Object.entries(counts)),
        ([output]) => output,
        ([output], all): [string, string] => [output, mergeFdata(piecesOf(all, ([, text]) => [text]))],
      ),
    ),

  total: (counts) => sum(Object.values(counts), totalOfFdata),

  suits({ target, hasLinks, env }) {
    const isSupported = target.os === 'linux' && /^(x86_64|aarch64)$/.test(target.arch);
    if (!hasLinks || !isSupported || !runsNatively(target)) return false;
    const message =
      'BOLT is not installed, so it is not tried. It can add a few percent, most of all to large programs.';
    return findBolt(env) ? true : note('tool-missing', message, BOLT_ADVICE);
  },

  tools: (env) => ({ strip: [requireBolt(env).strip, KEEP_BOLT_TABLES] }),

  // BOLT saves at exit(), which a killed server or a program that calls `_exit` never reaches.
  ways: (hasServer) => (hasServer ? ['by-timer'] : ['at-exit', 'by-timer']),

  instrument: (setting, way) =>
    boltLayer(setting, (output) => ({
      options: [
        '-instrument',
        `-instrumentation-file=${path.join(setting.raw.path, countsPrefix(output))}`,
        // Without the pid in the name, each process would overwrite the previous one's counts.
        ...(way === 'by-timer' ? WRITE_BY_TIMER : ['-instrumentation-file-append-pid']),
      ],
    })),

  wrap: (argv, way) => (way === 'by-timer' ? [...shellCommand(OUTLAST_TIMER), 'sh', ...argv] : argv),

  failureId: 'bolt-failed',
  rewrittenFunctions,

  refusal(files) {
    if (files.length === 0 || !files.every(holdsGo)) return undefined;
    const message = `BOLT cannot rearrange Go programs, and the build makes no others: ${listSome(files.map((file) => path.basename(file)))}.`;
    return new Failure('bad-recipe', message, 'Remove `bolt` from the recipe.');
  },

  noCounts: () =>
    new Failure('bolt-failed', "No program wrote BOLT's counts.", 'Remove `bolt` from the recipe.'),

  apply(setting) {
    const counts = new Map(Object.entries(countsIn(setting.profile, bolt)));
    return boltLayer(setting, (output, { flags }) => {
      // Cargo's file name for a program changes with its version, so also match by the crate's seed.
      const seed = seedIn(flags);
      const earlier = setting.profile.units.filter(
        (unit) => seed !== undefined && seedIn(unit.flags) === seed,
      );
      const of = [output, ...earlier.map((unit) => unit.output), recordedName(output)].find((name) =>
        counts.has(name),
      );
      // A file that the training did not run is linked as usual.
      if (of === undefined) return undefined;
      const text = counts.get(of) ?? '';
      const isRecorded = isRecordedProfile(text);
      const file = path.join(setting.folder, `${countsPrefix(output)}.${isRecorded ? 'yaml' : 'fdata'}`);
      writeWhole(file, text);
      return {
        options: [`-data=${file}`, ...(isRecorded ? ['-infer-stale-profile'] : []), ...REARRANGE],
        counts: { of, text },
      };
    });
  },

  losses(counts, links) {
    const applied = links.flatMap(({ output, refined }) => (refined ? { ...refined, output } : []));
    const unapplied = Object.keys(counts).filter((output) => !applied.some(({ of }) => of === output));
    return [...applied, ...unapplied.map((output) => ({ output, lost: 1 }))];
  },

  advice(files, env) {
    const strippable = files.filter(({ file }) =>
      ['.bolt.org.text', '.symtab'].every((name) => elfSection(wholeFile(file), name)),
    );
    if (strippable.length === 0) return [];
    const message = `BOLT has rearranged ${listSome(strippable.map(({ label }) => label))}, which GNU strip would corrupt.`;
    return [note('strip-with-llvm', message, `Strip with ${requireBolt(env).strip}, or in \`build\`.`)];
  },
};
