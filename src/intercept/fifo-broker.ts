// The broker's transport on POSIX hosts: files and FIFOs. client.ts has the shim's side and describes the protocol.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { remove } from '../system/files.js';
import { shellCommand, temporaryFolder } from '../system/host.js';
import { childrenCpuSeconds } from '../system/process-usage.js';
import { runAndCapture } from '../system/processes.js';
import type { Broker, Serve } from './caller.js';
import { CLIENT_SCRIPT, FORWARDED, CHANNELS } from './client.js';
import { shellWord } from './shell.js';

/** File descriptors reserved for logs, ledgers, pipes and Node itself. */
const OTHER_DESCRIPTORS = 96;
/** Each broker may always open this many channels, so that one broker cannot starve another. */
const MIN_CHANNELS = 4;

/** Counted across brokers (one per build), because they share the process's limit on open files. */
let openChannels = 0;

export async function startFifoBroker(serve: Serve, onError: (cause: unknown) => void): Promise<Broker> {
  const folder = temporaryFolder('broker');
  const [calls, turns] = [path.join(folder, 'calls'), path.join(folder, 'turns')];
  const channels: Channel[] = [];
  /** Returns the FIFOs to make. Channels are added on demand, since all of them would cost each build 512 files. */
  const addChannels = (count: number) =>
    Array.from({ length: count }, () => {
      const prefix = path.join(folder, String(channels.length));
      channels.push(new Channel(prefix));
      return `${prefix}.reply`;
    });
  const fifos = [calls, turns, ...addChannels(MIN_CHANNELS)];
  const made = await runAndCapture([...shellCommand('mkfifo "$@" && ulimit -n'), 'sh', ...fifos]);
  if (made.status !== 0) throw new Error(made.stderr);
  const descriptorLimit = (Number(made.stdout) || Infinity) - OTHER_DESCRIPTORS;
  fs.writeFileSync(path.join(folder, 'client.sh'), CLIENT_SCRIPT);

  const turnsFifo = openFifo(turns);
  let waiting = 0;
  const admit = () => {
    for (; waiting > 0; waiting--) {
      if (channels.length < CHANNELS && channels.every((channel) => channel.isOpen))
        execFileSync('mkfifo', addChannels(channels.length), { stdio: 'pipe' });
      const index = channels.findIndex((channel) => !channel.isOpen);
      if (index < 0 || (index >= MIN_CHANNELS && openChannels >= descriptorLimit)) return;
      channels[index]?.open();
      fs.writeSync(turnsFifo, '\n');
    }
  };
  const notifications = new net.Socket({ fd: openFifo(calls), readable: true, writable: false });
  async function handle(line: string): Promise<void> {
    const [index, news] = line.split(' ');
    const channel = channels[Number(index)];
    if (news === 'ran') return channel?.resume();
    if (news === 'new') {
      return channel?.converse(serve).catch((cause: unknown) => {
        channel.send('stop');
        throw cause;
      });
    }
    if (news === 'left') channel?.close();
    else waiting++;
    admit();
  }
  createInterface({ input: notifications }).on('line', (line) => {
    handle(line).catch((cause: unknown) => notifications.destroyed || onError(cause));
  });
  return {
    folder,
    close() {
      notifications.destroy();
      fs.closeSync(turnsFifo);
      for (const channel of channels) {
        channel.close();
        channel.abandon();
      }
      remove(folder);
    },
  };
}

/** Opens read-write, so that open() does not wait for the other end. */
const openFifo = (file: string) => fs.openSync(file, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);

/** One shim's connection. Its FIFO is open only while needed; until then a claim file keeps shims away. */
class Channel {
  resume = (): void => undefined;
  /** Rejects the wait for an interrupted compile, so that its layers can remove their temporary files. */
  abandon = (): void => undefined;
  private reply: number | undefined;

  constructor(private readonly prefix: string) {
    fs.writeFileSync(`${prefix}.claim`, '');
  }

  get isOpen(): boolean {
    return this.reply !== undefined;
  }

