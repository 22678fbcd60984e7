import { withSlashes } from '../system/platform.js';

const CHECK_PATHS = new RegExp(
  [
    String.raw`(^|/)conftest[^/]*($|\.dir/)`,
    String.raw`/CMakeFiles/(CMakeTmp|CMakeScratch|[\d.]+[^/]*/CompilerId\w+|_CMakeLTOTest-\w+|Check\w+|ShowIncludes)/`,
    '/meson-private/',
    '/dub_platform_probe',
    // The cc crate.
    String.raw`/flag_check[^/]*$|detect_compiler_family\.c$`,
    '^/dev/(?!shm/)',
  ].join('|'),
);

/** Whether these absolute paths belong to a configure check, whose result any added flag could change. */
export const isConfigureCheck = (paths: readonly string[]): boolean =>
  paths.some((path) => CHECK_PATHS.test(withSlashes(path)));
