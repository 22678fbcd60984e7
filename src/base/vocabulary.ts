// The closed list of words that are never taken for a secret. A word belongs here if commands or error messages often
// have it. Adding one is safe: it only means that a password which is exactly this word is no longer hidden.

const setOf = (text: string) => new Set(text.trim().split(/\s+/));

const IN_COMMANDS = `
  all app apply auto baseline batch bench benches benchmark benchmarks big bin binary build bytes cache check ci clean
  client compile compress concurrency config configure connections count counts create cwd data db debug decode decompress
  default depth dev dir disable dist dump duration enable encode eval example examples exec fast features file filter force
  format full generate get help hidden host http https in include index init input install iterations jobs large left level
  lib libs list load local localhost lock locked log long main manifest max medium min minsizerel mode name native new no
  none off offline old on opt optimize optimized out output package parallel parse password path perf plain port prefix
  print prod production profile project put query quick quiet random read ready release relwithdebinfo repeat requests right
  rounds run script search seed serve server set setup share shared short silent size slow small sort source src start
  static stats std stdin stdout stderr stop strip target test tests text thin threads time timeout tiny tmp token train
  training true false type unseen update user verbose verify version warmup work workload workspace write yes zero one two three
  four five six seven eight nine ten first second third last`;

const PROGRAMS_AND_FILE_TYPES = `
  bash cargo cat cd cmake cp ctest curl do done echo elif else env esac exit export fi for go if java kill ls make meson
  mkdir mv ninja node npm perl pip printf pytest python python3 rm ruby sh sleep sudo tar then until wait while wine xargs
  cf cjf czf cvf cvzf xf xjf xzf xvf xvzf
  bat cpp csv dat dll exe gz hpp html jpg js json lua md obj png py rs so sql toml txt wasm xml xz yaml yml zip makefile`;

const PLATFORMS = `
  aarch64 amd64 android apple arm arm64 armv7 darwin eabi elf gnu gnueabi gnueabihf i386 i686 linux macos mingw32 msvc musl
  pc powerpc64le riscv64 riscv64gc s390x ubuntu unknown wasi wasm32 windows x86`;

const IN_MESSAGES = `
  abort aborted access address after already an and any are argument arguments as assertion at bad be been before broken
  but by call can cannot can't closed code command compilation compiling connect connection core could denied device
  directory does dumped during empty end entering error errors exception exist exists exited expected failed failure fatal
  fault files find floating found from function generated has have here illegal instruction internal invalid is it killed
  leaving library line link linker linking memory missing module must needed not note null of ok only open operation option
  or overflow panic panicked passed permission permitted pipe point process recipe refused required result returned rule
  score segmentation signal space stack status stopped such symbol syntax targets terminated than that the this thread timed
  to too unable undefined unexpected unrecognized unsupported usage use used value waiting warning was when with wrong
  about aborting above add asked configuration configuring containing did due following help incomplete information installed
  installation more names occurred previous provided provides providing scope sure try`;

const TOOLS = setOf(`
  ar as c++ cc cc1 cc1plus cl clang clang++ clang-cl collect2 g++ gcc gdc gfortran ld ld.bfd ld.gold ld.lld ld64.lld ldc2
  ldmd2 link lld lld-link llvm-bolt llvm-profdata lto-wrapper lto1 mold rustc`);

const WORDS = setOf([IN_COMMANDS, PROGRAMS_AND_FILE_TYPES, PLATFORMS, IN_MESSAGES, ...TOOLS].join(' '));

/** A letter, a small or round number, or both as in `O2`. Too few exist for one of them to be a secret. */
const SHORT = /^([a-z]?\d{0,2}|[125]0+[kmg]?)$/;

/** Whether text consists of listed words, as `--release`, `out/test.log` and `x86_64-linux-gnu` do. */
export function isOrdinary(text: string): boolean {
  const parts = text.toLowerCase().split(/[-_./\\:,* ]+/);
  const unlisted = parts.filter((part) => part !== '' && !WORDS.has(part));
  // Several short parts can spell anything, as in 12-34-56.
  const isBrief = unlisted.length <= 2 && unlisted.filter((part) => /\d/.test(part)).length <= 1;
  return isBrief && unlisted.every((part) => SHORT.test(part)) && (parts.some(Boolean) || text.length <= 3);
}

/** Whether a program is a compiler or linker, also with a folder, target or version, as in `/bin/arm-eabi-gcc-12`. */
export function isBuildTool(program: string): boolean {
  const parts = program.replace(/^.*[/\\]|(-[\d.]+)?(\.exe)?$/g, '').split('-');
  return parts.some((_, start) => TOOLS.has(parts.slice(start).join('-')));
}
