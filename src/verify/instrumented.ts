// The last check that no instrumented code is delivered.
import { Failure } from '../base/diagnostic.js';
import { listSome } from '../base/wording.js';
import { looksInstrumented } from '../formats/marks.js';
import { binaryKind } from '../binary/binaries.js';
import { fileHolds, isFile } from '../system/files.js';
import type { Context } from '../context/context.js';

export interface Suspect {
  label: string;
  file: string;
  /** The same file in a plain build, where that can be told. */
  plain?: string;
}

/** All that pgokit instruments holds the path of its raw folder. */
export function refuseInstrumented(context: Context, suspects: readonly Suspect[]): void {
  const mark = context.state.countsMark();
  const isNew = ({ file, plain }: Suspect) =>
    plain !== undefined && looksInstrumented(file) && !(isFile(plain) && looksInstrumented(plain));
  const guilty = suspects.filter(
    (each) => binaryKind(each.file) && (fileHolds(each.file, [mark]) || isNew(each)),
  );
  if (guilty.length === 0) return;
  throw new Failure(
    'still-instrumented',
    `Instrumented code is left in ${listSome(guilty.map(({ label }) => label))}.`,
    'A cache or an incremental build brought it back. Clean the build, or turn that cache off.',
  );
}
