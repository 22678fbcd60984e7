// Locks that the kernel releases when their process dies, so that a killed run never makes the next one wait.
// Node has no flock, so a lock is a listening socket.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { listFolder } from './files.js';

export type Unlock = () => void;

const codeOf = (cause: unknown) => (cause as NodeJS.ErrnoException).code;

/** Undefined if the address is in use. */
async function listenOn(address: string): Promise<Unlock | undefined> {
  const server = net.createServer((visitor) => visitor.destroy()).unref();
  try {
    await once(server.listen(address), 'listening');
    return () => server.close();
  } catch (cause) {
    if (codeOf(cause) === 'EADDRINUSE') return undefined;
    throw cause;
  }
}

async function isAlive(address: string): Promise<boolean> {
  const socket = net.connect(address);
  const code = await once(socket, 'connect').then(() => undefined, codeOf);
  socket.destroy();
  return code !== 'ECONNREFUSED' && code !== 'ENOENT';
}

/** Takes an address from `exclusiveAddress`. Undefined if another process holds it. */
export async function tryLockAddress(address: string): Promise<Unlock | undefined> {
  const unlock = await listenOn(address);
  if (unlock || !address.startsWith('/') || (await isAlive(address))) return unlock;
  // A socket file outlives its process.
  fs.rmSync(address, { force: true });
  return listenOn(address);
}

/**
 * Locks a folder against every process that can see it, also in other containers. Linux only. Each contender adds a
 * socket file of its own and then looks for others, so that removing a dead one never removes a live one.
 * Undefined if another process holds the lock, or the folder is gone.
 */
export async function tryLock(folder: string): Promise<Unlock | undefined> {
  let descriptor: number;
  try {
    descriptor = fs.openSync(folder, 'r');
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') return undefined;
    throw cause;
  }
  // A socket's path may have only 107 bytes.
  const short = `/proc/self/fd/${descriptor}`;
  const own = `${randomBytes(8).toString('hex')}.lock`;
  // Some file systems cannot hold a socket. Then there is no other contender's to find either.
  const close = await listenOn(`${short}/${own}`).catch(() => undefined);
  const unlock = () => {
    close?.();
    fs.closeSync(descriptor);
  };
  let isFree = fs.fstatSync(descriptor).nlink > 0;
  for (const name of listFolder(folder).filter((each) => each.endsWith('.lock') && each !== own)) {
    if (await isAlive(`${short}/${name}`)) isFree = false;
    else fs.rmSync(`${short}/${name}`, { force: true });
  }
  if (isFree) return unlock;
  unlock();
  return undefined;
}
