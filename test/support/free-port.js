import { once } from 'node:events';
import net from 'node:net';

/** For a server that cannot choose a port itself. */
export async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return String(port);
}
