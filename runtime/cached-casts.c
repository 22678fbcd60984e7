// Remembers the result of each kind of dynamic_cast, so that the C++ library walks the class hierarchy only once for it.
// The linker's --wrap sends a program's calls here. The layout of a virtual table is that of the Itanium C++ ABI.
#include <stddef.h>
#include <stdint.h>

/**
 * All that the result depends on. The virtual table of the whole object is part of it, because the offsets of virtual
 * bases are read from there, and differ while the object is being constructed as a base of another.
 */
typedef struct {
  const void *table, *whole_table, *from_type, *to_type;
} Cast;

enum { FREE, BEING_WRITTEN, READY };

/** It is written once and never replaced, so threads and signal handlers read it with no lock. */
typedef struct {
  Cast cast;
  ptrdiff_t offset;
  int state, succeeds;
} Entry;

enum { SLOT_BITS = 12, MOST_PROBES = 4 };

static Entry entries[(1 << SLOT_BITS) + MOST_PROBES];

void *__real___dynamic_cast(const void *object, const void *from_type, const void *to_type, ptrdiff_t hint);

/** A library can be unloaded, and another one loaded at its addresses. The program cannot. */
static int is_in_program(const void *address) {
  extern const char __ehdr_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));
  return (uintptr_t)address - (uintptr_t)__ehdr_start < (uintptr_t)_end - (uintptr_t)__ehdr_start;
}

static Cast cast_of(const char *object, const void *from_type, const void *to_type) {
  const ptrdiff_t *table = *(const ptrdiff_t *const *)object, offset_to_whole = table[-2];
  return (Cast){table, *(const void *const *)(object + offset_to_whole), from_type, to_type};
}

__attribute__((noinline)) static void *cast_and_remember(const char *object, const void *from_type, const void *to_type,
                                                         ptrdiff_t hint, Entry *entry) {
  const char *result = __real___dynamic_cast(object, from_type, to_type, hint);
  Cast cast = cast_of(object, from_type, to_type);
  int expected = FREE;
  if (is_in_program(cast.table) && is_in_program(cast.whole_table) && is_in_program(from_type) && is_in_program(to_type) &&
      __atomic_compare_exchange_n(&entry->state, &expected, BEING_WRITTEN, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    entry->cast = cast;
    entry->succeeds = result != 0;
    entry->offset = result ? result - object : 0;
    __atomic_store_n(&entry->state, READY, __ATOMIC_RELEASE);
  }
  return (void *)result;
}

void *__wrap___dynamic_cast(const char *object, const void *from_type, const void *to_type, ptrdiff_t hint) {
  // Compilers test for null themselves, but libstdc++ accepts it.
  if (!object) return __real___dynamic_cast(object, from_type, to_type, hint);
  Cast cast = cast_of(object, from_type, to_type);
  uint64_t hash = ((uintptr_t)cast.table * 31ull + (uintptr_t)to_type) * 0x9e3779b97f4a7c15ull;
  Entry *entry = &entries[hash >> (64 - SLOT_BITS)];
  for (int probes = 0; probes < MOST_PROBES; probes++, entry++) {
    int state = __atomic_load_n(&entry->state, __ATOMIC_ACQUIRE);
    if (state == FREE) return cast_and_remember(object, from_type, to_type, hint, entry);
    const Cast *known = &entry->cast;
    if (state == READY && known->table == cast.table && known->to_type == to_type && known->from_type == from_type &&
        known->whole_table == cast.whole_table)
      return entry->succeeds ? (void *)(object + entry->offset) : 0;
  }
  return __real___dynamic_cast(object, from_type, to_type, hint);
}
