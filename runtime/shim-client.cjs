// The client side of the broker protocol on Windows. The shim passes its own folder and, unless it is a launcher, its
// real program. src/intercept/pipe-broker.ts sends the commands as JSON, one per line.
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');

const [ownFolder, realProgram] = process.argv.slice(2);
const { env } = process;

const splitProgram = (line) => {
  const [, program, rest] = /^\s*((?:"[^"]*"?|[^\s"])*)\s*(.*)$/s.exec(line);
  return [program.replaceAll('"', ''), rest];
};

const given = splitProgram(env.PGOKIT_CALL)[1];
const call = realProgram ? `"${realProgram}" ${given}` : given;
delete env.PGOKIT_CALL;
const folders = (env.PATH ?? '').split(';');

function run(line, { stderrFile, variables } = {}) {
  const [file, rest] = splitProgram(line);
  if (/\.(cmd|bat)$/i.test(file))
    return run(`"${env.ComSpec}" /d /s /c "${line}"`, { stderrFile, variables });
  const stderr = stderrFile ? fs.openSync(stderrFile, 'w') : 2;
  const options = { argv0: `"${file}"`, windowsVerbatimArguments: true, stdio: [0, 1, stderr] };
  const { status, error } = spawnSync(file, [rest], { ...options, env: { ...env, ...variables } });
  if (error) fs.writeSync(stderr, `pgokit: cannot start ${file}: ${error.code}\r\n`);
  if (stderrFile) fs.closeSync(stderr);
  return status ?? 127;
}

function runUnchanged() {
  // ccache's compiler symlinks search PATH for the real compiler, and would find this shim again in an endless loop.
  env.PATH = folders.filter((folder) => folder.toLowerCase() !== ownFolder.toLowerCase()).join(';');
  process.exit(run(call));
}

function follow(order, socket) {
  for (const [name, value] of Object.entries(order.env)) {
    if (value === null) delete env[name];
    else env[name] = value;
  }
  const status = order.run === undefined ? order.status : run(order.run, order);
  if (!order.isLast) return socket.write(`${status}\n`);
  if (order.stdout) fs.writeFileSync(1, order.stdout);
  if (order.stderr) fs.writeFileSync(2, order.stderr, 'latin1');
  process.exit(status);
}

// Some build systems keep nothing of the environment but PATH.
const broker =
  env.PGOKIT_BROKER ?? folders.findLast((folder) => /\\pgokit\\scratch\\broker-\w+$/.test(folder));
if (!broker || env.PGOKIT_INSIDE) runUnchanged();

/** `pgokit env` names a folder whose broker starts on demand. src/intercept/on-demand.ts has the protocol. */
function runningBroker(isRetry) {
  const file = (...names) => path.join(broker, ...names);
  if (!fs.existsSync(file('start.json'))) return isRetry ? runUnchanged() : broker;
  fs.writeFileSync(file('callers', String(process.pid)), '');
  const [node, ...args] = JSON.parse(fs.readFileSync(file('start.json'), 'utf8'));
  for (let starts = isRetry; ; starts = true) {
    if (starts && spawnSync(node, args, { stdio: ['ignore', 2, 2] }).status !== 0) process.exit(1);
    try {
      return fs.readFileSync(file('broker'), 'utf8').trim();
    } catch (cause) {
      if (cause.code !== 'ENOENT') throw cause;
    }
  }
}

function converse(isRetry) {
  let hasStarted = false;
  let unread = '';
  const socket = net
    .connect(`\\\\.\\pipe\\pgokit-${path.basename(runningBroker(isRetry))}`)
    .setEncoding('utf8');
  socket.write(`${JSON.stringify({ call, cwd: process.cwd(), env })}\n`);
  socket.on('data', (text) => {
    hasStarted = true;
    unread += text;
    if (!unread.endsWith('\n')) return;
    const order = JSON.parse(unread);
    unread = '';
    follow(order, socket);
  });
  socket.on('error', () => undefined);
  socket.on('close', () => (hasStarted || isRetry ? process.exit(1) : converse(true)));
}

converse(false);