  open(): void {
    this.reply = openFifo(`${this.prefix}.reply`);
    openChannels++;
    fs.unlinkSync(`${this.prefix}.claim`);
  }

  close(): void {
    if (this.reply === undefined) return;
    fs.closeSync(this.reply);
    this.reply = undefined;
    openChannels--;
  }

  async converse(serve: Serve): Promise<void> {
    const [cwd = '/', ...fields] = fs.readFileSync(`${this.prefix}.request`, 'utf8').split('\0').slice(0, -1);
    const env = Object.fromEntries(FORWARDED.map((name, index) => [name, fields[index] || undefined]));
    const argv = fields.slice(FORWARDED.length);
    // An argument that is not valid UTF-8 was damaged by decoding, so refer to the shim's positional parameter.
    const word = (text: string) =>
      text.includes('\ufffd') && argv.includes(text) ? `"\${${argv.indexOf(text) + 1}}"` : shellWord(text);
    const file = (suffix: string) => `${this.prefix}.${suffix}`;
    let setUp = '';
    let cpuSoFar = 0;
    const perform = (script: string) =>
      new Promise<void>((resolve, reject) => {
        this.resume = resolve;
        this.abandon = () => reject(new Error('the build has ended'));
        this.order(`${setUp}${script}\n`);
      });

    const reply = await serve({
      argv,
      env,
      cwd,
      pwd: env.PWD === cwd ? undefined : env.PWD,
      scratchFile: file,
      setEnv(changes) {
        for (const [name, value] of Object.entries(changes)) {
          setUp += value === undefined ? `unset ${name}\n` : `export ${name}=${shellWord(value)}\n`;
        }
      },
      async environment() {
        await perform(`command -p env -0 >${file('environment')}`);
        const variables = fs.readFileSync(file('environment'), 'utf8').split('\0').slice(0, -1);
        // It may hold secrets, which a killed run must not leave behind.
        fs.unlinkSync(file('environment'));
        return Object.fromEntries(variables.map((each) => each.split(/=(.*)/s, 2) as [string, string]));
      },
      async run(command, captureStderr, variables = {}) {
        const assignments = Object.entries(variables).map(([name, value]) => `${name}=${word(value)}`);
        const started = performance.now();
        const redirect = captureStderr ? ` 2>${file('stderr')}` : '';
        await perform(
          `${[...assignments, ...command.map(word)].join(' ')}${redirect}\n{ echo $?; times; } >${file('status')}`,
        );
        const seconds = (performance.now() - started) / 1000;
        const report = fs.readFileSync(file('status'), 'utf8');
        const cpuSeconds = childrenCpuSeconds(report) - cpuSoFar;
        cpuSoFar += cpuSeconds;
        const stderr = captureStderr ? fs.readFileSync(file('stderr'), 'latin1') : '';
        // The status file is empty only if the disk is full.
        return { status: report === '' ? 1 : parseInt(report), stderr, seconds, cpuSeconds };
      },
    });

    // Leave and exit on one line, because the next shim on this channel overwrites the order file.
    if ('become' in reply) {
      this.order(`${setUp}pgokit_leave; exec ${reply.become.map(word).join(' ')}\n`);
      return;
    }
    const { status, stdout, stderr } = reply;
    if (stderr) fs.writeFileSync(file('stderr'), stderr, 'latin1');
    const print = stdout ? `printf %s ${shellWord(stdout)}\n` : '';
    const replay = stderr ? `command -p cat ${file('stderr')} >&2\n` : '';
    this.order(`${print}${replay}pgokit_leave; exit ${status}\n`);
  }

  private order(script: string): void {
    if (this.reply === undefined) return;
    // ext4 writes a file to the disk at once if it was truncated, which takes milliseconds.
    fs.rmSync(`${this.prefix}.order`, { force: true });
    fs.writeFileSync(`${this.prefix}.order`, script);
    this.send('go');
  }

  send(reply: 'go' | 'stop'): void {
    if (this.reply !== undefined) fs.writeSync(this.reply, `${reply}\n`);
  }
}
