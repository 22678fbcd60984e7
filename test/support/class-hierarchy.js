// Writes a C++ program that makes every dynamic_cast in a random hierarchy of classes, with private, repeated and virtual
// bases. It prints how many casts it made, and for how many __wrap___dynamic_cast and the C++ library disagreed.
import fc from 'fast-check';

const CLASSES = 14;

const basesOf = (at) =>
  at < 2
    ? fc.constant([])
    : fc.uniqueArray(
        fc.record({
          base: fc.nat(at - 1),
          access: fc.constantFrom(
            'public',
            'public',
            'public virtual',
            'public virtual',
            'private',
            'private virtual',
          ),
        }),
        { minLength: 1, maxLength: 2, selector: ({ base }) => base },
      );

export function castsInRandomHierarchy(seed) {
  const numbers = Array.from({ length: CLASSES }, (_, at) => at);
  const [hierarchy] = fc.sample(fc.tuple(...numbers.map(basesOf)), { seed, numRuns: 1 });
  const classes = hierarchy.map((bases, at) => {
    const list = bases.map(({ base, access }) => `${access} ::C${base}`).join(', ');
    return `struct C${at}${list && ` : ${list}`} { long field; C${at}() { add(this, typeid(C${at})); } virtual void f${at}() {} };`;
  });
  return `#include <stdio.h>
#include <typeinfo>
extern "C" void *__real___dynamic_cast(void *, const void *, const void *, long), *__wrap___dynamic_cast(void *, const void *, const void *, long);
static struct { void *address; const std::type_info *type; } parts[9999];
static int count, casts, wrong;
static void add(void *address, const std::type_info &type);
${classes.join('\n')}
static const std::type_info *types[] = {${numbers.map((at) => `&typeid(C${at})`).join(', ')}};
static void castFrom(int part) {
  for (int pass = 0; pass < 3; pass++)
    for (const std::type_info *to : types) {
      void *from = parts[part].address;
      if (to == parts[part].type) continue;
      casts++;
      wrong += __wrap___dynamic_cast(from, parts[part].type, to, -1) != __real___dynamic_cast(from, parts[part].type, to, -1);
    }
}
static void add(void *address, const std::type_info &type) { parts[count] = {address, &type}; castFrom(count++); }
int main() {
  ${numbers.map((at) => `new C${at};`).join(' ')}
  for (int part = 0; part < count; part++) castFrom(part);
  printf("%d %d", casts, wrong);
}
`;
}
