// Recognizes a project that is shipped as a package, and suggests how a workload can install and run that package.
import path from 'node:path';
import { quote } from 'shlex';
import { parse } from 'smol-toml';
import { globSync } from 'tinyglobby';
import * as z from 'zod';
import { isFile, listFolder } from '../../system/files.js';
import { isWindows } from '../../system/platform.js';
import { BENCHMARK_TARGET, type Folder, type Suggestion } from './suggestion.js';

const PYPROJECT = z.object({
  'build-system': z
    .object({ 'build-backend': z.string().optional(), requires: z.array(z.string()).optional() })
    .optional(),
  tool: z.object({ maturin: z.object({ 'pgo-command': z.string().optional() }).optional() }).optional(),
});

const PACKAGE_JSON = z.object({
  scripts: z.record(z.string(), z.string()).optional(),
  dependencies: z.unknown().optional(),
  devDependencies: z.unknown().optional(),
});

const NATIVE_BACKENDS: Record<string, string> = {
  maturin: 'maturin',
  mesonpy: 'meson-python',
  'scikit_build_core.build': 'scikit-build-core',
};

/** Not `dist`, which may have the wheels of earlier releases. Neither name is a valid Python package name. */
const [WHEELS, ENVIRONMENT] = ['pgo-dist', '.pgo-env'];

function python(folder: Folder): Suggestion | undefined {
  const { 'build-system': declared = {}, tool } = folder.manifest('pyproject.toml', parse, PYPROJECT);
  // Many native projects have these files only for their scripts and linters.
  const setuptools = `${folder.read('setup.py') ?? ''}\n${folder.read('pyproject.toml') ?? ''}`;
  const hasExtensions = /\b(ext[-_]modules|cffi_modules|rust_extensions)\b/.test(setuptools);
  const system =
    NATIVE_BACKENDS[declared['build-backend'] ?? ''] ?? (hasExtensions ? 'setuptools' : undefined);
  if (system === undefined) return undefined;

  const tests = ['tests', 'test'].find((name) =>
    listFolder(path.join(folder.root, name)).some((file) => /^test.*\.py$|_test\.py$/.test(file)),
  );
  // By default pytest puts the root first on sys.path, and the package there has no compiled module.
  const suite = tests && `pytest -q --import-mode=append ${tests}`;
  // So does Python, for a script in the root.
  const hasFlatLayout = listFolder(folder.root).some(
    (name) => name !== tests && isFile(path.join(folder.root, name, '__init__.py')),
  );
  const isMaturin = system === 'maturin';
  const activate = `. ${ENVIRONMENT}/bin/activate`;
  const suggested = [tool?.maturin?.['pgo-command'] ?? [], suite ?? []].flat();
  function buildFor(workloads: readonly string[]): string {
    const tools = [
      ...(isMaturin ? (declared.requires ?? ['maturin']) : []),
      ...pytestPackages(folder, workloads),
    ];
    return [
      // pip would keep an earlier install of the same version, and would refuse the wheels of two versions.
      `rm -f ${WHEELS}/*.whl`,
      `python3 -m venv --clear ${ENVIRONMENT}`,
      activate,
      ...(tools.length > 0 ? [`pip install -q ${tools.map(quote).join(' ')}`] : []),
      // Through pip, maturin would tag the wheel for this machine alone. pip's cache could hand back another build's wheel.
      isMaturin
        ? `maturin build --release --out ${WHEELS}`
        : `pip wheel --no-deps --no-cache-dir -w ${WHEELS} .`,
    ].join(' && ');
  }
  return {
    system,
    build: buildFor(suggested.slice(0, 1)),
    buildFor,
    artifacts: [`${WHEELS}/*.whl`],
    workloads: suggested,
    suite,
    program: 'python script.py',
    install: {
      setup: `${ENVIRONMENT}/bin/pip install -q ${WHEELS}/*.whl`,
      enter: `${activate}${hasFlatLayout ? '; export PYTHONSAFEPATH=1' : ''}`,
    },
  };
}

/** pytest-benchmark provides the `--benchmark-*` options and the `benchmark` fixture. */
function pytestPackages(folder: Folder, workloads: readonly string[]): string[] {
  if (!workloads.some((line) => /\bpytest\b/.test(line))) return [];
  const settings = ['pyproject.toml', 'pytest.ini', 'setup.cfg', 'tox.ini'].map(
    (name) => folder.read(name) ?? '',
  );
  const files = globSync(['*.py', '**/{test,bench}*/**/*.py'], {
    cwd: folder.root,
    ignore: ['**/{site-packages,node_modules,target}/**'],
  });
  const needsPlugin =
    [...workloads, ...settings].some((text) => text.includes('--benchmark-')) ||
    files.some((file) => /^\s*def \w+\([^)]*\bbenchmark\s*[,:)]/m.test(folder.read(file) ?? ''));
  return needsPlugin ? ['pytest', 'pytest-benchmark'] : ['pytest'];
}

function debian(folder: Folder): Suggestion | undefined {
  const control = folder.read('debian/control');
  if (control === undefined || folder.read('debian/rules') === undefined) return undefined;
  const variables = [
    'PATH="$r/usr/bin:$r/usr/sbin:$r/bin:$r/sbin:$r/usr/games:$PATH"',
    'LD_LIBRARY_PATH="$(printf %s: "$r"/usr/lib/*-linux-* "$r"/lib/*-linux-*)$r/usr/lib"',
    ...(/^Package: *python3-/m.test(control) ? ['PYTHONPATH="$r/usr/lib/python3/dist-packages"'] : []),
  ];
  return {
    system: 'dpkg-buildpackage',
    build: 'dpkg-buildpackage -b -uc -us',
    // A shorter `../*deb` would match all of a project whose folder is named `app-deb`.
    artifacts: ['../*.{deb,udeb,ddeb}'],
    workloads: [],
    program: 'program',
    install: {
      setup: 'for deb in ../*.deb; do dpkg-deb -x $deb .pgo-root; done',
      enter: `r=$PWD/.pgo-root; export ${variables.join(' ')}`,
    },
  };
}

function nodeAddon(folder: Folder): Suggestion | undefined {
  if (folder.read('binding.gyp') === undefined) return undefined;
  const { scripts = {}, ...needs } = folder.manifest('package.json', JSON.parse, PACKAGE_JSON);
  const benchmark = Object.keys(scripts).find((name) => new RegExp(`^${BENCHMARK_TARGET}$`).test(name));
  // A published package has the script without the tests, and `npm init` writes one that always fails.
  const hasTests = listFolder(folder.root).some((name) => /^(tests?|spec|__tests__)(\.\w+)?$/.test(name));
  const test = scripts.test && hasTests ? 'npm test' : undefined;
  // An install script may download a prebuilt addon. npm brings a node-gyp of its own.
  const install = (needs.dependencies ?? needs.devDependencies) ? 'npm install --ignore-scripts && ' : '';
  return {
    system: 'node-gyp',
    build: `${install}npm exec -c "node-gyp rebuild --jobs max"`,
    test,
    workloads: [benchmark ? `npm run ${benchmark}` : [], test ?? []].flat(),
  };
}

/**
 * The outermost kind of package comes first. The Debian and Python commands need a POSIX shell, and on
 * Windows node-gyp builds with MSBuild.
 */
export const PACKAGINGS = isWindows ? [] : [debian, python, nodeAddon];
