import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { printArguments } from '../arguments/arguments.js';
import { isFreestanding, linkInputs, parseLink } from './link-arguments.js';
import { addClFlags, addClLinkerWords, parseCl } from './flags.js';
import { planCl } from './plan.js';
import { windowsResponseFiles } from './response-files.js';

const split = (content) => windowsResponseFiles.split(Buffer.from(content));
const plan = (line, options) =>
  planCl(
    { args: line.split(' '), cwd: '/src', env: {}, toolchain: { triple: 'x86_64-pc-windows-msvc' } },
    options,
  );

const awkwardWord = fc.string({ unit: fc.constantFrom(...'a\\" \t\r\n/é😀\'%') });
const clWord = fc.constantFrom(
  ...'/c -c /O2 /D X -I /Fo: /Foa/ /Tc a.c b.cpp /tmp/c.c x.obj -- /link -link /out:a -Xclang /LD'.split(' '),
  '',
);

describe('response files', () => {
  // The table in Microsoft's "Parsing C command-line arguments".
  test.each([
    ['"a b c" d e', ['a b c', 'd', 'e']],
    [String.raw`"ab\"c" "\\" d`, ['ab"c', '\\', 'd']],
    [String.raw`a\\\b d"e f"g h`, [String.raw`a\\\b`, 'de fg', 'h']],
    [String.raw`a\\\"b c d`, [String.raw`a\"b`, 'c', 'd']],
    [String.raw`a\\\\"b c" d e`, [String.raw`a\\b c`, 'd', 'e']],
    ['a"b"" c d', ['ab" c d']],
  ])('%s', (text, words) => expect(split(text)).toEqual(words));

  test('any words come back as they were written', () => {
    fc.assert(
      fc.property(fc.array(awkwardWord), (words) => {
        expect(split(windowsResponseFiles.join(words))).toEqual(words);
      }),
    );
  });

  test('a byte order mark gives the encoding', () => {
    const little = () => Buffer.from('\ufeffé "a b"', 'utf16le');
    for (const content of [little(), little().swap16(), '\ufeffé "a b"'])
      expect(split(content)).toEqual(['é', 'a b']);
  });

  test('/link reaches to the end of its line', () => {
    const words = ['a.c', 'b.c', '/O2', '/link', 'x.lib', '/dll', 'y.lib'];
    expect(split('a.c /link x.lib /dll\r\nb.c /link y.lib\n/O2')).toEqual(words);
    expect(split(windowsResponseFiles.join(words))).toEqual(words);
  });
});

describe('commands', () => {
  test('parsing loses no word, and planning takes any', () => {
    fc.assert(
      fc.property(fc.array(clWord), (words) => {
        expect(printArguments(parseCl(words))).toEqual(words);
        expect(printArguments(parseLink(words))).toEqual(words);
        for (const step of plan(words.join(' '))) expect(step.output).not.toBe('');
      }),
    );
  });

  test('a path is a file, unless it begins like a flag', () => {
    const flags = parseCl([
      '/tmp/a.c',
      '/a.c',
      '/Users/a.c',
      '/openmp',
      '/std:c++17',
      '/I/usr/x',
      '--',
      '/Users/a.c',
    ]);
    expect(flags.map(({ flag }) => flag)).toEqual([
      ...[undefined, undefined, '-U', '-openmp', '-std:c++17', '-I', '--', undefined],
    ]);
  });

  test('added words go where they are read', () => {
    expect(addClFlags(['-Xclang', '--', '/c', '--', 'a.c'], ['/w'])).toEqual([
      '-Xclang',
      '--',
      '/c',
      '/w',
      '--',
      'a.c',
    ]);
    expect(addClFlags(['a.c', '/link', '/dll'], ['/w'])).toEqual(['a.c', '/w', '/link', '/dll']);
    expect(addClLinkerWords(['--', '/Users/a.obj'], ['x.lib'])).toEqual(['/./Users/a.obj', '/link', 'x.lib']);
  });

  test.each([
    ['/c a.c', ['a.obj']],
    ['/c /Foout/ a.c sub/b.cpp', ['out/a.obj', 'out/b.obj']],
    ['/c /Fo: x /Tp a.txt', ['x.obj']],
    ['/LD a.obj', ['a.dll']],
    ['a.c b.obj /Feapp', ['app.exe-0-a.pgokit.obj', 'app.exe']],
    ['a.obj /Feapp /link /OUT:other.exe', ['other.exe']],
    ['/E a.c', []],
    ['/?', []],
  ])('%s makes %j', (line, outputs) => expect(plan(line).map(({ output }) => output)).toEqual(outputs));

  test.each([
    ['/O2 /Ob0', true],
    ['/O2 /Od', false],
    ['/Ob2 /Oy-', false],
    ['/clang:-O3', true],
  ])('%s optimizes: %s', (flags, optimized) => expect(plan(`/c a.c ${flags}`)[0].optimized).toBe(optimized));

  test('a link names its inputs, and whether it has a C runtime', () => {
    expect(linkInputs(parseLink(['/tmp/a.obj', 'k.lib', '/LIBPATH:x', '-wholearchive:sub/w.lib']))).toEqual({
      files: ['/tmp/a.obj', 'sub/w.lib'],
      libraries: [':k.lib'],
      folders: ['.', 'x'],
    });
    const lines = [
      '/NODEFAULTLIB',
      '/NODEFAULTLIB LIBCMT.lib',
      '/nodefaultlib:libcmt',
      '/subsystem:efi_application',
    ];
    expect(lines.map((line) => isFreestanding(parseLink(line.split(' '))))).toEqual([
      true,
      false,
      false,
      true,
    ]);
  });
});
