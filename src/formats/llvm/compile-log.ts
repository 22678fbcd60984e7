// Parses what LLVM prints on stderr while it applies a profile, and removes that from the compiler's output.
// On Windows its lines end in CR LF.

/** Makes LLVM list each function whose counts it applied. Its warnings name only some of the functions that got none. */
export const LIST_USED_FUNCTIONS = '-pgo-view-raw-counts=text';

export interface CompileLog {
  used: { name: string; hash: string }[];
  /** The words of the listing, if threads interleaved its lines. */
  words: string[];
  /** Symbols whose control-flow hash differs from the profile's. */
  mismatched: string[];
  valueSitesDiffer: boolean;
  /** What the compiler would have printed without a profile. */
  rest: string;
}

const LISTING_START = 'pgo-view-raw-counts: ';
/** sccache drops the tab. */
const FUNCTION_HEADING = /^Dump Function (\S.*) Hash: (\d+)\t?\r?$/gm;
const LISTING_LINE =
  /^(?:pgo-view-raw-counts: |Dump Function | {2}(?:Number of (?:Basic Blocks|Edges): |BB: |Edge \d+: )).*\r?\n/gm;
const MISMATCH =
  /(?:\(hash mismatch\)|\(counter mismatch\)|Inconsistent number of counts in) ([^\s"]+?):?(?= |$)/gm;
const VALUE_SITES = 'Inconsistent number of value sites';
const PROFILE_WARNING = new RegExp(
  String.raw`^.*(?:\((?:hash|counter) mismatch\)|Inconsistent number of (?:counts|value sites)).*\r?\n(?:\r?\n)?`,
  'gm',
);

/** `text` is decoded as latin1, so that the remaining bytes can be passed on unchanged. */
export function readCompileLog(text: string, threaded: boolean): CompileLog {
  const decode = (bytes = '') => Buffer.from(bytes, 'latin1').toString();
  const used = [...text.matchAll(FUNCTION_HEADING)].map(([, name, hash = '']) => ({
    name: decode(name),
    hash,
  }));
  const own = threaded ? withoutInterleavedListing(text) : text.replace(LISTING_LINE, '');
  return {
    used,
    words: threaded ? wordsIn(text.replace(PROFILE_WARNING, '')) : [],
    mismatched: [...text.matchAll(MISMATCH)].map(([, name]) => decode(name)),
    valueSitesDiffer: text.includes(VALUE_SITES),
    rest: withoutProfileWarnings(own),
  };
}

function wordsIn(text: string): string[] {
  const start = text.indexOf(LISTING_START);
  const listing = start < 0 ? '' : text.slice(start).replace(/\{"\$message_type".*/g, '');
  const vocabulary = /pgo-view-raw-counts:|Dump Function|Hash:|BB:|(?:Index|Count|W)=|FakeNode|-->/g;
  return [...new Set(listing.replace(vocabulary, ' ').split(/\s+/))];
}

/** After the listing begins, only complete diagnostics can be separated from it. */
function withoutInterleavedListing(text: string): string {
  const start = text.indexOf(LISTING_START);
  if (start < 0) return text;
  const tail = text.slice(start);
  const human =
    // eslint-disable-next-line no-control-regex -- diagnostics may be coloured
    /(?:\x1b\[[\d;]*m)*\b(?:warning|error|note)(?:\[\w+\])?(?:\x1b\[[\d;]*m)*: .*\r?\n(?:.+\r?\n)*(?:\r?\n)?/g;
  const kept =
    tail.match(/\{"(?:\$message_type|message|artifact)".*\r?\n/g) ??
    tail.replace(LISTING_LINE, '').match(human);
  return text.slice(0, start) + (kept ?? []).join('');
}

function withoutProfileWarnings(text: string): string {
  const removed = text.match(PROFILE_WARNING)?.length ?? 0;
  if (removed === 0) return text;
  return text
    .replace(PROFILE_WARNING, '')
    .replace(/^(.*?)(\d+) warnings? (generated|emitted)(.*\r?\n(?:\r?\n)?)/m, (_, ...parts: string[]) => {
      const [before = '', count, verb = '', after = ''] = parts;
      const left = Number(count) - removed;
      return left > 0 ? `${before}${left} warning${left === 1 ? '' : 's'} ${verb}${after}` : '';
    });
}
