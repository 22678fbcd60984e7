// The toolchain that scripts/toolchains/windows.sh makes, and projects that are built with it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect } from 'vitest';
import { needs } from './needs.js';
import { project, TOOLS } from './project.js';

export const WINDOWS = path.join(TOOLS, 'windows');
export const TRIPLE = 'x86_64-pc-windows-msvc';
export const RUST_FOR_WINDOWS = `--target ${TRIPLE} --sysroot ${TOOLS}/windows-libraries`;

export const WINE = {
  WINEPREFIX: path.join(WINDOWS, 'prefix'),
  WINEDEBUG: '-all',
  WINEDLLOVERRIDES: 'mscoree,mshtml,winedbg.exe=',
};

/** Keeps one Wine program running for the whole file, since Wine takes a second to start when none is. */
export function keepWineRunning() {
  let idle;
  beforeAll(async () => {
    expect(fs.existsSync(WINE.WINEPREFIX), 'scripts/test makes the Wine prefix').toBe(true);
    idle = spawn('wine', ['cmd'], { env: { ...process.env, ...WINE }, stdio: ['pipe', 'pipe', 'ignore'] });
    await once(idle.stdout, 'data');
  });
  afterAll(() => {
    idle?.stdin.end();
    idle?.stdout.destroy();
  });
}

/** A project for MinGW, all of which Debian has. */
export const mingwProject = (files) => project(files, { env: WINE });

/** A project whose commands run as at a developer prompt. */
export function windowsProject(files, { llvm = 22, name = 'project', env = {} } = {}) {
  needs('windows-libraries');
  return project(files, {
    name,
    env: {
      ...WINE,
      PATH: `${WINDOWS}/llvm-${llvm}/bin:${process.env.PATH}`,
      INCLUDE: `${WINDOWS}/sdk/include;/usr/share/mingw-w64/include`,
      LIB: `${WINDOWS}/sdk/lib`,
      ...env,
    },
  });
}

export const windowsConfig = (
  build,
  { folder = '', train = `run = "wine ${folder}app.exe"`, more = [] } = {},
) => {
  const artifacts = ['app.exe', 'app.map', ...more].map((name) => folder + name);
  return `build = ${JSON.stringify(build)}\nartifacts = ${JSON.stringify(artifacts)}\n[[train]]\n${train}\n`;
};

/** Only a profile puts a function in `.text$hot`. LLD's map has the name on the next line, and GNU ld's on the same. */
export function expectHot(app, map, ...names) {
  const hot = app.read(map).match(/\.text[$.]hot.*\n.*/g) ?? [];
  for (const name of names)
    expect(hot.join('\n'), `hot sections in ${map}`).toMatch(new RegExp(`\\b${name}\\b`));
}

/** How often the saved profile says that a function with one straight path was called. */
export function callsOf(app, name) {
  const { data } = JSON.parse(app.read('.pgokit/profile/profile.json'));
  const { llvm, gcov } = JSON.parse(gunzipSync(fs.readFileSync(app.path(`.pgokit/profile/${data.file}`))));
  const counted = gcov.flatMap((unit) => unit.functions).map((fn) => ({ ...fn, ...fn.counters[0] }));
  return [...llvm.functions, ...counted].find((fn) => fn.name === name)?.counts[0];
}
