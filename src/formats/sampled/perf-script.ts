// Adds up the text of `perf script --show-mmap-events` for each mapped file, by offsets in that file.
//
//   4321 PERF_RECORD_MMAP2 4321/4321: [0x55d0a0007000(0x31000) @ 0x7000 fe:00 5392683 0]: r-xp /srv/app
//   4321 55d0a0008a30 0x55d0a0008a48/0x55d0a0008a30/P/-/-/0 0x55d0a0008a24/0x55d0a0008a43/P/-/-/0
//
// A sample lists its last taken branches, newest first. The code from one branch's target to the next one's source ran
// straight through, and is called a range. A sample with no branches counts as a range of one instruction.
import { remember } from '../../base/collections.js';

/** How often each pair of offsets occurred, by the first and then the second. */
export type OffsetPairs = Map<number, Map<number, number>>;

export interface SampledFile {
  path: string;
  buildId?: string;
  /** How many of the recorded addresses are in it. */
  hits: number;
  ranges: OffsetPairs;
  /** The source of a branch from another file is `OUTSIDE`. */
  branches: OffsetPairs;
}

export const OUTSIDE = -1;

interface MappedCode {
  start: number;
  end: number;
  offset: number;
  file: SampledFile;
}

const MAPPING =
  /PERF_RECORD_MMAP2? (\d+)\/\d+: \[(\w+)\((\w+)\) @ (\w+)(?: <(\w+)>|[^\]]*)\]: \S*x\S* (\/.*?)(?: \(deleted\))?$/;
/** With `-F dso`, each address is followed by its file in parentheses. */
const BRANCH = /(0x[\da-f]+)(?:\(\S*?\))?\/(0x[\da-f]+)/g;

export const isPerfScript = (head: string): boolean =>
  /PERF_RECORD_|0x[\da-f]+\/0x[\da-f]+\/| \d+\.\d{6}: /.test(head);

export const pairsIn = (pairs: OffsetPairs): [from: number, to: number, count: number][] =>
  [...pairs].flatMap(([from, ends]) =>
    [...ends].map(([to, count]): [number, number, number] => [from, to, count]),
  );

function countPair(pairs: OffsetPairs, from: number, to: number): void {
  const ends = remember(pairs, from, () => new Map<number, number>());
  ends.set(to, (ends.get(to) ?? 0) + 1);
}

/** Returns the files that have samples, those with the most first. */
export function readPerfScript(lines: Iterable<string>): SampledFile[] {
  const files = new Map<string, SampledFile>();
  const byProcess = new Map<string, MappedCode[]>();
  const all: MappedCode[] = [];
  const byPage = new Map<number, MappedCode | undefined>();

  function locate(address: number, own: readonly MappedCode[] | undefined) {
    // Addresses above this are the kernel's, and too large for a number to hold exactly.
    if (address > Number.MAX_SAFE_INTEGER) return undefined;
    const holds = ({ start, end }: MappedCode) => start <= address && address < end;
    // A forked process has no events for what it inherits, and the text may have no process ids.
    const mapped =
      own?.findLast(holds) ?? remember(byPage, Math.floor(address / 4096), () => all.findLast(holds));
    return mapped && { file: mapped.file, offset: address - mapped.start + mapped.offset };
  }

  for (const line of lines) {
    if (line.includes('PERF_RECORD_')) {
      const [, process = '', start, size, offset, buildId, path] = MAPPING.exec(line) ?? [];
      if (path === undefined) continue;
      const file = remember(files, `${buildId} ${path}`, (): SampledFile => {
        return { path, buildId, hits: 0, ranges: new Map(), branches: new Map() };
      });
      const mapped = {
        start: Number(start),
        end: Number(start) + Number(size),
        offset: Number(offset),
        file,
      };
      remember(byProcess, process, () => []).push(mapped);
      all.push(mapped);
      byPage.clear();
      continue;
    }
    // Comments, and the frames of a call graph.
    if (/^[#\t]/.test(line)) continue;
    const own = byProcess.get(/(?<!\S)\d+(?=[/ ])/.exec(line)?.[0] ?? '');
    const branches = [...line.matchAll(BRANCH)];
    if (branches.length === 0) {
      const words = line.match(/(?<!\S)[\da-f]{6,16}(?!\S)/g) ?? [];
      const at = words.map((word) => locate(parseInt(word, 16), own)).findLast(Boolean);
      if (!at) continue;
      at.file.hits++;
      countPair(at.file.ranges, at.offset, at.offset);
    }
    let nextSource: ReturnType<typeof locate>;
    for (const [, from, to] of branches) {
      const [source, target] = [locate(Number(from), own), locate(Number(to), own)];
      if (target) {
        const { file, offset } = target;
        file.hits++;
        countPair(file.branches, source?.file === file ? source.offset : OUTSIDE, offset);
        if (nextSource?.file === file && offset <= nextSource.offset)
          countPair(file.ranges, offset, nextSource.offset);
      }
      nextSource = source;
    }
  }
  return [...files.values()].filter(({ hits }) => hits > 0).sort((a, b) => b.hits - a.hits);
}
