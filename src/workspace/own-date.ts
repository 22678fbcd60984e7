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

export const choosesDate = (code: string): boolean => SIGNS.some((sign) => sign.test(code));

export const mayChooseDate = (base: string): boolean =>
  isBuildFile(base) ||
  /^(CMakeLists\.txt|SConstruct|setup\.py|configure|build|rules)$|\.(sh|cmake)$/.test(base);
