// The broker's transport on Windows: a named pipe, with runtime/shim-client.cjs at the other end.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { Failure } from '../base/diagnostic.js';
import { splitWindowsLines } from '../base/windows-words.js';
import { remove } from '../system/files.js';
import { exclusiveAddress, hostEnvironment, temporaryFolder, type Environment } from '../system/host.js';
import { splitProgram } from '../system/windows/commands.js';
import { resolvedLine } from '../system/windows/spawning.js';
import type { Broker, Serve } from './caller.js';
import { FORWARDED } from './client.js';

export async function startPipeBroker(serve: Serve, onError: (cause: unknown) => void): Promise<Broker> {
  const folder = temporaryFolder('broker');
  const sockets = new Set<net.Socket>();
  let calls = 0;
  const server = net.createServer((socket) => {
    sockets.add(socket);
    socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
    converse(socket, path.join(folder, String(calls++)), serve).catch((cause: unknown) => {
      socket.end(`${JSON.stringify({ env: {}, status: 1, isLast: true })}\n`);
      onError(cause);
    });
  });
  await once(server.listen(exclusiveAddress(path.basename(folder))), 'listening');
  return {
    folder,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
      remove(folder);
    },
  };
}

async function converse(socket: net.Socket, prefix: string, serve: Serve): Promise<void> {
  const lines = createInterface({ input: socket }).on('error', () => undefined);
  const replies = lines[Symbol.asyncIterator]();
  const nextLine = async () => (await replies.next().catch(() => undefined))?.value as string | undefined;
  const request = await nextLine();
  if (request === undefined) return;
  const { call, cwd, env: all } = JSON.parse(request) as { call: string; cwd: string; env: Environment };
  const [program, rest] = splitProgram(call);
  const argv = [program, ...splitWindowsLines(rest).flat()];
  const env = hostEnvironment(all);
  const changes: Record<string, string | null> = {};
  const send = (order: object) => socket.write(`${JSON.stringify({ ...order, env: changes })}\n`);
  const lineFor = (words: readonly string[]) => resolvedLine(words, cwd, env);

  const ending = await serve({
    argv,
    cwd,
    env: { ...Object.fromEntries(FORWARDED.map((name) => [name, env[name]])), PWD: cwd },
    environment: () => Promise.resolve({ ...env }),
    scratchFile: (suffix) => `${prefix}.${suffix}`,
    setEnv(changed) {
      Object.assign(env, changed);
      for (const [name, value] of Object.entries(changed)) changes[name] = value ?? null;
    },
    async run(command, captureStderr, variables) {
      refusePosixTool(command[0] ?? '');
      const started = performance.now();
      const stderrFile = captureStderr ? `${prefix}.stderr` : undefined;
      send({ run: lineFor(command), stderrFile, variables });
      const reply = await nextLine();
      const seconds = (performance.now() - started) / 1000;
      const stderr = stderrFile && reply !== undefined ? fs.readFileSync(stderrFile, 'latin1') : '';
      // Node cannot read a child's CPU time, so wall time is used.
      return { status: Number(reply ?? 1), stderr, seconds, cpuSeconds: seconds };
    },
  });
  send({ ...('become' in ending ? { run: lineFor(ending.become) } : ending), isLast: true });
}

/** Some layers wrap the compiler in a POSIX tool, to limit its resources or redirect its output. */
function refusePosixTool(program: string): void {
  if (!program.startsWith('/bin/')) return;
  throw new Failure(
    'unsupported-host',
    `This command runs compilers under ${program}, which Windows lacks.`,
    'Run it on Linux or in WSL, where clang-cl can compile for Windows.',
  );
}
