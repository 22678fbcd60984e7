// The builds that pgokit is measured against. Each fills `tree` from a fetched program, with the same training.
import fs from 'node:fs';
import { buildWithFlags } from './script.js';
import { quote, sh } from './support.js';

const LLVM = { PATH: `/usr/lib/llvm-22/bin:${process.env.PATH}` };

const train = ({ train }, tree) => train.forEach(({ run }) => sh(run, tree));

/** Its time is the unit of a search's budget. Like the search, it starts with an empty build cache for Go. */
export function released({ folder, config }, tree) {
  const cache = `${tree}-go-cache`;
  sh(buildWithFlags(folder, tree, config.build, ''), undefined, { GOCACHE: cache });
  fs.rmSync(cache, { recursive: true, force: true });
}

export function gccByHand({ folder, config }, tree) {
  const counts = quote(`${tree}-counts`);
  sh(`rm -rf ${counts} && ${buildWithFlags(folder, tree, config.build, `-fprofile-generate=${counts}`)}`);
  // Counts of configure's test programs would make its next checks fail.
  sh(`rm -rf ${counts}`);
  train(config, tree);
  sh(buildWithFlags(folder, tree, config.build, `-fprofile-use=${counts} -Wno-missing-profile`));
}

/** CPython's own way. Its makefile trains on the tests that the config names. */
export function ownOptimizations({ folder, config }, tree) {
  const build = config.build.replace('./configure', './configure --enable-optimizations --with-lto');
  sh(buildWithFlags(folder, tree, build, ''));
}

/** As Go's manual has it: profiling code goes into `main`, and its profile becomes the main package's default.pgo. */
export function goByHand({ folder, config }, tree) {
  const main = config.build.split(' ').at(-1);
  const profiling = `package main
import ("os"; "runtime/pprof")
func profiled(work func() int) int {
  file, _ := os.Create(${JSON.stringify(`${tree}.pprof`)})
  pprof.StartCPUProfile(file)
  defer pprof.StopCPUProfile()
  return work()
}`;
  const edit = String.raw`sed -i -E '/^func main\(\)/,/^}/s/os.Exit\((\w+)\(\)\)/os.Exit(profiled(\1))/' ${main}/*.go`;
  const adding = `${edit} && printf '%s\\n' ${quote(profiling)} >${main}/profiled.go`;
  fs.rmSync(`${tree}.pprof`, { force: true });
  sh(buildWithFlags(folder, tree, `${adding} && ${config.build}`, ''));
  if (config.train.length !== 1) throw new Error('the profiles of several workloads would have to be merged');
  train(config, tree);
  sh(buildWithFlags(folder, tree, `cp ${quote(`${tree}.pprof`)} ${main}/default.pgo && ${config.build}`, ''));
}

/** cargo-pgo builds below a folder that is named after the target, and gives BOLT's outputs names of their own. */
function cargoPgoStep({ config }, tree, step, suffix = '') {
  const [file] = config.artifacts;
  const build = config.build.replace('cargo build --release', `cargo pgo ${step} --`);
  sh(`${build} && cp target/*/${file.replace('target/', '')}${suffix} ${file}`, tree, LLVM);
}

export function cargoPgo(program, tree) {
  sh(buildWithFlags(program.folder, tree, 'true', ''));
  cargoPgoStep(program, tree, 'build');
  train(program.config, tree);
  cargoPgoStep(program, tree, 'optimize build');
}

/** Goes on from cargoPgo's tree, where the profile's path has to stay. */
export function cargoPgoWithBolt(program, tree, { 'cargo-pgo': first }) {
  const [file] = program.config.artifacts;
  sh(`cp ${file} without-bolt`, first);
  try {
    cargoPgoStep(program, first, 'bolt build --with-pgo', '-bolt-instrumented');
    train(program.config, first);
    cargoPgoStep(program, first, 'bolt optimize --with-pgo', '-bolt-optimized');
    sh(`rm -rf ${quote(tree)} && cp -a . ${quote(tree)}`, first);
  } finally {
    sh(`mv without-bolt ${file}`, first);
  }
}
