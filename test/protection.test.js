// With GCC, no code that the training ran may become slower than it is with no profile.
import { expect, test } from 'vitest';
import { OUT, project } from './support/project.js';

const SOURCES = {
  'main.c': `int spaces(const char *, long), pick(unsigned);
char text[400];
int main(void) {
  volatile unsigned sum = 0;
  for (long n = 0; n < 20000000; n++) sum += n;
  for (int n = 10; n < 99; n++) pick(n);
  return spaces(text, sizeof text);
}`,
  'cheap.c': `__attribute__((noipa)) int spaces(const char *text, long size) {
  int count = 0;
  for (long i = 0; i < size; i++) count += text[i] == ' ';
  return count;
}`,
  'pick.c': `#include <string.h>
char from[99], to[99];
__attribute__((noipa)) int pick(unsigned size) {
  if (size < 10) memcpy(to, from, size);
  return size;
}`,
};

const building = (build) =>
  project({ ...SOURCES, 'pgokit.toml': `build = "${build}"\n[[train]]\nrun = "./app"` });

async function expectProtected(app, file) {
  expect(await app.sh(`objdump -d --disassemble=spaces ${file}`)).toMatch(/pcmpeq/);
  expect(await app.sh(`objdump -d ${file}`)).not.toMatch(/rep movs/);
  expect(await app.sh(`nm ${file}`)).toContain('pick.cold');
}

test('a cheap function keeps its vector code, and a missed memcpy stays a call, also from an export', async () => {
  const app = building('gcc -O3 -c main.c cheap.c pick.c && gcc main.o cheap.o pick.o -o app');
  await app.optimizes();
  await expectProtected(app, `${OUT}/app`);

  const { stdout } = await app.pgokit('export', 'profile', '--out', 'exported', '--json');
  await app.sh(
    `gcc -O3 ${JSON.parse(stdout).exported.flags.join(' ')} -c main.c cheap.c pick.c && gcc *.o -o by-hand`,
  );
  await expectProtected(app, 'by-hand');
});

test('so it is under LTO', async () => {
  const app = building('gcc -O3 -flto main.c cheap.c pick.c -o app');
  await app.optimizes();
  await expectProtected(app, `${OUT}/app`);
});

test('a library that ran with a glibc older than 2.14 still does', async () => {
  const app = building(
    'gcc -O2 -shared -fPIC pick.c -o libpick.so && gcc -O2 main.c cheap.c ./libpick.so -o app',
  );
  await app.optimizes();
  expect(await app.sh(`readelf -V ${OUT}/libpick.so`)).not.toContain('GLIBC_2.14');
});
