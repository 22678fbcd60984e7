import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

const FAMILY_OR_FORMAT = 'gcc|clang|clang-cl|msvc|rustc|ldc|llvm|gcov|pprof|contextSensitive';

export default defineConfig(
  { ignores: ['dist', '**/.pgokit'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error', 'prefer-const': 'error' } },
  {
    files: ['src/**/*.{ts,tsx}'],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
    },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    ignores: ['src/toolchains/**', 'src/formats/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        ...[
          `Literal[value=/^(${FAMILY_OR_FORMAT})-?$/]`,
          `Literal[regex.pattern=/${FAMILY_OR_FORMAT}/]`,
          'Identifier[name=/^(gcc|clang|rustc|ldc|llvm|llvmVersion|gcov|pprof|contextSensitive)$/]',
        ].map((selector) => ({
          selector,
          message: 'Only toolchains/ and formats/ may branch on a family or a format.',
        })),
      ],
    },
  },
  {
    // The library neither prints nor exits.
    files: ['src/**/*.{ts,tsx}'],
    ignores: ['src/cli/**'],
    rules: {
      'no-console': 'error',
      'no-restricted-properties': [
        'error',
        ...['stdout', 'stderr', 'exit', 'exitCode'].map((property) => ({ object: 'process', property })),
      ],
    },
  },
);
