// `pgokit check`: the match of what was built with the variables of `pgokit env`.
import { groupBy } from '../../base/collections.js';
import { Failure, type ReportedDiagnostic } from '../../base/diagnostic.js';
import { accountFor } from '../../build/accounts.js';
import { Ledger, projectCompiles, type Entry } from '../../intercept/ledger.js';
import { matchProfile } from '../../profile/match.js';
import type { Profile } from '../../profile/profile.js';
import { hostEnvironment } from '../../system/host.js';
import { readJsonLines } from '../../system/lines.js';
import { isCompile } from '../../toolchains/family.js';
import { Tree } from '../../workspace/tree.js';
import { operate, type Options } from '../operate.js';
import type { Result } from '../result.js';
import { takeAccounts } from '../run.js';
import { EnvSetup } from './setup.js';

export interface CheckOptions extends Options {
  minMatch?: number;
}

export const check = (options: CheckOptions = {}): Promise<Result> =>
  operate('check', options, async (context, result) => {
    const setup = EnvSetup.find(hostEnvironment(options.env ?? process.env), context.state);
    if (!setup)
      throw new Failure(
        'nothing-built',
        'The variables of `pgokit env` are not set, and that command has not succeeded in this folder.',
        'Run `eval "$(pgokit env --profile FOLDER)"`, then the build, and then this command.',
      );
    await setup.broker.stop();
    for (const diagnostic of readJsonLines(setup.diagnosticsFile))
      context.report(diagnostic as ReportedDiagnostic);
    const entries = setup.ledgers().flatMap((ledger) => ledger.succeeded());
    if (!entries.some(isCompile))
      throw new Failure(
        'nothing-built',
        'Nothing was compiled with the variables of `pgokit env`.',
        'If the build found nothing to do, clean it first. If it names its compiler by a full path, configure it afresh with the variables set, or put that path in CC before `pgokit env`.',
      );

    const profile = setup.profile();
    const tree = new Tree(context.root, context.env);
    const { ledger } = separateBuilds(entries, profile)
      .map((each) => ({ ledger: each, ...matchProfile(profile, projectCompiles({ ledger: each, tree })) }))
      .reduce((lowest, each) => (each.match < lowest.match ? each : lowest));
    ledger.writeTo(context.ledgerFile('optimized.jsonl')).close();
    const build = {
      spec: { recipe: profile.recipe },
      ledger,
      tree,
      title: 'the build',
      tookFlags: () => false,
    };
    takeAccounts(context, result, build, await accountFor(context, build, profile), options.minMatch);
  });

/**
 * The variables may have served several builds, as for several targets or versions of Python, and one that got the profile
 * must not hide one that did not. A source that was compiled more often than for the training belongs to several builds.
 * Any other is shared by all, as a dependency is that Cargo did not compile again.
 */
function separateBuilds(entries: readonly Entry[], { units }: Pick<Profile, 'units'>): Ledger[] {
  const trained = groupBy(units, ({ sources }) => sources[0].path);
  const bySource = groupBy(entries, ({ sources: [source], purpose }) =>
    source && !purpose && trained.has(source.path) ? source.path : undefined,
  );
  const alternatives = [...bySource].map(([source, all]) => {
    if (source === undefined) return [all];
    // A debug build beside the release, as for the tests, is not what ships.
    const compiles = all.some(({ optimized }) => optimized) ? all.filter(({ optimized }) => optimized) : all;
    const size = trained.get(source)?.length ?? 1;
    return Array.from({ length: Math.ceil(compiles.length / size) }, (_, index) =>
      compiles.slice(0, (index + 1) * size).slice(-size),
    );
  });
  const count = alternatives.reduce((most, { length }) => Math.max(most, length), 1);
  return Array.from({ length: count }, (_, index) => {
    const ledger = new Ledger();
    for (const each of alternatives) for (const entry of each[index] ?? each.at(-1) ?? []) ledger.add(entry);
    return ledger;
  });
}
