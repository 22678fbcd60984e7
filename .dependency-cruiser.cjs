// Each folder may import only those that come before it.
const layers = [
  ...[
    'base',
    'system',
    'binary',
    'store',
    'ingredients',
    'toolchains',
    'config',
    'workspace',
    'guard',
    'intercept',
  ],
  ...[
    'overrides',
    'formats',
    'profile',
    'context',
    'recipe',
    'build',
    'workload',
    'train',
    'verify',
    'cure',
    'tune',
    'deliver',
  ],
  ...['commands', 'report', 'cli'],
];

module.exports = {
  forbidden: [
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true },
    },
    ...layers.slice(0, -1).map((layer, index) => ({
      name: `${layer}-imports-downwards`,
      severity: 'error',
      from: { path: `^src/${layer}/`, pathNot: '\\.test\\.js$' },
      to: { path: `^src/(${layers.slice(index + 1).join('|')})/` },
    })),
    {
      name: 'families-and-formats-stay-behind-their-interfaces',
      severity: 'error',
      from: { pathNot: '^src/(toolchains|formats)/|\\.test\\.js$' },
      to: {
        path: '^src/(toolchains|formats)/[^/]+/',
        // These folders serve every family or format, and the last is the syntax of all Windows tools.
        pathNot:
          '^src/(toolchains/(arguments|reports)|formats/(runtime|footprint))/|^src/toolchains/cl/response-files',
      },
    },
    {
      name: 'parsers-and-statistics-do-no-io',
      severity: 'error',
      from: {
        path: '^src/(toolchains/arguments/|workload/measure/statistics|tune/(search|moves|ruling)[.]|formats/(gcov/files|llvm/text|bolt/fdata)|profile/(match|combine))',
      },
      to: { path: '^(node:)?(fs|child_process|net)$|^src/system/' },
    },
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
};
