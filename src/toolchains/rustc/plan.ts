import path from 'node:path';
import { hasFolder } from '../../system/platform.js';
import {
  argumentParser,
  filesOf,
  hasFlag,
  spelledFlags,
  valuesOf,
  withFlag,
  withoutFlag,
  type Argument,
} from '../arguments/arguments.js';
import { holdsSystemLibraries } from '../cl/system-libraries.js';
import { isConfigureCheck } from '../configure-checks.js';
import { ownProfiling, type Call, type Inputs, type Step } from '../family.js';
import { parseTriple, type Target } from '../target.js';

export const parseRustc = argumentParser({
  separate: `--cfg --check-cfg --crate-type --crate-name --edition --emit --print --out-dir --explain --target
    --sysroot --extern --error-format --json --color --diagnostic-width --remap-path-prefix --remap-path-scope
    --cap-lints --codegen --allow --warn --force-warn --deny --forbid --env-set`.split(/\s+/),
  attachable: ['-C', '-Z', '-L', '-l', '-o', '-A', '-W', '-D', '-F'],
});

/** Every value of one `-C` option, in whose name `_` may stand for `-`. */
function codegenValues(parsed: readonly Argument[], name: string): string[] {
  return valuesOf(parsed, /^(-C|--codegen)$/).flatMap((option) => {
    const [given = '', ...value] = option.split('=');
    return given.replaceAll('_', '-') === name ? value.join('=') : [];
  });
}

/** The last value wins. */
export const codegenOption = (parsed: readonly Argument[], name: string): string | undefined =>
  codegenValues(parsed, name).at(-1);

/** The last value of `-C debuginfo`, for which `-g` stands too. */
export function debugLevelOf(args: readonly string[]): string {
  const spelledOut = args.map((word) => (word === '-g' ? '-Cdebuginfo=2' : word));
  return codegenOption(parseRustc(spelledOut), 'debuginfo') ?? '0';
}

export const hasDebugInfo = (args: readonly string[]): boolean => !/^(0|none)$/.test(debugLevelOf(args));

export function levelOf(args: readonly string[]): string | undefined {
  const levels = withFlag(parseRustc(args), /^(-O|-C|--codegen)$/).flatMap(({ flag, value = '' }) =>
    flag === '-O' ? '3' : (/^opt.level=(.)/.exec(value)?.[1] ?? []),
  );
  return levels.at(-1);
}

const OWN_PROFILING = ['profile-generate', 'profile-use', 'profile-sample-use', 'instrument-coverage'];
const NOT_SHAPING =
  /^(-[oLlAWDF]|--(out-dir|extern|emit|json|error-format|color|diagnostic-width|check-cfg|cap-lints|allow|warn|deny|forbid))$/;

export function planRustc(call: Call): Step[] {
  const parsed = parseRustc(call.args);
  const list = (pattern: RegExp) => valuesOf(parsed, pattern).flatMap((value) => value.split(','));
  const [source] = filesOf(parsed);
  const emits = list(/^--emit$/).map((kind) => kind.split('=')[0]);
  const makesCode = emits.length === 0 || emits.includes('link') || emits.includes('obj');
  const onlyPrints = list(/^--print$/).some((topic) => !/^(native-static-libs|link-args)/.test(topic));
  if (source === undefined || source === '-' || !makesCode || onlyPrints) return [];

  const option = (name: string) => codegenOption(parsed, name);
  const triple = list(/^--target$/).at(-1) ?? call.toolchain.triple;
  const target = parseTriple(triple);
  const stem = path.parse(source).name;
  const crate = list(/^--crate-name$/).at(-1) ?? stem.replaceAll('-', '_');
  const declared = hasFlag(parsed, /^--test$/) ? [] : list(/^--crate-type$/);
  const types =
    emits.length > 0 && !emits.includes('link') ? ['obj'] : declared.length > 0 ? declared : ['bin'];
  const outputs = types.map((type) => {
    const name = type === 'bin' && !hasFlag(parsed, /^--crate-name$/) ? stem : crate;
    const file = fileName(type, name + (option('extra-filename') ?? ''), target);
    return path.join(valuesOf(parsed, /^--out-dir$/).at(-1) ?? '.', file);
  });
  const linked = types.findIndex((type) => /^(bin|c?dylib|proc-macro)$/.test(type));
  const output = valuesOf(parsed, /^-o$/).at(-1) ?? outputs[Math.max(0, linked)] ?? crate;
  const toolReason = buildToolReason(call, parsed, crate, types);
  const own = OWN_PROFILING.find((name) => option(name) !== undefined);
  const isCheck = isConfigureCheck(call.cwd, [output]) || isFeatureProbe(call, parsed);
  return [
    {
      args: [...call.args],
      sources: [{ path: source, language: 'rust', crate }],
      output,
      otherOutputs: outputs.filter((other) => other !== output && !hasFlag(parsed, /^-o$/)),
      inputs: inputsOf(parsed),
      ...(linked >= 0 && { link: types[linked] === 'bin' ? 'program' : 'shared' }),
      ...(linksStatically(parsed, triple, types[linked]) && { staticLibc: true }),
      target,
      targetArgs: [
        ...targetArgs(parsed, call.cwd),
        ...(target.msvc ? systemLibraries(parsed, call.cwd) : []),
      ],
      flags: spelledFlags(withoutFlag(parsed, NOT_SHAPING)).filter(
        (flag) => !/^-C ?(extra-filename|incremental)/.test(flag),
      ),
      optimized: (levelOf(call.args) ?? '0') !== '0',
      skip:
        toolReason === undefined
          ? ownProfiling(own && `-C ${own}`)
          : { code: 'build-tool', reason: toolReason },
      ...((isCheck || toolReason) && { purpose: isCheck ? 'check' : 'build-tool' }),
    },
  ];
}

