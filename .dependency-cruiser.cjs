// Each folder may import only those that come before it.
const layers = [
  'base',
  'system',
  'config',
  'toolchains',
  'workspace',
  'containment',
  'intercept',
  'profile',
  'overrides',
  'training',
  'phases',
  'recipes',
  'workloads',
  'pipeline',
  'tune',
  'insight',
  'report',
  'init',
  'cli',
];

module.exports = {
  forbidden: [
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    ...layers.slice(0, -1).map((layer, index) => ({
      name: `${layer}-imports-downwards`,
      severity: 'error',
      from: { path: `^src/${layer}/` },
      to: { path: `^src/(${layers.slice(index + 1).join('|')})/` },
    })),
    {
      name: 'parsers-and-statistics-do-no-io',
      severity: 'error',
      from: {
        path: '^src/(toolchains/arguments/|workloads/measure/statistics|tune/search|profile/(gcov-files|llvm-text|match|combine))',
      },
      to: { path: '^(node:)?(fs|child_process|net)$|^src/system/' },
    },
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
};
