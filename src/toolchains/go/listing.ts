// Asks the go command for its settings, and for the packages that a command builds.
import * as z from 'zod';
import type { Answer } from '../../system/processes.js';

export type AskGo = (args: readonly string[]) => Promise<Answer>;

const text = z.string();
const settingsSchema = z.object({
  GOVERSION: text,
  GOROOT: text,
  GOMODCACHE: text,
  GOFLAGS: text,
  GOOS: text,
  GOARCH: text,
  GOHOSTOS: text,
  GOHOSTARCH: text,
  GOEXE: text,
  CC: text,
});

export type GoSettings = z.infer<typeof settingsSchema>;

export async function askSettings(ask: AskGo): Promise<GoSettings | undefined> {
  const { status, stdout } = await ask(['env', '-json', ...settingsSchema.keyof().options]);
  return status === 0 && stdout.startsWith('{') ? settingsSchema.parse(JSON.parse(stdout)) : undefined;
}

const files = z.array(text).default([]);
const versioned = z.object({ Version: text.optional() });
const listedSchema = z.object({
  ImportPath: text,
  Name: text,
  Dir: text,
  Target: text.optional(),
  Standard: z.boolean().default(false),
  DepOnly: z.boolean().default(false),
  Module: versioned.extend({ Replace: versioned.optional() }).optional(),
  GoFiles: files,
  CgoFiles: files,
  SwigFiles: files,
  SwigCXXFiles: files,
});

export interface GoPackage {
  path: string;
  isMain: boolean;
  folder: string;
  /** The names of the Go files that this command compiles. */
  files: string[];
  /** The version of Go or of its module. The project's own packages have none. */
  version?: string;
  isStandard: boolean;
  /** The command line names it, directly or by a pattern. */
  isNamed: boolean;
  hasC: boolean;
  /** Where `go install` puts it. */
  installedAs?: string;
}

/** Undefined if `go list` fails. The build itself will then report the error. */
export async function listPackages(
  ask: AskGo,
  args: readonly string[],
  { GOVERSION }: GoSettings,
): Promise<GoPackage[] | undefined> {
  const fields = listedSchema.keyof().options.join();
  const { status, stdout } = await ask(['list', '-deps', `-json=${fields}`, '-pgo=off', ...args]);
  if (status !== 0) return undefined;
  return z
    .array(listedSchema)
    .parse(JSON.parse(`[${stdout.replace(/^\}(?=\s*\{)/gm, '},')}]`))
    .filter(
      ({ Name, ImportPath }) => !(args.includes('-test') && Name === 'main' && /\.test$/.test(ImportPath)),
    )
    .map((each) => ({
      // A package is listed again with its tests, as `app [app.test]`.
      path: each.ImportPath.replace(/ \[.*/, ''),
      isMain: each.Name === 'main',
      folder: each.Dir,
      files: [...each.GoFiles, ...each.CgoFiles],
      version: each.Standard ? GOVERSION : (each.Module?.Replace ?? each.Module)?.Version,
      isStandard: each.Standard,
      isNamed: !each.DepOnly,
      hasC: each.CgoFiles.length + each.SwigFiles.length + each.SwigCXXFiles.length > 0,
      installedAs: each.Target,
    }));
}

/** The folders of the main packages in and below the folder that `ask` runs in. `-find` leaves their imports unread. */
export async function mainFolders(ask: AskGo): Promise<string[]> {
  const { stdout } = await ask([
    'list',
    '-e',
    '-find',
    '-f',
    '{{if eq .Name "main"}}{{.Dir}}{{end}}',
    './...',
  ]);
  return stdout.split('\n').filter(Boolean);
}