/** All `-C target-feature` options accumulate. Without `crt-static`, only musl executables are static. */
function linksStatically(parsed: readonly Argument[], triple: string, type: string | undefined): boolean {
  const choice = codegenValues(parsed, 'target-feature')
    .flatMap((features) => features.split(','))
    .findLast((feature) => feature.endsWith('crt-static'));
  return type === 'bin' && (choice === undefined ? triple.includes('-musl') : choice.startsWith('+'));
}

function fileName(type: string, name: string, { os, msvc }: Target): string {
  if (type === 'obj') return `${name}.o`;
  if (type === 'bin') return os === 'windows' ? `${name}.exe` : name;
  if (type === 'staticlib') return msvc ? `${name}.lib` : `lib${name}.a`;
  if (type === 'lib' || type === 'rlib') return `lib${name}.rlib`;
  return os === 'windows' ? `${name}.dll` : `lib${name}.${os === 'macos' ? 'dylib' : 'so'}`;
}

function buildToolReason(call: Call, parsed: readonly Argument[], crate: string, types: string[]) {
  if (crate.startsWith('build_script_')) return 'a build script';
  if (types.includes('proc-macro')) return 'a procedural macro';
  // In a release build, Cargo compiles the dependencies of build scripts and macros without optimization or assertions.
  const isPlain = !codegenOption(parsed, 'opt-level') && codegenOption(parsed, 'debug-assertions') === 'off';
  return call.env.CARGO_CRATE_NAME && isPlain ? 'used only by build scripts and macros' : undefined;
}

/** Build scripts, for which Cargo sets HOST and OUT_DIR, compile small files to test what the compiler supports. */
function isFeatureProbe({ env }: Call, parsed: readonly Argument[]): boolean {
  return Boolean(env.HOST && env.OUT_DIR && !env.CARGO_CRATE_NAME) && !hasFlag(parsed, /^-O$/);
}

function inputsOf(parsed: readonly Argument[]): Inputs {
  const afterKind = (value: string) => value.slice(value.indexOf('=') + 1);
  const objects = codegenValues(parsed, 'link-arg').filter((word) => /^[^-].*\.[ao]$/.test(word));
  const crates = valuesOf(parsed, /^--extern$/).filter((value) => value.endsWith('.rlib'));
  return {
    files: [...crates.map(afterKind), ...objects],
    libraries: valuesOf(parsed, /^-l$/).map((value) => afterKind(value).split(':')[0] ?? ''),
    folders: valuesOf(parsed, /^-L$/).map((value) => value.replace(/^\w+=/, '')),
  };
}

function targetArgs(parsed: readonly Argument[], cwd: string): string[] {
  const spell = (flag: string, values: string[]) =>
    values.slice(-1).map((value) => `${flag}=${hasFolder(value) ? path.resolve(cwd, value) : value}`);
  return [
    ...['--target', '--sysroot'].flatMap((flag) => spell(flag, valuesOf(parsed, RegExp(`^${flag}$`)))),
    ...['linker', 'linker-flavor'].flatMap((name) => spell(`-C${name}`, codegenValues(parsed, name))),
  ];
}

/** Outside a developer prompt, only the command line says where Microsoft's libraries are. */
function systemLibraries(parsed: readonly Argument[], cwd: string): string[] {
  const named = codegenValues(parsed, 'link-arg').flatMap(
    (word) => /^[-/]libpath:(.+)/i.exec(word)?.[1] ?? [],
  );
  const folders = [...inputsOf(parsed).folders, ...named].map((folder) => path.resolve(cwd, folder));
  return folders.filter(holdsSystemLibraries).map((folder) => `-Lnative=${folder}`);
}
