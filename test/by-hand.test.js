// pgokit's plain optimized build has the same code as PGO by hand, apart from the differences that are named here.
import { expect, test } from 'vitest';
import { exercise, hotFunction, mainWith, RUST_WORK } from './support/programs.js';
import { OUT, project } from './support/project.js';

const C = {
  'mix.h': `unsigned work(unsigned);
    inline unsigned mix(unsigned sum, unsigned n, unsigned modulus) {
      if (n % 1024 == 3) for (unsigned k = 0; k < n % 11; k++) sum = sum * 5 + work(k);
      if (n % 1024 == 9) for (unsigned k = 0; k < n % 19; k++) sum = sum * 9 + work(sum);
      return (sum + n) % modulus;
    }
    static __attribute__((noinline, unused)) unsigned weigh(const char *text) {
      unsigned total = 0;
      while (*text) total += *text++ == 'p' ? 3 : 1;
      return total;
    }`,
  'work.c': `#include "mix.h"\nextern inline unsigned mix(unsigned, unsigned, unsigned);\n${hotFunction()}
    void never_run(int *restrict to, const int *restrict from, int size) { for (int i = 0; i < size; i++) to[i] += from[i] * 5; }`,
  'main.c': mainWith(
    `unsigned total = 1, modulus = 6006 + count;
    for (unsigned n = 0; n < 300000; n++) total = mix(total, n, modulus) + weigh("app") - weigh("app") / 2;
    printf("%u\\n", total); ${exercise()}`,
    '#include "mix.h"',
  ),
};

const CPP = {
  'ring.h': `template <class T> struct Ring {
      T items[16] = {}, size;
      T push(T item) {
        if (item % 512 == 1) for (T &each : items) each = each * 3 + item % 7;
        if (item % 512 == 2) for (T &each : items) each = each / 3 + item % 5;
        return items[item % 16] = (items[item % 13] + item) % size;
      }
    };
    extern template struct Ring<unsigned>;`,
  'ring.cpp': '#include "ring.h"\ntemplate struct Ring<unsigned>;\n',
  'main.cpp': `#include <cstdio>
    #include <string>
    #include "ring.h"
    struct Named { virtual int name() { return 1; } };
    struct Shape { virtual unsigned area(unsigned n) = 0; };
    struct Square : Named, Shape { unsigned side = 3; unsigned area(unsigned n) override { return n % 5 ? side * n : 1; } };
    namespace { struct Dot : Shape { unsigned area(unsigned n) override { if (n % 999 == 0) throw n; return 0; } }; }
    int main(int count, char **) {
      Ring<unsigned> ring; ring.size = 4098 + count;
      Square square; Dot dot; Shape *volatile shapes[] = {&square, &dot};
      std::string text; unsigned sum = 0;
      for (unsigned n = 0; n < 100000; n++) {
        try { sum += ring.push(n) + shapes[n % 37 == 0]->area(n); } catch (unsigned) { sum++; }
        if (text.size() > 40) text.clear(); else text.append(n % 3, 'x');
      }
      std::printf("%u %zu\\n", sum, text.size());
    }`,
};

const RUST = {
  'app.rs': `${RUST_WORK}
    trait Step { fn step(&self, n: u32) -> u32; }
    struct Up; impl Step for Up { fn step(&self, n: u32) -> u32 { rust_work(n) + 1 } }
    struct Down; impl Step for Down { fn step(&self, n: u32) -> u32 { n / 3 } }
    fn main() {
        let steps: Vec<Box<dyn Step>> = std::hint::black_box(vec![Box::new(Up), Box::new(Down)]);
        let mut all: Vec<u32> = (0..20000).map(|n| steps[(n % 50 == 0) as usize].step(n)).collect();
        all.dedup_by_key(|n| *n % 3);
        println!("{}", all.len());
    }`,
};

// The named differences under GCC keep trained code fast.
const GCC = {
  generate: '-fprofile-generate',
  merge: 'true',
  use: '-fprofile-use --param=hot-bb-count-fraction=2000000000 --param=max-goto-duplication-insns=100',
};
const GCC_WITH_MEMCPY = { ...GCC, use: `${GCC.use} -mstringop-strategy=libcall` };
// The one named difference under LLVM: code that the training rarely reached stays optimized for speed.
const CLANG = {
  generate: '-fprofile-generate=raw',
  merge: 'llvm-profdata-22 merge raw -o hand.profdata',
  use: '-fprofile-use=hand.profdata -mllvm -pgso=false',
};
const RUSTC = {
  generate: '-Cprofile-generate=raw',
  merge: CLANG.merge,
  use: '-Cprofile-use=hand.profdata -Cllvm-args=-pgso=false',
};

const inSteps = (compiler, ...sources) =>
  `${compiler} -O2 $HAND -c ${sources.join(' ')} && ${compiler} $HAND ${sources.map((name) => name.replace(/\.\w+$/, '.o')).join(' ')} -o app`;

/** Each function's instructions, without what depends on where the linker put things. */
async function codeOf(app, file) {
  const listing = await app.sh(`objdump -d -j .text --no-show-raw-insn --no-addresses ${file}`);
  const functions = listing.split(/^(?=<.*>:$)/m).slice(1);
  const isPadding = (line) => /^\s*$|nop|int3|xchg +%ax,%ax/.test(line);
  return Object.fromEntries(
    functions.map((text) => {
      const [name, ...lines] = text.replace(/\.llvm\.\d+|-?0x\w+(?=\(%rip\))| *#.*/g, '').split('\n');
      return [name.slice(1, -2), lines.filter((line) => !isPadding(line))];
    }),
  );
}

// The other named difference: a function that never ran is compiled as with no profile, and not for size.
// `mix` and `push` run only where they are inlined.
test.each([
  ['C', 'gcc', C, inSteps('gcc', 'main.c', 'work.c'), GCC_WITH_MEMCPY, /^mix$|never_run|work_down/],
  ['C++', 'gcc', CPP, inSteps('g++', 'main.cpp', 'ring.cpp'), GCC, /^_ZN4RingIjE4pushEj|Named4name/],
  ['C', 'clang', C, inSteps('clang-22', 'main.c', 'work.c'), CLANG, /never_run|work_down/],
  ['C++', 'clang', CPP, inSteps('clang++-22', 'main.cpp', 'ring.cpp'), CLANG, /Named4name/],
  ['Rust', 'rustc', RUST, 'rustc -O $HAND app.rs', RUSTC, /^$/],
])('%s under %s has the code of PGO by hand', async (_language, _compiler, files, build, hand, neverRun) => {
  const app = project(files);
  const { result } = await app.optimizes('--build', build, '--train', './app', '--artifact', 'app');
  expect(result.match).toBe(1);
  const ran = async (file) =>
    Object.fromEntries(Object.entries(await codeOf(app, file)).filter(([name]) => !neverRun.test(name)));

  await app.sh(`${build} && cp app plain`);
  await app.sh(`${build} && ./app && ${hand.merge}`, { HAND: hand.generate });
  await app.sh(build, { HAND: hand.use });
  const byHand = await ran('app');
  expect(await ran('plain')).not.toEqual(byHand);
  expect(await ran(`${OUT}/app`)).toEqual(byHand);
});
