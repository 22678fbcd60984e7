// The broker's transport wherever there is `sh`: files and FIFOs, with client.ts at the other end.
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { createInterface } from 'node:readline';
import { remove } from '../system/files.js';
import { shellCommand, temporaryFolder } from '../system/host.js';
import { ask, childrenCpuSeconds } from '../system/processes.js';
import type { Broker, Serve } from './caller.js';
import { CLIENT_SCRIPT, FORWARDED, SLOTS } from './client.js';
import { shellWord } from './shell.js';

/** Left for logs, ledgers, pipes and Node itself, out of the limit on open files. */
const OTHER_DESCRIPTORS = 96;
/** What a broker may open whatever the others hold, so that none waits for another. */
const FEWEST_SLOTS = 4;

/** Each build has a broker, and all share the process's limit on open files. */
let openSlots = 0;

export async function startFifoBroker(serve: Serve, onError: (cause: unknown) => void): Promise<Broker> {
  const folder = temporaryFolder('broker');
  const [calls, turns] = [path.join(folder, 'calls'), path.join(folder, 'turns')];
  const prefixes = Array.from({ length: SLOTS }, (_, index) => path.join(folder, String(index)));
  const fifos = [calls, turns, ...prefixes.map((prefix) => `${prefix}.reply`)];
  const made = await ask([...shellCommand('mkfifo "$@" && ulimit -n'), 'sh', ...fifos]);
  if (made.status !== 0) throw new Error(made.stderr);
  const allowance = (Number(made.stdout) || Infinity) - OTHER_DESCRIPTORS;
  fs.writeFileSync(path.join(folder, 'client.sh'), CLIENT_SCRIPT);

  const slots = prefixes.map((prefix) => new Slot(prefix));
  const turnstile = openFifo(turns);
  let waiting = 0;
  const admit = () => {
    for (; waiting > 0; waiting--) {
      const index = slots.findIndex((slot) => !slot.isOpen);
      if (index < 0 || (index >= FEWEST_SLOTS && openSlots >= allowance)) return;
      slots[index]?.open();
      fs.writeSync(turnstile, '\n');
    }
  };
  const doorbell = new net.Socket({ fd: openFifo(calls), readable: true, writable: false });
  createInterface({ input: doorbell }).on('line', (line) => {
    const [index, news] = line.split(' ');
    const slot = slots[Number(index)];
    if (news === 'new') slot?.answer(serve).catch((cause: unknown) => doorbell.destroyed || onError(cause));
    else if (news === 'ran') slot?.resume();
    else {
      if (news === 'left') slot?.close();
      else waiting++;
      try {
        admit();
      } catch (cause) {
        onError(cause);
      }
    }
  });
  return {
    folder,
    close() {
      doorbell.destroy();
      fs.closeSync(turnstile);
      for (const slot of slots) {
        slot.close();
        slot.abandon();
      }
      remove(folder);
    },
  };
}

/** For reading and writing, so that opening never waits for the other end. */
const openFifo = (file: string) => fs.openSync(file, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);

/** Holds a descriptor only while a shim needs it. Until then it is claimed, so that no shim takes it. */
class Slot {
  resume = (): void => undefined;
  /** Ends the wait for a compile that was stopped, so that its layers remove the files that they put beside it. */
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
    openSlots++;
    fs.unlinkSync(`${this.prefix}.claim`);
  }

  async answer(serve: Serve): Promise<void> {
    try {
      await this.converse(serve);
    } catch (cause) {
      this.send('stop');
      throw cause;
    }
  }

  close(): void {
    if (this.reply === undefined) return;
    fs.closeSync(this.reply);
    this.reply = undefined;
    openSlots--;
  }

  private async converse(serve: Serve): Promise<void> {
    const [cwd = '/', ...fields] = fs.readFileSync(`${this.prefix}.request`, 'utf8').split('\0').slice(0, -1);
    const env = Object.fromEntries(FORWARDED.map((name, index) => [name, fields[index] || undefined]));
    const argv = fields.slice(FORWARDED.length);
    // A word that is not UTF-8 cannot be written back from its decoded form, but the shim still has it.
    const word = (text: string) =>
      text.includes('\ufffd') && argv.includes(text) ? `"\${${argv.indexOf(text) + 1}}"` : shellWord(text);
    const file = (suffix: string) => `${this.prefix}.${suffix}`;
    let setUp = '';
    let cpuSoFar = 0;

    const conclusion = await serve({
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
      run: async (command, captureStderr) => {
        const started = performance.now();
        const redirect = captureStderr ? ` 2>${file('stderr')}` : '';
        await new Promise<void>((resolve, reject) => {
          this.resume = resolve;
          this.abandon = () => reject(new Error('the build has ended'));
          this.order(
            `${setUp}${command.map(word).join(' ')}${redirect}\n{ echo $?; times; } >${file('status')}\n`,
          );
        });
        const seconds = (performance.now() - started) / 1000;
        const report = fs.readFileSync(file('status'), 'utf8');
        const cpuSeconds = childrenCpuSeconds(report) - cpuSoFar;
        cpuSoFar += cpuSeconds;
        const stderr = captureStderr ? fs.readFileSync(file('stderr'), 'latin1') : '';
        // An empty report means that the disk is full.
        return { status: report === '' ? 1 : parseInt(report), stderr, seconds, cpuSeconds };
      },
    });

    // Leaving and ending share a line, because the next shim in this slot gets a new file of orders.
    if ('become' in conclusion) {
      this.order(`${setUp}pgokit_leave; exec ${conclusion.become.map(word).join(' ')}\n`);
      return;
    }
    const { status, stdout, stderr } = conclusion;
    if (stderr) fs.writeFileSync(file('stderr'), stderr, 'latin1');
    const print = stdout ? `printf %s ${shellWord(stdout)}\n` : '';
    const replay = stderr ? `command -p cat ${file('stderr')} >&2\n` : '';
    this.order(`${print}${replay}pgokit_leave; exit ${status}\n`);
  }

  private order(script: string): void {
    if (this.reply === undefined) return;
    fs.writeFileSync(`${this.prefix}.order`, script);
    this.send('go');
  }

  private send(reply: 'go' | 'stop'): void {
    if (this.reply !== undefined) fs.writeSync(this.reply, `${reply}\n`);
  }
}
