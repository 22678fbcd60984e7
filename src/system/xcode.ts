import path from 'node:path';
import type { Environment } from './host.js';
import { runAndCapture } from './processes.js';

/** The path of a tool that Apple keeps off PATH, if this is macOS and the selected Xcode has it. */
export async function appleTool(name: string, env: Environment): Promise<string[]> {
  if (process.platform !== 'darwin') return [];
  const found = (await runAndCapture(['xcrun', '--find', name], { env })).stdout.trim();
  return path.isAbsolute(found) ? [found] : [];
}
