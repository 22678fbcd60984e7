// pgokit's binary against GCC's profile-guided optimization done by hand, with the same training.
// usage: node benchmarks/by-hand.js [lua | sqlite | ninja | FOLDER]...
import fs from 'node:fs';
import path from 'node:path';
import { describeRun, fetchProgram, resultOf, withDelivery } from './programs.js';
import { quote, race, sh, show, verdict } from './support.js';
import { buildWithFlags } from './script.js';

const ROUNDS = 20;

for (const program of process.argv.length > 2 ? process.argv.slice(2) : ['lua', 'sqlite', 'ninja']) {
  const { folder, config } = fetchProgram(program, 'pgokit');
  sh('"$PGOKIT" run --quiet', folder);

  const tree = `${folder}-by-hand`;
  const counts = `${tree}-counts`;
  fs.rmSync(counts, { recursive: true, force: true });
  sh(buildWithFlags(folder, tree, config.build, `-fprofile-generate=${quote(counts)}`));
  // Counts of configure's test programs would make its next checks fail.
  sh(`find ${quote(counts)} -name '*conftest*' -delete`);
  for (const { run } of config.train) sh(run, tree);
  sh(buildWithFlags(folder, tree, config.build, `-fprofile-use=${quote(counts)} -Wno-missing-profile`));

  const speedup = await race({ hand: tree, pgokit: withDelivery(tree, folder) }, config.bench[0].run, ROUNDS);
  const name = path.basename(program);
  console.log(`      ${name}, pgokit over the release build: ${describeRun(resultOf(folder))}`);
  verdict(
    `${name}, pgokit over PGO by hand`,
    show(speedup('pgokit', 'hand')),
    speedup('pgokit', 'hand').ratio >= 0.98,
  );
}
