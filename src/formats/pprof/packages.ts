// The sources of a go command's packages, as both instrumenting and applying need them.
import fs from 'node:fs';
import path from 'node:path';
import { shortDigest } from '../../base/digest.js';
import { isFile } from '../../system/files.js';
import type { GoPackage } from '../../toolchains/go/listing.js';
import type { Overlay } from '../../toolchains/go/overlay.js';

export function sourcesOf({ folder, files }: GoPackage, overlay: Overlay): string[] {
  const actual = files.map((name) => path.resolve(folder, name)).map((file) => overlay.get(file) ?? file);
  return actual.filter(isFile).map((file) => fs.readFileSync(file, 'utf8').replace(/^\ufeff|\r/g, ''));
}

/** Does not depend on the checkout's path. */
export const packageDigest = (each: GoPackage, overlay: Overlay): string =>
  shortDigest(each.files, each.version ?? sourcesOf(each, overlay));
