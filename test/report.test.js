import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { project } from './support/project.js';

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];
const HOSTILE = '<img src=x onerror=alert(1)>';

let browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args: QUIET, timeout: 200_000 });
});
afterAll(() => browser.close());

async function open(app, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(120_000);
  const troubles = [];
  page.on('pageerror', (error) => troubles.push(error.message));
  page.on('console', (message) => troubles.push(message.text()));
  page.on('request', (request) => request.url().endsWith('report.html') || troubles.push(request.url()));
  await page.goto(`file://${app.path('.pgokit/report.html')}`);
  expect(troubles).toEqual([]);
  return page;
}

test("a run's report has its verdict, samples and findings, keeps names as text, and fits a phone in both themes", async () => {
  const app = project({
    ...C_PROGRAM,
    [`${HOSTILE}.c`]: 'int spare;\n',
    'pgokit.toml': `${config(compileAll('cc', `'${HOSTILE}.c'`), `name = "</script>${HOSTILE}"\nrun = "./app"`)}[measure]\ntime = 0.5\n`,
  });
  const { speedup, measurements } = (await app.pgokit('run')).result;
  for (const command of [['stats'], ['slow'], ['size', '--no-measure'], ['coverage']])
    await app.pgokit(...command);
  await app.sh('rm .pgokit/report.html');
  await app.pgokit('report');

  const page = await open(app, { viewport: { width: 375, height: 700 } });
  expect(await page.textContent('h1 + p')).toContain(
    `${speedup.low.toFixed(3)} to ${speedup.high.toFixed(3)}`,
  );
  expect(await page.locator('.strip.ratio i').count()).toBe(measurements[0].samples.length);
  expect(await page.locator('h2').allTextContents()).toEqual(
    expect.arrayContaining([
      'Time by stage',
      'Diagnostics',
      'Optimizer',
      'Compile times',
      'Cost of instrumentation',
      'Coverage',
    ]),
  );
  expect(await page.textContent('[aria-label="Hottest functions"] td')).toBe('work');
  expect(await page.textContent('[aria-label="Files"]')).toContain(`${HOSTILE}.c`);
  expect(await page.locator('img').count()).toBe(0);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);
  const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await background()).not.toBe(light);
});

test('a failed run has a report, which opens with the cause, and 10,000 files sort and filter', async () => {
  const app = project(C_PROGRAM);
  await app.fails('build-failed', 'run', '--build', 'cc main.c', '--train', './a.out');
  const failed = await open(app);
  expect(await failed.textContent('h1')).toBe('pgokit run failed');
  expect(await failed.textContent('section .diagnostic')).toMatch(/undefined reference to `work'[^]*Fix:/);

  const units = Array.from({ length: 10_000 }, (_, n) => ({
    source: `src/file${n}.c`,
    output: `file${n}.o`,
    profile: 'used',
    match: ((n * 7919) % 10_000) / 10_000,
  }));
  app.write({ '.pgokit/result.json': JSON.stringify({ ...app.result(), units }) });
  await app.pgokit('report');
  const page = await open(app);
  const firstColumn = () => page.locator('[aria-label="Files"] td:first-child').allTextContents();
  expect(await firstColumn()).toHaveLength(50);
  await page.click('[aria-label="Files"] th:has-text("Match")');
  expect((await firstColumn())[0]).toBe(units.find(({ match }) => match === 0.9999).source);
  await page.fill('[aria-label="Filter Files"]', 'FILE9876.c');
  expect(await firstColumn()).toEqual(['src/file9876.c']);
});
