import { createRequire } from 'node:module';
import path from 'node:path';

/** A file of the package's own `runtime` folder. */
export const runtimeFile = (name: string): string =>
  path.join(path.dirname(createRequire(import.meta.url).resolve('pgokit/package.json')), 'runtime', name);
