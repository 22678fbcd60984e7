// Explains why counts were not applied, from the differences between the trained build and this one.
import path from 'node:path';
import { groupBy, unique } from '../base/collections.js';
import { warning, type Diagnostic } from '../base/diagnostic.js';
import { HIDDEN } from '../base/redaction.js';
import { listSome } from '../base/wording.js';
import { VALUE_PROFILING } from '../formats/own-flags.js';
import { flagDifference, isDebugCrate } from '../formats/unit.js';
import { compilerOf, unitKey } from '../intercept/ledger.js';
import { changedFlags } from '../intercept/recording.js';
import { changesHashes } from '../overrides/audit.js';
import { remediesOf } from '../overrides/cures.js';
import { seedIn } from '../toolchains/families.js';
import type { Change } from '../toolchains/family.js';
import { BY_PGOKIT, BY_RECIPE } from '../toolchains/job.js';
import type { EntryMatch, Match, PlacedFunction } from './match.js';

export interface Cause {
  id: keyof typeof CAUSES;
  /** The differences, for the message. */
  particulars: string[];
  /** Defaults to the compile's first source. */
  files?: string[];
}

const INLINED_DIFFERENTLY = 'or GCC inlined differently, which -fno-early-inlining in both phases prevents';
const RETRAIN = 'Train again, and save the new profile.';

/** Warnings, the look of diagnostics, debug info and link options, as GCC, Clang, cl, LDC and rustc spell them. */
const KEEPS_CODE =
  /^(?:now|no longer) (?:without )?(?:[-/]W(?![pa],)|[-/]w(?:[deo1-4] ?\d+|i)?$|--?pedantic|-g(?!cc|nat)|[-/]Z[i7]$|-(?:pipe|v|Qunused-arguments)$|-f(?:no-)?(?:(?:color-|caret-)?diagnostics|ansi-escape|message-length|max-errors|error-limit|show-|debug-|analyzer|(?:file|macro)-prefix-map)|--(?:remap-path-prefix|force-warn)|-C ?(?:debuginfo|split-debuginfo|strip|link-arg))/;

/** By diagnostic id. The message is `lead`, followed by the files. */
const CAUSES = {
  'source-changed': { lead: 'The code changed since the training:', fix: RETRAIN },
  'samples-misplaced': {
    lead: 'Many samples no longer fit the lines of their functions in',
    fix: 'If that code has changed since the recording, record the current release.',
  },
  'flags-differ': {
    lead: 'Compiled with other flags than in the training:',
    fix: 'Build with the same flags in both phases, or train again.',
  },
  'variant-untrained': {
    lead: 'The training ran only another compile of the same source, whose counts do not all fit:',
    fix: 'Add a workload that runs this compile too, or leave its binary out of `artifacts`.',
  },
  'compiler-changed': {
    lead: 'Compiled by another compiler than in the training:',
    fix: 'Use the same compiler as in the training, or train again and save the new profile.',
  },
  'instrumentation-differs': {
    lead: "The project's own profile flags keep the profile from being applied:",
    fix: "Remove the project's own profile flags from this build.",
  },
  'value-profiling-differs': {
    lead: 'Value profiling was on in only one of the builds, so indirect call targets and memcpy sizes are lost:',
    fix: 'Set it with `value_profiling` under [instrument], and not in the build.',
  },
  'path-moved': {
    lead: "The profile identifies static functions by their file's path, and the compiler is now given another path:",
    fix: 'Build with the same folder layout and generator as in the training, or train again and save the new profile.',
  },
  'cargo-renamed': {
    lead: 'Cargo renamed every symbol in',
    fix: `The crate was renamed, or another crate of the same name took over its symbols. ${RETRAIN}`,
  },
  'trained-unoptimized': {
    lead: 'The training ran a debug build, whose counts do not fit the optimized code of',
    fix: 'Train on a release build, as with `cargo test --release`.',
  },
  'source-not-built': {
    lead: 'The training ran code that this build did not compile:',
    fix: 'Build the same targets as for the training, from a clean tree, or train again.',
  },
};

