import path from 'node:path';
import { withSlashes } from '../system/platform.js';

const CHECK_PATHS = new RegExp(
  [
    String.raw`(^|/)conftest[^/]*($|\.dir/)`,
    String.raw`/CMakeFiles/(CMakeTmp|CMakeScratch|[\d.]+[^/]*/CompilerId\w+|_CMakeLTOTest-\w+|Check\w+|ShowIncludes)/`,
    '/meson-private/',
    '/dub_platform_probe',
    // The cc crate.
    String.raw`/flag_check[^/]*$|detect_compiler_family\.c$`,
    // cgo reads the types of C names from this object's debug info.
    String.raw`/_cgo_\d+\.o$`,
    '^/dev/(?!shm/)',
  ].join('|'),
);

/** Whether these files belong to a configure check, whose result any added flag could change. */
export const isConfigureCheck = (cwd: string, files: readonly string[]): boolean =>
  files.some((file) => CHECK_PATHS.test(withSlashes(path.resolve(cwd, file))));
