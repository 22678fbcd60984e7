// Rules about the source that neither tsc nor ESLint checks. Cycles and layers are in .dependency-cruiser.cjs.
import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { groupBy } from '../src/base/collections.js';
import { REPOSITORY } from './support/project.js';

test('no type name is declared twice', () => {
  const source = path.join(REPOSITORY, 'src');
  const files = fs.readdirSync(source, { recursive: true }).filter((name) => /\.tsx?$/.test(name));
  const declarations = files.flatMap((file) => {
    const text = fs.readFileSync(path.join(source, file), 'utf8');
    return [...text.matchAll(/^(?:export )?(?:interface|type|class) (\w+)/gm)].map(([, name]) => ({
      name,
      file,
    }));
  });
  expect(declarations.length).toBeGreaterThan(100);
  expect([...groupBy(declarations, ({ name }) => name).values()].filter((same) => same.length > 1)).toEqual(
    [],
  );
});
