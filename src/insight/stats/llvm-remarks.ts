// Streams LLVM's remarks. Each is counted by its first lines, and only a hot miss is parsed in full.
import type { Miss } from './findings.js';
import type { Misses, Origin } from './misses.js';
import { messageOf, parseRemark, type Remark } from './remark-text.js';
import { count, type Figures } from './tally.js';

export interface RemarkSource extends Origin {
  /** Link-time optimization follows, and will see the definitions that this compile lacks. */
  beforeLto: boolean;
}

const DOCUMENT_START = '\n--- !';
const HEAD = /--- !(\w+)\r?\nPass: +'?([^\r\n']*)'?\r?\nName: +'?([^\r\n']*)/y;
/** The remark's place, its function and its hotness. */
const PLACE = /'?\r?\n((?:DebugLoc: +\{[^]*?Column: \d+ \}\r?\n)?Function: +(.*))\r?\n(?:Hotness: +(\d+))?/y;
const CALLEE = /\n {2}- Callee: +(.*)/;

/** A slice of a string keeps all of that string alive, so what is stored is copied. */
const copied = (bytes: string, encoding: BufferEncoding = 'utf8') =>
  Buffer.from(bytes, 'latin1').toString(encoding);

/** `chunks` hold one character for each byte. */
export async function addLlvmRemarks(
  chunks: AsyncIterable<string> | Iterable<string>,
  source: RemarkSource,
  figures: Figures,
  misses: Misses,
): Promise<void> {
  const reader = new RemarkReader(source, misses);
  let text = '\n';
  for await (const chunk of chunks) {
    let start = text.indexOf(DOCUMENT_START);
    text += chunk;
    if (start < 0) start = text.indexOf(DOCUMENT_START);
    for (let end; start >= 0 && (end = text.indexOf(DOCUMENT_START, start + 1)) >= 0; start = end)
      reader.read(text, start + 1, end + 1);
    text = start < 0 ? text.slice(-DOCUMENT_START.length) : text.slice(start);
  }
  if (text.startsWith(DOCUMENT_START)) reader.read(text, 1, text.length);
  for (const { pass, name, amount } of reader.counts.values()) count(figures.remarks, pass, name, amount);
}

class RemarkReader {
  readonly counts = new Map<string, { pass: string; name: string; amount: number }>();
  /** The vectorizer gives its reasons first, in remarks of their own. */
  private reasons: { owner: string; texts: string[] } = { owner: '', texts: [] };

  constructor(
    private readonly source: RemarkSource,
    private readonly misses: Misses,
  ) {}

  read(text: string, start: number, end: number): void {
    HEAD.lastIndex = start;
    const head = HEAD.exec(text);
    if (!head) return;
    const [lines, kind = '', pass = '', name = ''] = head;
    if (kind === 'Passed' || kind === 'Missed') {
      const counted = this.counts.get(lines);
      if (counted) counted.amount++;
      else {
        const label = `${copied(name)}${kind === 'Missed' ? ' (missed)' : ''}`;
        this.counts.set(copied(lines, 'latin1'), { pass: copied(pass), name: label, amount: 1 });
      }
    }
    if (pass !== 'inline' && pass !== 'loop-vectorize') return;

    const document = text.slice(start, end);
    PLACE.lastIndex = lines.length;
    const [, place, owner = '', hotness] = PLACE.exec(document) ?? [];
    if (place === undefined || hotness === undefined) return;
    if (pass === 'inline') this.readCall(document, kind, name, place, Number(hotness));
    else this.readLoop(document, kind, owner, place, Number(hotness));
  }

  private readCall(document: string, kind: string, name: string, place: string, hotness: number): void {
    const isMiss = kind === 'Missed' && !(name === 'NoDefinition' && this.source.beforeLto);
    if (isMiss ? !this.misses.wants('not-inlined', hotness) : kind !== 'Passed') return;
    const key = place + (CALLEE.exec(document)?.[1] ?? '');
    if (!isMiss) {
      this.misses.withdraw('not-inlined', key);
      return;
    }
    const remark = parseRemark(copied(document));
    const callee = remark.args.find(([label]) => label === 'Callee')?.[1];
    const afterNames = remark.args.slice(remark.args.findIndex(([label]) => label === 'Caller') + 1);
    const reason = messageOf({ ...remark, args: afterNames }).replace(/^'?:? ?(because )?/, '');
    this.add('not-inlined', key, remark, reason, callee);
  }

  private readLoop(document: string, kind: string, owner: string, place: string, hotness: number): void {
    if (this.reasons.owner !== owner) this.reasons = { owner, texts: [] };
    const { texts } = this.reasons;
    if (kind.startsWith('Analysis')) {
      if (texts.length < 3) texts.push(document);
      return;
    }
    this.reasons.texts = [];
    if (kind === 'Passed') {
      // An interleaved loop is still scalar.
      if (/^Name: +Vectorized/m.test(document)) this.misses.withdraw('not-vectorized', place);
    } else if (this.misses.wants('not-vectorized', hotness) && !/^Name: +Interleav/m.test(document)) {
      const remark = parseRemark(copied(document));
      const reasons = [...texts.map((text) => parseRemark(copied(text))), remark].map((each) =>
        messageOf(each).replace(/^loop not vectorized:? ?/, ''),
      );
      const reason = [...new Set(reasons)].filter(Boolean).join('; ');
      this.add('not-vectorized', place, remark, reason || 'no reason given');
    }
  }

  private add(kind: Miss['kind'], key: string, remark: Remark, reason: string, callee?: string): void {
    const { unit, cwd } = this.source;
    const { file = '', line = 0, column = 0 } = remark.location ?? {};
    const hotness = remark.hotness ?? 0;
    const miss = { kind, hotness, file, line, column, function: remark.function, callee, reason, unit, cwd };
    this.misses.add(copied(key, 'latin1'), miss);
  }
}
