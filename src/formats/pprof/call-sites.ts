// Go matches a call's samples by the caller's name and the line offset, and does not report what it could not match.
// This file looks for the same calls in a package's source.
import { groupBy } from '../../base/collections.js';
import { escapeRegExp } from '../../base/wording.js';
import type { GoCall } from './counts.js';
import { splitSymbol, symbolParts } from './symbols.js';

const COMMENT_OR_LITERAL = /\/\/.*|\/\*[^]*?\*\/|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'/g;
const WORD = String.raw`[\p{L}\p{N}_]+`;
const FUNCTION = new RegExp(
  String.raw`^\s*func\s*(?:\(\s*(?:${WORD}[\s*]+)?\*?\s*(${WORD})[^)]*\)\s*)?(${WORD})`,
  'u',
);
/** Packages whose functions the compiler calls implicitly, so that no source line shows the call. */
const IMPLICIT_PACKAGE = /^(runtime|internal\/.*|)$/;

/** The lines of each top-level declaration, with comments and literals blanked. */
function declarationsIn(source: string): string[][] {
  const declarations: string[][] = [];
  let depth = 0;
  for (const line of source.replace(COMMENT_OR_LITERAL, (text) => text.replace(/[^\n]+/g, ' ')).split('\n')) {
    if (depth > 0) declarations.at(-1)?.push(line);
    else if (line.trim()) declarations.push([line]);
    depth += (line.match(/[({[]/g)?.length ?? 0) - (line.match(/[)}\]]/g)?.length ?? 0);
  }
  return declarations;
}

/** A function in a variable's initializer is named after `init`. */
const keyOf = (lines: readonly string[]) =>
  FUNCTION.exec(lines.join(' '))?.slice(1).filter(Boolean).join('.') ?? 'init';

export class PackageSource {
  private readonly declarations: Map<string, string[][]>;

  constructor(sources: readonly string[]) {
    this.declarations = groupBy(sources.flatMap(declarationsIn), keyOf);
  }

  declares(name: string): boolean {
    return this.find(name) !== undefined;
  }

  /** The calls that are still on their recorded lines, or undefined if the function no longer exists. */
  placedCalls(name: string, calls: readonly GoCall[]): GoCall[] | undefined {
    const found = this.find(name);
    if (!found) return undefined;
    const { bodies, inner } = found;
    // `f.g.func1` is a closure of g, which was inlined into f and may be in any package.
    if (inner.some((part) => !/^(func|range|gowrap|deferwrap)?\d+$/.test(part))) return [...calls];
    const attempts = bodies.flatMap((lines) => {
      const startsHere = (line: string, index: number) =>
        inner.length > 0 ? /\b(func|range|go|defer)\b/.test(line) : index === 0;
      return lines.flatMap((line, start) =>
        startsHere(line, start) ? [calls.filter((call) => isPlaced(call, lines, start))] : [],
      );
    });
    return attempts.reduce((best, each) => (each.length > best.length ? each : best), []);
  }

  private find(name: string): { bodies: string[][]; inner: string[] } | undefined {
    const parts = symbolParts(name);
    for (const length of [2, 1]) {
      const bodies = this.declarations.get(parts.slice(0, length).join('.'));
      if (bodies) return { bodies, inner: parts.slice(length) };
    }
    return undefined;
  }
}

function isPlaced([offset, callee]: GoCall, lines: readonly string[], start: number): boolean {
  const line = lines[start + offset];
  if (!line?.trim()) return false;
  const name = escapeRegExp(symbolParts(callee).at(-1) ?? callee);
  const byName = new RegExp(String.raw`(?<![\p{L}\p{N}_])${name}\s*[([]`, 'u');
  const defers = (each: string) => /\bdefer\b/.test(each) && (/\d$/.test(name) || byName.test(each));
  const isDeferred = /\breturn\b|^\s*\}/.test(line) && lines.some(defers);
  if (byName.test(line) || isDeferred || IMPLICIT_PACKAGE.test(splitSymbol(callee).package)) return true;
  // A call through a function value does not name its callee. If another line names the callee, the call has moved.
  return /\(|\brange\b/.test(line) && !lines.slice(1).some((each) => byName.test(each));
}
