// Tells a build that picks its own date where SOURCE_DATE_EPOCH is unset. Any default of pgokit's would win over that.
import { isBuildFile } from './relocation.js';

const SIGNS = [
  // These take the date of the changelog.
  /\b(dpkg-buildpackage|debuild|gbp buildpackage|rpmbuild)\b|\bdebian\/rules (binary|build)/,
  // An assignment in make, the shell, Python or CMake.
  /SOURCE_DATE_EPOCH["'\]]*[ \t]*[:?]?=(?!=)|(setdefault\(["']|set\(ENV\{)SOURCE_DATE_EPOCH/,
  // A fallback, other than the clock.
  /SOURCE_DATE_EPOCH:?-(?!\}|(\$+\(|`)date( -u)? ['"]?\+%s)/,
];

/** Each language has its own ways to write a fallback, but the dates come from few places: git, a changelog, a file's time or a constant. */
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
