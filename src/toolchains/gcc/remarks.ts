// Streams the records of GCC's -fsave-optimization-record (gcc/optinfo-emit-json.cc), which can reach gigabytes.
import type { Miss, Misses, Origin } from '../reports/misses.js';

interface OptimizationRecord {
  kind: string;
  message: (string | { symtab_node?: string; expr?: string; stmt?: string })[];
  count?: { value: number; quality: string };
  location?: { file: string; line: number; column: number };
  function?: string;
}

const [QUOTE, BACKSLASH, OPEN_BRACE, CLOSE_BRACE] = Buffer.from('"\\{}');
const OF_INTEREST = ['not inlinable: ', ' Inlined ', "couldn't vectorize loop", 'loop vectorized'];

/** Yields the outermost JSON objects. */
export async function* outerObjects(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): AsyncGenerator<Buffer[]> {
  let [depth, inString, escaped] = [0, false, false];
  let pieces: Buffer[] = [];
  for await (const chunk of chunks) {
    const found: Buffer[] = [];
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (escaped) escaped = false;
      else if (byte === QUOTE) inString = !inString;
      else if (inString) escaped = byte === BACKSLASH;
      else if (byte === OPEN_BRACE && depth++ === 0) start = at;
      else if (byte === CLOSE_BRACE && --depth === 0) {
        const last = chunk.subarray(start, at + 1);
        found.push(pieces.length > 0 ? Buffer.concat([...pieces, last]) : last);
        pieces = [];
      }
    }
    if (depth > 0) pieces.push(chunk.subarray(start));
    yield found;
  }
}

export async function addGccRemarks(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  origin: Origin,
  misses: Misses,
): Promise<void> {
  let previous: Buffer | undefined;
  for await (const objects of outerObjects(chunks)) {
    for (const bytes of objects) {
      // Skip scopes, which hold the vectorizer's whole analysis. Its reason and result follow as separate records.
      const isScope = bytes.subarray(0, 20).includes('"scope"');
      if (!isScope && OF_INTEREST.some((words) => bytes.includes(words)))
        addRecord(parse(bytes), previous, origin, misses);
      previous = isScope ? undefined : bytes;
    }
  }
}

const parse = (bytes: Buffer) => JSON.parse(bytes.toString()) as OptimizationRecord;

/** Keeps only the first line, because GCC appends to a record everything that it prints before the next one. */
const textOf = (message: OptimizationRecord['message']) =>
  message
    .map((part) => (typeof part === 'string' ? part : (part.symtab_node ?? part.expr ?? part.stmt ?? '')))
    .join('')
    .trim()
    .replace(/\n[^]*/, '');

function loopReason(before: Buffer | undefined): string {
  const record = before && parse(before);
  const text = record?.kind === 'failure' ? textOf(record.message) : '';
  return text.replace(/^not vectorized: |\.$/g, '') || 'no reason given';
}

function addRecord(record: OptimizationRecord, before: Buffer | undefined, origin: Origin, misses: Misses) {
  const { count, location, message } = record;
  if (!location) return;
  const text = textOf(message);
  // Other qualities are local estimates, which are not comparable with real counts.
  const hotness = count && /^(precise|adjusted|guessed|afdo)$/.test(count.quality) ? count.value : 0;
  const nodes = message.flatMap((part) => (typeof part === 'string' ? [] : (part.symtab_node ?? [])));
  const [first = '', second = ''] = nodes.map((node) => node.replace(/\/\d+$/, ''));
  const key = (...names: string[]) =>
    [origin.unit, location.file, location.line, location.column, ...names].join('\n');
  const add = (kind: Miss['kind'], reason: string, owner: string, callee?: string) => {
    const miss = { kind, hotness, ...location, function: owner, callee, reason, ...origin };
    (callee === undefined ? misses.loops : misses.calls).add(key(owner, callee ?? ''), hotness, () => miss);
  };

  // Builtins expand to instructions, so they are not real calls.
  if (second.startsWith('__builtin_')) return;
  const owner = record.function ?? '';
  if (text.startsWith('not inlinable: '))
    add(
      'not-inlined',
      text.slice(text.lastIndexOf(`${nodes[1] ?? ''}, `)).replace(/^.*?\/\d+, /, ''),
      first,
      second,
    );
  else if (text.startsWith('Inlined ')) misses.calls.withdraw(key(second, first));
  else if (text.startsWith('loop vectorized')) misses.loops.withdraw(key(owner, ''));
  else if (text.startsWith("couldn't vectorize loop")) add('not-vectorized', loopReason(before), owner);
}
