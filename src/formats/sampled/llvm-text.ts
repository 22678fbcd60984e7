// The text form of LLVM's sampled profiles. Each level of inlining is indented by one more space:
//
//   main:184019:1                 name, total, entries
//    4.2: 534 step:500 skip:34    line offset and discriminator, count, call targets
//    9: parse:1200                an inlined call, and its total
//     1: 600
import { positionKey, type FunctionSamples } from './counts.js';

export const HEADING = /^(\S.*):(\d+):(\d+)\s*$/;
const BODY = /^( +)(\d+)(?:\.(\d+))?: +(.*?)\s*$/;
/** Comments, and data for optimizations that pgokit does not ask for. */
const SKIPPED = /^\s*(#|$)|^ +(!(Attributes|Flat)|[\d.]+: vtables )/;

export function parseSampleText(text: Iterable<string>): FunctionSamples[] {
  const functions: FunctionSamples[] = [];
  const begin = (name = '', total = '', entries = '0'): FunctionSamples => ({
    name,
    total: Number(total),
    entries: Number(entries),
    lines: [],
    inlined: [],
  });
  let open: FunctionSamples[] = [];
  let number = 0;
  for (const line of text) {
    number++;
    if (SKIPPED.test(line)) continue;
    if (/^\[|^ +!CFGChecksum/.test(line))
      throw new Error('it has calling contexts or pseudo-probes, and pgokit applies only counts of lines');
    const heading = HEADING.exec(line);
    if (heading) {
      open = [begin(heading[1], heading[2], heading[3])];
      functions.push(...open);
      continue;
    }
    const [, indent = '', offset, discriminator = 0, rest = ''] = BODY.exec(line) ?? [];
    const position = { offset: Number(offset), discriminator: Number(discriminator) };
    const owner = open[indent.length - 1];
    const counted = /^(\d+)((?: .*:\d+)?)$/.exec(rest);
    const call = /^(.+):(\d+)$/.exec(rest);
    open = open.slice(0, indent.length);
    if (owner && counted) {
      const targets = [...(counted[2] ?? '').matchAll(/ +(.+?):(\d+)(?= |$)/g)].map(
        ([, name = '', calls]): [string, number] => [name, Number(calls)],
      );
      owner.lines.push({ ...position, count: Number(counted[1]), targets });
    } else if (owner && call) {
      const callee = begin(call[1], call[2]);
      owner.inlined.push({ ...position, callee });
      open.push(callee);
    } else throw new Error(`line ${number} is malformed`);
  }
  return functions;
}

const printBody = ({ lines, inlined }: FunctionSamples, indent: string): string =>
  [
    ...lines.map((line) => {
      const targets = line.targets.map(([name, calls]) => ` ${name}:${calls}`);
      return `${indent}${positionKey(line)}: ${line.count}${targets.join('')}\n`;
    }),
    ...inlined.map(
      ({ callee, ...site }) =>
        `${indent}${positionKey(site)}: ${callee.name}:${callee.total}\n${printBody(callee, `${indent} `)}`,
    ),
  ].join('');

export const printSampleText = (functions: readonly FunctionSamples[]): Buffer =>
  Buffer.concat(
    functions.map((fn) => Buffer.from(`${fn.name}:${fn.total}:${fn.entries}\n${printBody(fn, ' ')}`)),
  );
