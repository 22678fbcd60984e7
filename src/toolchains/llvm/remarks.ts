// Streams LLVM's remarks. Each is counted from its first lines, and only a hot missed optimization is fully parsed.
import { unique } from '../../base/collections.js';
import type { Misses, Origin, RawMiss } from '../reports/misses.js';
import { count, type Figures } from '../reports/figures.js';
import { parseRemark, type Remark } from './remark-text.js';

export interface RemarkSource extends Origin {
  /** Link-time optimization follows, and will see the definitions that this compile lacks. */
  beforeLto: boolean;
}

/** Searching for the rare `!` is much faster than searching for all of `--- !`. */
const [MARK, BEFORE_MARK] = ['!', '\n--- '];
const HEAD = /!(\w+)\r?\nPass: +'?([^\r\n']*)'?\r?\nName: +'?([^\r\n']*)/y;
/** The remark's location and function, its hotness, and the callee if that is among its first arguments. */
const PLACE =
  /'?\r?\n((?:DebugLoc: +\{.*(?:\r?\n .*){0,2}\r?\n)?Function: +(.*))\r?\nHotness: +(\d+)\s+(?:Args:\s+(?:- String: .*\s+)?- Callee: +(.*))?/y;

/** In V8 a substring keeps its whole parent string alive, so stored substrings are copied. */
const copied = (text: string) => ` ${text}`.slice(1);
const decoded = (bytes: string) => Buffer.from(bytes, 'latin1').toString();

function nextDocument(text: string, from: number): number {
  let at = text.indexOf(MARK, Math.max(from, BEFORE_MARK.length));
  while (at >= 0 && !text.startsWith(BEFORE_MARK, at - BEFORE_MARK.length)) at = text.indexOf(MARK, at + 1);
  return at;
}

/** `chunks` are decoded as latin1. */
export async function addLlvmRemarks(
  chunks: AsyncIterable<string> | Iterable<string>,
  { beforeLto, ...origin }: RemarkSource,
  figures: Figures,
  misses: Misses,
): Promise<void> {
  const reader = new RemarkReader(origin, beforeLto, misses);
  let text = '\n';
  for await (const chunk of chunks) {
    text += chunk;
    let start = nextDocument(text, 0);
    for (let end; start >= 0 && (end = nextDocument(text, start + 1)) >= 0; start = end)
      reader.read(text, start, end);
    text = text.slice(Math.max(0, (start < 0 ? text.length : start) - BEFORE_MARK.length));
  }
  if (nextDocument(text, 0) >= 0) reader.read(text, BEFORE_MARK.length, text.length);
  for (const { pass, name, amount } of reader.counts.values()) count(figures.remarks, pass, name, amount);
}

class RemarkReader {
  readonly counts = new Map<string, { pass: string; name: string; amount: number }>();
  /** The vectorizer gives its reasons first, in separate Analysis remarks. */
  private reasons: { owner: string; documents: string[] } = { owner: '', documents: [] };

  constructor(
    private readonly origin: Origin,
    private readonly beforeLto: boolean,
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
        const label = `${decoded(name)}${kind === 'Missed' ? ' (missed)' : ''}`;
        this.counts.set(copied(lines), { pass: decoded(pass), name: label, amount: 1 });
      }
    }
    if (pass !== 'inline' && pass !== 'loop-vectorize') return;

    PLACE.lastIndex = HEAD.lastIndex;
    const found = PLACE.exec(text);
    if (!found) return;
    const [, place = '', owner = '', hotness, callee = ''] = found;
    const { calls } = this.misses;
    if (pass !== 'inline') this.readLoop(text.slice(start, end), kind, name, owner, place, Number(hotness));
    else if (kind === 'Passed') calls.withdraw(place + callee);
    else if (
      kind === 'Missed' &&
      calls.wants(Number(hotness)) &&
      !(this.beforeLto && name === 'NoDefinition')
    )
      calls.add(
        copied(place + callee),
        Number(hotness),
        describingCall(copied(text.slice(start, end)), this.origin),
      );
  }

  private readLoop(
    document: string,
    kind: string,
    name: string,
    owner: string,
    place: string,
    hotness: number,
  ): void {
    if (this.reasons.owner !== owner) this.reasons = { owner, documents: [] };
    const { documents } = this.reasons;
    const { loops } = this.misses;
    if (kind.startsWith('Analysis')) {
      if (documents.length < 3) documents.push(document);
      return;
    }
    this.reasons.documents = [];
    // A loop that is only interleaved is still scalar.
    if (name.startsWith('Interleav')) return;
    if (kind === 'Passed') loops.withdraw(place);
    else if (loops.wants(hotness))
      loops.add(copied(place), hotness, describingLoop(documents.map(copied), copied(document), this.origin));
  }
}

const parse = (document: string) => parseRemark(decoded(document));
const messageOf = (args: Remark['args']) => args.map(([, value]) => value).join('');

const describingCall = (document: string, origin: Origin) => (): RawMiss => {
  const { args, ...place } = parse(document);
  const afterNames = args.slice(args.findIndex(([label]) => label === 'Caller') + 1);
  const reason = messageOf(afterNames).replace(/^'?:? ?(because )?/, '');
  const callee = args.find(([label]) => label === 'Callee')?.[1];
  return { kind: 'not-inlined', ...place, callee, reason, ...origin };
};

const describingLoop = (analyses: string[], verdict: string, origin: Origin) => (): RawMiss => {
  const { args, ...place } = parse(verdict);
  const messages = [...analyses.map((each) => parse(each).args), args].map(messageOf);
  const reasons = unique(messages.map((each) => each.replace(/^loop not vectorized:? ?/, ''))).filter(
    Boolean,
  );
  return { kind: 'not-vectorized', ...place, reason: reasons.join('; ') || 'no reason given', ...origin };
};
