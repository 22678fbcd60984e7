import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { Failure } from '../base/diagnostic.js';
import { exclusiveAddress } from '../system/host.js';
import type { State } from './state.js';

/** A listening socket, since unlike a lock file it cannot outlive a killed run. Returns the way to unlock. */
export async function lockProject(state: State): Promise<() => void> {
  const address = exclusiveAddress(state.id);
  const server = net.createServer((visitor) => visitor.destroy()).unref();
  const listen = () =>
    once(server.listen(address), 'listening').then(
      () => true,
      (cause: unknown) =>
        (cause as NodeJS.ErrnoException).code === 'EADDRINUSE' ? false : Promise.reject(cause as Error),
    );
  if (!(await listen()) && !((await clearIfDead(address)) && (await listen()))) {
    throw new Failure(
      'already-running',
      'Another pgokit is already running in this project.',
      'Wait for it, or stop it.',
    );
  }
  return () => server.close();
}

/** Where the address is a file, the file stays when its process is killed. */
async function clearIfDead(address: string): Promise<boolean> {
  const socket = net.connect(address);
  const answered = await once(socket, 'connect').then(
    () => true,
    () => false,
  );
  socket.destroy();
  if (!answered && !address.startsWith('\0')) fs.rmSync(address, { force: true });
  return !answered;
}
