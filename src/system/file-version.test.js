import { expect, test } from 'vitest';
import { fileVersion, fileVersionWithoutCtime } from './file-version.ts';

const STATS = { ino: 7, ctimeMs: 1000.5, mtimeMs: 900.25, size: 12, mode: 0o100644 };

test.each(Object.keys(STATS))('a change of %s alone changes the version', (field) => {
  const changed = { ...STATS, [field]: STATS[field] + 1 };
  expect(fileVersion(changed)).not.toBe(fileVersion(STATS));
  expect(fileVersionWithoutCtime(changed) === fileVersionWithoutCtime(STATS)).toBe(field === 'ctimeMs');
});
