// Detects a build that chooses its own date when SOURCE_DATE_EPOCH is unset. pgokit must then leave the variable unset,
// or it would override that choice.
import { isBuildFile } from './relocation.js';

const SIGNS = [
  // These take the date of the changelog.
  /\b(dpkg-buildpackage|debuild|gbp buildpackage|rpmbuild)\b|\bdebian\/rules (binary|build)/,
  // An assignment in make, the shell, Python or CMake.
  /SOURCE_DATE_EPOCH["'\]]*[ \t]*[:?]?=(?!=)|(setdefault\(["']|set\(ENV\{)SOURCE_DATE_EPOCH/,
  // A shell default other than the current time.
  /SOURCE_DATE_EPOCH:?-(?!\}|(\$+\(|`)date( -u)? ['"]?\+%s)/,
];

/** Fallbacks are written in many ways, but their dates come from git, a changelog, an mtime or a constant. */
const OTHER_DATE =
  /\bgit\b.*%[ac][dDiIst]\b|changelog|\bstat\b.*%[Ym]|(get|st_)mtime|file\(TIMESTAMP|\b1\d{9}\b|["'=] *20\d\d-\d\d-\d\d/i;
const NEAR_LINES = 6;

function readsBesideOtherDate(code: string): boolean {
  const lines = code.split('\n').filter((line) => !/^\s*(#|\/\/)/.test(line));
  return lines.some(
    (line, at) =>
      line.includes('SOURCE_DATE_EPOCH') &&
      lines.slice(Math.max(0, at - NEAR_LINES), at + NEAR_LINES + 1).some((near) => OTHER_DATE.test(near)),
  );
}

export const choosesDate = (code: string): boolean =>
  SIGNS.some((sign) => sign.test(code)) || (code.includes('SOURCE_DATE_EPOCH') && readsBesideOtherDate(code));

export const mayChooseDate = (base: string): boolean =>
  isBuildFile(base) ||
  /^(CMakeLists\.txt|SCons(truct|cript)|meson\.build|(setup|build|.*version.*)\.(py|rs|pl)|configure|build|rules)$|\.(sh|cmake)$/.test(
    base,
  );
