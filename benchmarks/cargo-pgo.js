// pgokit against cargo-pgo, with the same training and with GCC as `cc`.
// Needs `cargo install cargo-pgo` and Debian's llvm-22.
// usage: node benchmarks/cargo-pgo.js [ripgrep | csv-query]...
import { describeRun, fetchProgram, resultOf, withDelivery } from './programs.js';
import { race, runParts, sh, show, verdict } from './support.js';

const ROUNDS = 30;

const compare = (program, goal) => async () => {
  const { folder, config } = fetchProgram(program, 'pgokit');
  sh('"$PGOKIT" run --quiet', folder, { CC: 'gcc' });

  const rival = fetchProgram(program, 'cargo-pgo').folder;
  const env = { CC: 'gcc', PATH: `/usr/lib/llvm-22/bin:${process.env.PATH}` };
  // cargo-pgo builds below a folder that is named after the target.
  const build = (step) =>
    `${config.build.replace('cargo build --release', `cargo pgo ${step} --`)} && cp target/*/${config.artifacts[0].replace('target/', '')} target/release`;
  sh(build('build'), rival, env);
  for (const { run } of config.train) sh(run, rival);
  sh(build('optimize build'), rival, env);

  const speedup = await race({ rival, pgokit: withDelivery(rival, folder) }, config.bench[0].run, ROUNDS);
  console.log(`      ${program}, pgokit over the release build: ${describeRun(resultOf(folder))}`);
  verdict(
    `${program}, pgokit over cargo-pgo`,
    show(speedup('pgokit', 'rival')),
    speedup('pgokit', 'rival').ratio >= goal,
  );
};

await runParts({ ripgrep: compare('ripgrep', 0.98), 'csv-query': compare('csv-query', 1.08) });
