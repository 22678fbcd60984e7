// Reads and writes pprof files.
import fs from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Profile, StringTable, type FunctionInput, type LocationInput } from 'pprof-format';
import { remember } from '../../base/collections.js';
import type { GoCall, GoFunction } from './counts.js';

const SIGNATURE = 'Written by pgokit.';
const LARGEST_BYTES = 1 << 30;
/** Go's usual rate is 100 samples a second. */
const USUAL_PERIOD = 10_000_000;
/** The code that pgokit adds to a program. */
const PROFILER = /^runtime\/pprof\.(pgokit|\(\*pgokit|profileWriter$|init\.)/;

interface Frame {
  name: string;
  path: string;
  offset: number;
}

/** A function with the full path of its file, as the program recorded it. */
export interface SampledFunction {
  name: string;
  path: string;
  calls: GoCall[];
}

/** The end of a file's path that a `GoFunction` keeps. */
export const shortPath = (file: string): string => file.split('/').slice(-2).join('/');

export const isGzip = (bytes: Uint8Array): boolean => bytes[0] === 0x1f && bytes[1] === 0x8b;

/** Extracts the same calls from each sample as Go does: see `NewGraph` in internal/profile, and cmd/internal/pgo. */
export function parsePprof(bytes: Buffer): { functions: SampledFunction[]; samples: number } {
  const profile = Profile.decode(
    isGzip(bytes) ? gunzipSync(bytes, { maxOutputLength: LARGEST_BYTES }) : bytes,
  );
  const text = (index: number | bigint) => profile.stringTable.strings[Number(index)] ?? '';
  const kinds = profile.sampleType.map(({ type, unit }) => `${text(type)}/${text(unit)}`);
  const [time, count] = [kinds.indexOf('cpu/nanoseconds'), kinds.indexOf('samples/count')];
  if (time < 0 && count < 0)
    throw new Error(
      kinds.length > 0 ? `it is not a CPU profile, but has ${kinds.join(', ')}` : 'it has no sample types',
    );
  if (profile.function.length > 0 && profile.function.every(({ startLine }) => !startLine))
    throw new Error('its functions have no start lines, which Go records from version 1.20');
  if (profile.sample.length > 0 && profile.function.length === 0) throw new Error('it has no function names');

  const declared = new Map(profile.function.map((each) => [String(each.id), each]));
  const frameOf = ({ functionId, line }: { functionId: number | bigint; line: number | bigint }): Frame => {
    const { name = 0, filename = 0, startLine = 0 } = declared.get(String(functionId)) ?? {};
    return { name: text(name), path: text(filename), offset: Number(line) - Number(startLine) };
  };
  // A location has a line for each function that was inlined there, the innermost first.
  const locations = new Map(profile.location.map(({ id, line }) => [String(id), line.map(frameOf)]));
  const functions = new Map<string, Omit<SampledFunction, 'calls'> & { calls: Map<string, GoCall> }>();
  let samples = 0;
  for (const { locationId, value } of profile.sample) {
    const stack = locationId.map((id) => locations.get(String(id)) ?? []);
    const weight = time < 0 ? Number(value[count]) * USUAL_PERIOD : Number(value[time]);
    if (!(weight > 0) || stack.some((frames) => frames.some(({ name }) => PROFILER.test(name)))) continue;
    samples += count < 0 ? weight / USUAL_PERIOD : Number(value[count]);
    const frames = stack.slice(0, 2).flat();
    for (const [index, { name, path, offset }] of frames.entries()) {
      const callee = frames[index - 1];
      if (!name || !callee?.name || callee === frames[index]) continue;
      const { calls } = remember(functions, `${name}\n${path}`, () => ({
        name,
        path,
        calls: new Map<string, GoCall>(),
      }));
      remember(calls, `${offset} ${callee.name}`, (): GoCall => [offset, callee.name, 0])[2] += weight;
    }
  }
  return {
    functions: [...functions.values()].map((each) => ({ ...each, calls: [...each.calls.values()] })),
    samples: Math.round(samples),
  };
}

/** Offsets can be negative under a `//line` directive, so every function is given this start line. */
const FIRST_LINE = 1_000_000;

/** Writes one two-frame sample per call site, from which Go's compiler builds the same graph as from the original. */
export function printPprof(functions: readonly Pick<GoFunction, 'name' | 'file' | 'calls'>[]): Buffer {
  const stringTable = new StringTable();
  const [declared, location] = [new Map<string, FunctionInput>(), [] as LocationInput[]];
  const files = new Map(functions.map(({ name, file }) => [name, file]));
  function locate(name: string, offset: number): number {
    const { id: functionId } = remember(declared, name, () => ({
      id: declared.size + 1,
      name: stringTable.dedup(name),
      filename: stringTable.dedup(files.get(name) ?? ''),
      startLine: FIRST_LINE,
    }));
    const id = location.length + 1;
    // Go drops a call whose two frames are identical, so every location gets a unique address.
    location.push({ id, address: id, line: [{ functionId, line: FIRST_LINE + offset }] });
    return id;
  }
  const sample = functions.flatMap(({ name, calls }) =>
    calls.map(([offset, callee, weight]) => ({
      locationId: [locate(callee, 0), locate(name, offset)],
      value: [BigInt(Math.round(weight))],
    })),
  );
  const kind = { type: stringTable.dedup('cpu'), unit: stringTable.dedup('nanoseconds') };
  const profile = new Profile({
    sampleType: [kind],
    periodType: kind,
    period: USUAL_PERIOD,
    comment: [stringTable.dedup(SIGNATURE)],
    sample,
    location,
    function: [...declared.values()],
    stringTable,
  });
  return gzipSync(profile.encode());
}

/** Whether `printPprof` wrote this file. */
export function isSigned(file: string): boolean {
  try {
    return gunzipSync(fs.readFileSync(file)).includes(SIGNATURE);
  } catch {
    return false;
  }
}
