import { stripVTControlCharacters, styleText } from 'node:util';

export type Style = (format: Parameters<typeof styleText>[0], text: string) => string;

/** Colour on a terminal, unless NO_COLOR is set. */
export function styleFor(stream: NodeJS.WriteStream): Style {
  const isColoured = stream.isTTY && !process.env.NO_COLOR && stream.hasColors();
  return (format, text) => (isColoured ? styleText(format, text, { validateStream: false }) : text);
}

/** Strips escape sequences and control characters, so that a project's file names and logs cannot control the terminal. */
export const printable = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');

export const indent = (text: string, by = '  '): string => text.replace(/^(?=.)/gm, by);
