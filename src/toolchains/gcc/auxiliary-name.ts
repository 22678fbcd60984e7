import path from 'node:path';

/** What GCC calls the base name for auxiliary files. */
export function auxiliaryName(output: string): string {
  return output.slice(0, output.length - path.extname(output).length);
}
