// The script that a shim runs, with the folder from `pgokit env`, when it finds no server. It starts itself again in the
// background with `--serve`.
import { serveProfile, startServer } from '../commands/env/server.js';

const [script = '', folder = '', mode] = process.argv.slice(1);

if (mode === '--serve') {
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
  process.exitCode = (
    await serveProfile(folder, stop.signal, (text) => process.stderr.write(text))
  ).exitStatus;
} else {
  const errors = await startServer(folder, [script, folder, '--serve'], process.env);
  if (errors !== undefined) {
    process.stderr.write(errors || 'pgokit: its server ended as it started.\n');
    process.exitCode = 1;
  }
}