function causesOf(
  { entry, trainedAs, match, status }: EntryMatch,
  lost: readonly PlacedFunction[],
  compiled: ReadonlySet<string>,
): Cause[] {
  const drift = trainedAs ? flagDifference(trainedAs.flags, entry.flags) : [];
  const valueFlags = drift.filter((flag) => VALUE_PROFILING.test(flag));
  const causes: Cause[] = [];
  if (match !== undefined && (entry.usage?.valueSitesDiffer || valueFlags.length > 0))
    causes.push({ id: 'value-profiling-differs', particulars: valueFlags });
  if (match === undefined || match === 1) return causes;
  if (entry.skip) {
    const id = entry.skip.code === 'own-profiling' ? 'instrumentation-differs' : 'flags-differ';
    return [{ id, particulars: [entry.skip.reason] }];
  }
  if (entry.usage?.isSampled) return status === 'stale' ? [{ id: 'samples-misplaced', particulars: [] }] : [];
  if (!trainedAs) {
    const particulars = ["or its flags did: a profile in the compiler's own form does not say"];
    return [...causes, { id: 'source-changed', particulars }];
  }

  if (entry.optimized && isDebugCrate(trainedAs.flags))
    return [{ id: 'trained-unoptimized', particulars: [] }];

  const found: Cause[] = [];
  const isSeed = (flag: string) => seedIn(flag.split(' ')) !== undefined;
  const flags = drift.filter(
    (flag) => !VALUE_PROFILING.test(flag) && !isSeed(flag) && !KEEPS_CODE.test(flag),
  );
  const [before, now] = [trainedAs.sources[0].path, entry.sources[0].path];
  const digests = new Set(trainedAs.sources.map(({ digest }) => digest));
  const spelled = entry.given.filter((word) => path.basename(word) === path.basename(now));
  const respelled = lost
    .flatMap(({ pathInName }) => pathInName ?? [])
    .find(
      (file) =>
        path.basename(file) === path.basename(before) && !spelled.some((word) => isSameSpelling(file, word)),
    );
  if (trainedAs.toolchain !== compilerOf(entry))
    found.push({ id: 'compiler-changed', particulars: [`${trainedAs.toolchain}, now ${compilerOf(entry)}`] });
  // As libtool does with and without -fPIC, this build makes the trained compile and another of the same source.
  const isVariant = unitKey(trainedAs) !== unitKey(entry) && compiled.has(unitKey(trainedAs));
  if (drift.some(isSeed)) found.push({ id: 'cargo-renamed', particulars: flags });
  else if (isVariant) found.push({ id: 'variant-untrained', particulars: flags });
  else if (flags.length > 0) found.push({ id: 'flags-differ', particulars: flags });
  if (entry.sources[0].crate === undefined && (before !== now || respelled))
    found.push({ id: 'path-moved', particulars: [`it was ${respelled ?? before}`] });
  const edited = entry.sources.filter(({ digest }) => !digests.has(digest)).map((source) => source.path);
  if (edited.length > 0) found.push({ id: 'source-changed', particulars: [], files: edited });
  else if (found.length === 0) {
    const hidden = trainedAs.flags.filter((flag) => flag.endsWith(HIDDEN));
    const values = hidden.map((flag) => `or in the value of ${flag}`);
    const inlining = remediesOf(entry.toolchain.family)['no-early-inlining'] ? [INLINED_DIFFERENTLY] : [];
    const particulars = ['in a header or module that it includes', ...values, ...inlining];
    found.push({ id: 'source-changed', particulars });
  }
  return [...causes, ...found];
}

/** `portable` has a label such as `<root>` where `spelled` has this checkout's folder. */
const isSameSpelling = (portable: string, spelled: string) =>
  portable.startsWith('<')
    ? path.isAbsolute(spelled) && spelled.endsWith(portable.replace(/^<\w+>/, ''))
    : portable === spelled;

/** One diagnostic for each kind of cause. */
export function explainLosses(match: Match): { diagnostics: Diagnostic[]; causes: Map<EntryMatch, Cause[]> } {
  const lostIn = groupBy(match.lost, ({ source }) => source);
  const compiled = new Set(match.entries.map(({ entry }) => unitKey(entry)));
  const causes = new Map(
    match.entries
      .filter(({ isDelivered }) => isDelivered)
      .map((each) => [each, causesOf(each, lostIn.get(each.trainedAs?.sources[0].path) ?? [], compiled)]),
  );
  const hottestFirst = [...causes].sort(([a], [b]) => b.counts.lost - a.counts.lost);
  const findings = [
    ...hottestFirst.flatMap(([{ entry }, list]) =>
      list.flatMap((cause) => (cause.files ?? [entry.sources[0].path]).map((file) => ({ ...cause, file }))),
    ),
    ...match.unbuilt.map(({ sources }) => ({
      id: 'source-not-built' as const,
      particulars: [],
      file: sources[0].path,
    })),
    ...unownedStatics(match),
  ];
  const diagnostics = [...groupBy(findings, ({ id }) => id)].map(([id, group]) => {
    const particulars = unique(group.flatMap((finding) => finding.particulars));
    const files = listSome(unique(group.map(({ file }) => file)));
    const details = particulars.length > 0 ? ` (${listSome(particulars, 8)})` : '';
    return warning(id, `${CAUSES[id].lead} ${files}${details}.`, CAUSES[id].fix);
  });
  return { diagnostics: [...diagnostics, ...newerOverrides(match)], causes };
}

/** Reports overrides that were added after the training and made a file's counts stale. */
function newerOverrides({ entries }: Match): Diagnostic[] {
  const stale = entries.flatMap(({ entry, status, trainedAs }) => {
    if (status !== 'stale' || !trainedAs) return [];
    const isNew = (change: Change) =>
      flagDifference(trainedAs.flags, [...trainedAs.flags, ...changedFlags(change)]).length > 0;
    const newer = entry.changes.filter(
      (change) => change.by !== BY_PGOKIT && change.by !== BY_RECIPE && isNew(change),
    );
    return newer.map(({ by }) => ({ by, file: entry.sources[0].path }));
  });
  return [...groupBy(stale, ({ by }) => by)].map(([label, group]) =>
    changesHashes(
      `The profile is older than ${label}, which changes the control-flow hashes of the functions in ${listSome(unique(group.map(({ file }) => file)))}.`,
    ),
  );
}

/** Finds moved files when the profile does not record each function's compile: a static function's name has the path. */
function unownedStatics({ lost, entries }: Match): (Cause & { file: string })[] {
  const built = new Map(
    entries.flatMap(({ entry }) => entry.sources.map((source) => [path.basename(source.path), source.path])),
  );
  return unique(lost.flatMap(({ pathInName, source }) => (source === undefined && pathInName) || [])).flatMap(
    (was) => {
      const file = built.get(path.basename(was));
      return file === undefined ? [] : { id: 'path-moved' as const, particulars: [`it was ${was}`], file };
    },
  );
}
