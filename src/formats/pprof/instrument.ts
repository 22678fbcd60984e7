// Adds runtime/go to a Go program with an overlay.
import fs from 'node:fs';
import path from 'node:path';
import { isInside, readText } from '../../system/files.js';
import { withTemporaryFolder } from '../../system/host.js';
import { runtimeFile } from '../../system/runtime-files.js';
import { parseGoCommand } from '../../toolchains/go/arguments.js';
import { goOf, outsideModuleCache, ownOverlay, withSoleFlag } from '../../toolchains/go/overlay.js';
import { FROM_FILES, hasOwnC } from '../../toolchains/go/plan.js';
import type { Job } from '../../toolchains/family.js';
import { withFacts } from '../../toolchains/job.js';
import type { CompilerFormat } from '../format.js';
import type { NotedPackage, PprofNotes } from './collect.js';
import { packageDigest } from './packages.js';

/** Named to sort last, because Go runs a package's `init` functions in the order of its file names. */
const IMPORTER = 'zz_pgokit_profiler.go';

export const instrumentGo: CompilerFormat['instrument'] = ({ raw }) => ({
  flags: () => [],
  async compile(given, next) {
    const go = goOf(given);
    const overlay = ownOverlay(go);
    const noted = go.packages.map((each): NotedPackage => ({
      ...each,
      digest: packageDigest(each, overlay),
    }));
    return withTemporaryFolder('go', async (scratch) => {
      const written = (name: string, text: string) => {
        fs.writeFileSync(path.join(scratch, name), text);
        return path.join(scratch, name);
      };
      const { job: reaching, root } = outsideModuleCache(given);
      const inPprof = (name: string) => path.join(root, 'src/runtime/pprof', name);
      const renamed = readText(overlay.get(inPprof('pprof.go')) ?? inPprof('pprof.go')).replace(
        /^func (Start|Stop)CPUProfile\(/gm,
        'func pgokit$1CPU(',
      );
      const folder = `const pgokitRawFolder = ${JSON.stringify(raw.path)}\n`;
      overlay.set(inPprof('pprof.go'), written('pprof.go', renamed + folder));
      overlay.set(inPprof('pgokit.go'), runtimeFile('go/profiler.go'));
      if (hasOwnC(go.packages)) overlay.set(inPprof('pgokit_c.go'), runtimeFile('go/save-c-counts.go'));

      // A test imports that package anyway.
      const mains = go.packages.filter(({ isMain, isNamed }) => isMain && isNamed && go.verb !== 'test');
      const importer = written(IMPORTER, 'package main\n\nimport _ "runtime/pprof"\n');
      for (const main of mains.filter((each) => !isInside(go.settings.GOMODCACHE, each.folder)))
        overlay.set(path.join(main.folder, IMPORTER), importer);
      const job = mains.some((each) => each.path === FROM_FILES) ? withImporterNamed(reaching) : reaching;

      const file = written('pgokit-overlay.json', JSON.stringify({ Replace: Object.fromEntries(overlay) }));
      const outcome = await next(
        withSoleFlag(job, '-overlay', file, 'adds the code that samples the program'),
      );
      return withFacts(outcome, {
        notes: { isTest: go.verb === 'test', packages: noted } satisfies PprofNotes,
      });
    });
  },
});

/** A command that lists files builds only those, so add the importer. Go requires the same folder spelling for all. */
function withImporterNamed(job: Job): Job {
  const { parsed = [], packages = [] } = parseGoCommand(job.args) ?? {};
  const beside = (word: string) => word.slice(0, word.length - path.basename(word).length) + IMPORTER;
  const args = parsed.flatMap((each) => [
    ...each.words,
    ...(each === packages.at(-1) ? each.words.map(beside) : []),
  ]);
  return { ...job, args };
}
