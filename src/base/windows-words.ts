// Quotes and splits the arguments of a Windows command line, by the rules of Microsoft's C runtime.

/** Quotes one argument. A backslash is special only before a quote. */
export const windowsWord = (word: string): string =>
  /^[^\s"]+$/.test(word) ? word : `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/\\+$/, '$&$&')}"`;

/** Returns the arguments on each line. */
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
