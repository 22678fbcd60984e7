// Saves a search's builds from linking the programs that are neither delivered nor run, such as code generators and
// unused tests. With LTO, each such link would compile all its code again. The baseline's file is copied instead.
import fs from 'node:fs';
import { sum } from '../base/collections.js';
import type { Entry } from '../intercept/ledger.js';
import { namesOf } from '../intercept/recording.js';
import { codeId, quickDigest } from '../binary/code-id.js';
import { wholeFile } from '../binary/extents.js';
import { isFile, statOf } from '../system/files.js';
import type { Layer } from '../toolchains/job.js';
import type { Tree } from '../workspace/tree.js';
import type { Build } from '../build/builder.js';
import type { Candidate } from '../verify/candidate.js';
import { copyBetweenTrees } from '../build/reuse/moving.js';
import { isLoadable } from '../build/inventory.js';

export class UnusedPrograms {
  private readonly names: ReadonlySet<string>;

  /** Verifying `verified` has shown which programs the workloads and the test run. */
  constructor(
    private readonly baseline: Build,
    verified: Candidate,
  ) {
    const unused = new Set(unusedPrograms(verified));
    const copyable = baseline.ledger.links().filter((link) => isCopyable(link, baseline.tree));
    this.names = new Set(copyable.map(({ output }) => output).filter((name) => unused.has(name)));
  }

  layerIn(tree: Tree, onSkip: () => void): Layer {
    return async (job, next) => {
      if (!job.step.link) return next(job);
      const { output } = namesOf(job, tree);
      if (!this.names.has(output)) return next(job);
      const [from, to] = [this.baseline.tree.path(output), tree.path(output)];
      copyBetweenTrees(from, to, this.baseline.root, tree.root);
      fs.chmodSync(to, fs.statSync(from).mode);
      onSkip();
      return { job, status: 0, stderr: '', seconds: 0, cpuSeconds: 0, facts: {} };
    };
  }

  /** How many times as long this build would have taken with every link, if a link's time goes by the size of its output. */
  slowdownWithAll({ ledger }: Build): number {
    const bytesOf = (links: Entry[]) =>
      sum(links, ({ output }) => statOf(this.baseline.tree.path(output))?.size ?? 0);
    const secondsOf = (entries: Entry[]) => sum(entries, ({ seconds }) => seconds);
    const skipped = ledger.links().filter(({ output }) => this.names.has(output));
    const made = ledger.links().filter(({ output }) => !this.names.has(output));
    const [whole, bytes] = [secondsOf(ledger.all()), bytesOf(made)];
    return whole > 0 && bytes > 0 ? 1 + (secondsOf(made) / whole) * (bytesOf(skipped) / bytes) : 1;
  }
}

/** Empty unless every command was seen to run this build on this machine. */
function unusedPrograms({ build: { ledger, tree, inventory }, findings, profile }: Candidate): string[] {
  const allLoaded = [...findings.checks, ...(findings.test ? [findings.test] : [])].map(
    ({ loaded }) => loaded,
  );
  const isAllSeen =
    allLoaded.every((loaded) => loaded?.ranOwnCode) &&
    !profile.workloads.some(({ ranElsewhere }) => ranElsewhere?.length);
  if (!isAllSeen) return [];
  const needed = new Set([
    ...inventory.delivered.filter(isLoadable).map((binary) => binary.codeId),
    ...allLoaded.flatMap((loaded) => loaded?.code.map((ran) => ran.codeId) ?? []),
  ]);
  const links = ledger.links().filter(({ output }) => isFile(tree.path(output)));
  const ids = new Map(links.map(({ output }) => [output, codeId(tree.path(output))]));
  // Code that no link wrote, such as a packer's output, may have been made from any of the programs.
  const linked = new Set(ids.values());
  if (![...needed].every((id) => linked.has(id))) return [];
  return [...ids].flatMap(([name, id]) => (needed.has(id) || ledger.linkedAgain.has(name) ? [] : name));
}

/** A step that also compiles has a match to report. A file that the build changes after its link would be changed twice. */
function isCopyable({ link, sources, otherOutputs, output, outputDigest }: Entry, tree: Tree): boolean {
  const file = tree.path(output);
  const onlyLinks = link === 'program' && sources.length === 0 && otherOutputs.length === 0;
  return onlyLinks && tree.holds(file) && isFile(file) && quickDigest(wholeFile(file)) === outputDigest;
}
