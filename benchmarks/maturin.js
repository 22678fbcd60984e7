// A wheel from `pgokit init` and `run` against one from `maturin build --pgo`, with the same training.
// Needs Python with venv, cargo and llvm-profdata. Run: node benchmarks/maturin.js [build] [measure]
import fs from 'node:fs';
import path from 'node:path';
import { freshFolder, race, runParts, sh, show, summarize, verdict, WORK } from './support.js';

const PACKAGE = 'jellyfish==1.3.0';
const ROUNDS = 30;
const LLVM = { PATH: `/usr/lib/llvm-22/bin:${process.env.PATH}` };

// It trains on the words of the package's own manual, and is measured on those of a licence.
const WORKLOAD = `import re, sys, jellyfish as j
words = sorted(set(re.findall("[A-Za-z]{3,}", open(sys.argv[1], encoding="utf-8").read())))
total = 0
for at, a in enumerate(words):
    for b in words[at % 10::10]:
        total += j.levenshtein_distance(a, b) + j.damerau_levenshtein_distance(a, b) + j.jaro_winkler_similarity(a, b)
        total += len(j.metaphone(b) + j.nysiis(b) + j.soundex(b))
print(total)
`;
const TRAIN = 'python work.py docs/functions.md';
const BENCH = 'PYTHONPATH=. ../tools/bin/python ../work.py /usr/share/common-licenses/GPL-3';

const BUILDS = {
  release: '../tools/bin/maturin build --release --out wheels',
  maturin: `sed -i '/^\\[tool.maturin\\]/a pgo-command = "${TRAIN}"' pyproject.toml && ../tools/bin/maturin build --release --pgo --out wheels`,
  pgokit: `"$PGOKIT" init --yes --train '${TRAIN}' && "$PGOKIT" run --no-measure >&2 && cp -r .pgokit/out/pgo-dist wheels`,
};

function build() {
  const top = freshFolder('maturin');
  fs.writeFileSync(path.join(top, 'work.py'), WORKLOAD);
  sh(`python3 -m venv tools && tools/bin/pip install -q maturin`, top);
  sh(`tools/bin/pip download -q --no-deps --no-binary ${PACKAGE.split('=')[0]} ${PACKAGE}`, top);
  console.log(sh('tools/bin/maturin --version && rustc --version', top).trim());
  for (const [name, line] of Object.entries(BUILDS)) {
    sh(`mkdir ${name} && tar -xf *.tar.gz -C ${name} --strip-components 1 && cp work.py ${name}`, top);
    sh(`${line} && python3 -m venv env && env/bin/pip install -q wheels/*.whl`, path.join(top, name), LLVM);
  }
}

/** Two installs of one wheel can differ by almost 1%, so each round has fresh ones, with paths of one length. */
function install(name) {
  const top = path.join(WORK, 'maturin');
  const folder = fs.mkdtempSync(path.join(top, 'site-'));
  sh(`cp -r ../${name}/env/lib/*/site-packages/jellyfish* .`, folder);
  return [name, folder];
}

async function measure() {
  const installs = () => Object.fromEntries(Object.keys(BUILDS).map(install));
  const answers = new Set(Object.values(installs()).map((folder) => sh(BENCH, folder)));
  verdict('the wheels agree', [...answers].join('').trim(), answers.size === 1);
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await race(installs(), BENCH, 1));
  const speedup = (name, reference) => summarize(rounds.map((round) => round(name, reference).ratio));
  for (const name of ['maturin', 'pgokit'])
    console.log(`${name} over the release build: ${show(speedup(name, 'release'))}`);
  const { ratio, spread } = speedup('pgokit', 'maturin');
  verdict('pgokit over maturin --pgo', show({ ratio, spread }), ratio * (1 + spread) >= 1);
}

await runParts({ build, measure });
