// A project in a temporary folder, driven through the built command line.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';

export const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = path.join(REPOSITORY, 'dist/cli.js');
/** Shared by all tests, so that each compiler is probed once. */
export const CACHE = path.join(os.tmpdir(), `pgokit-tests-${os.userInfo().uid}`);
export const OUT = '.pgokit/out';

/** `files` maps paths to contents. A file that starts with `#!` is executable. */
export function project(files = {}, { name = 'project', env = {} } = {}) {
  const scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'pgokit-test-')));
  // Some tests drop their privileges.
  fs.chmodSync(scratch, 0o755);
  onTestFinished(() => process.env.KEEP || fs.rmSync(scratch, { recursive: true, force: true }));
  return new Project(path.join(scratch, name), scratch, env).write(files);
}

class Project {
  constructor(root, scratch, env) {
    this.root = root;
    /** A folder outside the project, which commands know as $SCRATCH. */
    this.scratch = scratch;
    // Reading extra certificates triples the time that Node takes to start.
    this.env = {
      ...process.env,
      NODE_EXTRA_CA_CERTS: undefined,
      XDG_CACHE_HOME: CACHE,
      // Go's cache would follow that variable, and a test with a cache of its own would compile the standard library.
      GOCACHE: process.env.GOCACHE ?? path.join(os.homedir(), '.cache/go-build'),
      SCRATCH: scratch,
      PGOKIT: CLI,
      ...env,
    };
    fs.mkdirSync(root, { recursive: true });
  }

  /** A copy of the project's files, without its state, at another path. */
  checkout(name) {
    const other = new Project(path.join(this.scratch, name), this.scratch, this.env);
    fs.cpSync(this.root, other.root, {
      recursive: true,
      filter: (file) => path.basename(file) !== '.pgokit',
    });
    return other;
  }

  path(name) {
    return path.resolve(this.root, name);
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
      fs.writeFileSync(this.path(name), content, { mode: content.slice(0, 2) === '#!' ? 0o755 : 0o644 });
    }
    return this;
  }

  edit(name, from, to) {
    expect(this.read(name)).toContain(from);
    return this.write({ [name]: this.read(name).replace(from, () => to) });
  }

  read(name) {
    return fs.readFileSync(this.path(name), 'utf8');
  }

  has(name) {
    return fs.existsSync(this.path(name));
  }

  /** Starts a program. `done` gives its status and output. */
  start(program, args, env = {}) {
    const child = spawn(program, args, {
      cwd: this.root,
      env: { ...this.env, PWD: this.root, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const text = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'])
      child[stream].setEncoding('utf8').on('data', (data) => (text[stream] += data));
    const done = once(child, 'close').then(([status, signal]) => ({
      status,
      signal,
      ...text,
      said: text.stdout + text.stderr,
    }));
    return { child, done };
  }

  /** Runs a shell line that must succeed, and returns its stdout. */
  async sh(line, env) {
    const { status, stdout, said } = await this.start('sh', ['-ec', line], env).done;
    expect(status, `${line}\n${said}`).toBe(0);
    return stdout;
  }

  /** Runs pgokit, which must end with this status and show no stack trace. */
  async exits(status, ...args) {
    const ran = await this.start(CLI, args).done;
    expect(ran.status, ran.said).toBe(status);
    expect(ran.said).not.toMatch(/^ +at .*:\d+:\d+\)?$|internal-error/m);
    return { ...ran, result: this.has('.pgokit/result.json') ? this.result() : undefined };
  }

  pgokit(...args) {
    return this.exits(0, ...args);
  }

  /** Starts a long search, and stops it once it has printed this. `last` is what `look` gave at that moment. */
  async tuneUntil(pattern, { args = [], look } = {}) {
    const { child, done } = this.start(CLI, ['tune', '--budget', '20m', ...args]);
    let said = '';
    child.stderr.on('data', (text) => (said += text));
    await until(() => pattern.test(said));
    const last = look?.();
    child.kill('SIGINT');
    await done;
    return { result: this.result(), last, said };
  }

  /** `pgokit run --no-measure` succeeds, and changes none of the user's files. */
  async optimizes(...args) {
    const before = this.fingerprint();
    const ran = await this.pgokit('run', '--no-measure', ...args);
    expect(this.fingerprint()).toEqual(before);
    return ran;
  }

  /** pgokit ends with status 1 and this error, which is returned. */
  async fails(id, ...args) {
    const { result, said } = await this.exits(1, ...args);
    const error = result.diagnostics.find(({ severity }) => severity === 'error');
    expect(error?.id, said).toBe(id);
    return error;
  }

  result() {
    return JSON.parse(this.read('.pgokit/result.json'));
  }

  diagnostic(id) {
    const { diagnostics } = this.result();
    expect(diagnostics.map((each) => each.id)).toContain(id);
    return diagnostics.find((each) => each.id === id);
  }

  unit(source) {
    return this.result().units.find((unit) => unit.source === source);
  }

  fingerprint() {
    const entries = fs.readdirSync(this.root, { recursive: true, withFileTypes: true });
    const files = entries
      .filter((entry) => entry.isFile())
      .map((entry) => path.join(entry.parentPath, entry.name));
    const digest = (file) => createHash('sha256').update(fs.readFileSync(file)).digest('hex');
    return Object.fromEntries(
      files.filter((file) => !file.includes('/.pgokit/')).map((file) => [file, digest(file)]),
    );
  }

  /** Whether a link map has the function in a hot section, where only a profile puts it. Needs -ffunction-sections. */
  isHot(map, name) {
    return new RegExp(`\\.text\\.hot\\.(\\S*\\d)?${name}(?![a-z_])`).test(this.read(map));
  }

  expectHot(map, ...names) {
    for (const name of names) expect(this.isHot(map, name), `${name} is hot in ${map}`).toBe(true);
  }

  expectPlain(...files) {
    for (const file of files)
      expect(
        /__llvm_prf_cnts|\.lprfc|GCOV_PREFIX/.test(fs.readFileSync(this.path(file), 'latin1')),
        `${file} is instrumented`,
      ).toBe(false);
  }
}

export async function until(condition) {
  await expect.poll(condition, { timeout: 600_000, interval: 20 }).toBeTruthy();
}

/** Where scripts/test installs what Debian lacks. */
export const TOOLS =
  process.env.PGOKIT_TOOLS ??
  path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), '.cache'), 'pgokit-tools');
