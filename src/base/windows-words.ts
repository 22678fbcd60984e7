// The C runtime's rules for the words of a Windows command line.

/** A backslash is special only ahead of a quote. */
export const windowsWord = (word: string): string =>
  /^[^\s"]+$/.test(word) ? word : `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/\\+$/, '$&$&')}"`;

/** The words of each line. */
export function splitWindowsLines(text: string): string[][] {
  let line: string[] = [];
  const lines = [line];
  let word: string | undefined;
  let quoted = false;
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at);
    if (!quoted && ' \t\r\n\0'.includes(character)) {
      if (word !== undefined) line.push(word);
      if (character === '\n') lines.push((line = []));
      word = undefined;
      continue;
    }
    word ??= '';
    if (character === '\\') {
      let count = 1;
      while (text[at + count] === '\\') count++;
      const beforeQuote = text[at + count] === '"';
      const escapesQuote = beforeQuote && count % 2 === 1;
      word += '\\'.repeat(beforeQuote ? count >> 1 : count) + (escapesQuote ? '"' : '');
      at += escapesQuote ? count : count - 1;
    } else if (character !== '"') word += character;
    else if (quoted && text[at + 1] === '"') word += text.charAt(++at);
    else quoted = !quoted;
  }
  if (word !== undefined) line.push(word);
  return lines;
}
