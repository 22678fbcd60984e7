import { splitWindowsLines, windowsWord } from '../../base/windows-words.js';
import type { ResponseDialect } from '../arguments/response-files.js';

/** The arguments after this one go to the linker. */
const LINK = /^[-/]link$/;

/** The C runtime's command line quoting, which cl, link, clang-cl and lld-link also use for response files. */
export const windowsResponseFiles: ResponseDialect = {
  nests: true,

  split(content) {
    // In a response file, /link applies only to the rest of its line.
    const words: string[] = [];
    const forLinker: string[] = [];
    for (const line of splitWindowsLines(decode(content))) {
      const link = line.findIndex((word) => LINK.test(word));
      for (const [index, word] of line.entries()) {
        if (link < 0 || index < link) words.push(word);
        else if (index > link || forLinker.length === 0) forLinker.push(word);
      }
    }
    return [...words, ...forLinker];
  },

  join(words) {
    // link.exe rejects a very long line, and clang-cl 14 rejects a flag whose value is on the next line.
    const link = words.findIndex((word) => LINK.test(word));
    const endsLine = (word: string, index: number) =>
      (link < 0 || index < link) && /\.(o|obj|lib)$/i.test(word);
    const text = words
      .map((word, index) => windowsWord(word) + (endsLine(word, index) ? '\r\n' : ' '))
      .join('');
    // Without a byte order mark, Microsoft's tools read the file in the system's code page.
    return /[\u0080-\uffff]/.test(text) ? Buffer.from(`\ufeff${text}`, 'utf16le') : text;
  },
};

function decode(content: Uint8Array): string {
  const bytes = Buffer.from(content.subarray(0, content.length - (content.length % 2)));
  if (content[0] === 0xff && content[1] === 0xfe) return bytes.toString('utf16le', 2);
  if (content[0] === 0xfe && content[1] === 0xff) return bytes.swap16().toString('utf16le', 2);
  return new TextDecoder().decode(content);
}
