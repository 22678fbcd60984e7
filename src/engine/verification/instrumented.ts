// The last check that no instrumented code is delivered.
import fs from 'node:fs';
import path from 'node:path';
import { Failure } from '../../base/diagnostic.js';
import { listSome } from '../../base/wording.js';
import { looksInstrumented } from '../../formats/marks.js';
import { binaryKind } from '../../system/binaries.js';
import { fileHolds, isFile } from '../../system/files.js';
import type { Context } from '../context.js';

/** All that pgokit instruments holds the path of its raw folder. `plainTwin` is the same file in a plain build. */
export function refuseInstrumented(
  context: Context,
  files: readonly string[],
  plainTwin?: (file: string) => string,
): void {
  const mark = context.state.countsMark();
  const isNew = (file: string) =>
    plainTwin !== undefined &&
    looksInstrumented(file) &&
    !(isFile(plainTwin(file)) && looksInstrumented(plainTwin(file)));
  const guilty = files.filter(
    (file) => fs.existsSync(file) && binaryKind(file) && (fileHolds(file, [mark]) || isNew(file)),
  );
  if (guilty.length === 0) return;
  throw new Failure(
    'still-instrumented',
    `Instrumented code is left in ${listSome(guilty.map((file) => path.basename(file)))}.`,
    'A cache or an incremental build brought it back. Clean the build, or turn that cache off.',
  );
}
