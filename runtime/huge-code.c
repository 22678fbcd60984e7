// Moves a program's code to transparent huge pages as it starts, at the same addresses.
//
// Only the whole huge pages inside a segment of code are moved. So the program needs no larger alignment, which would make
// its address less random, and no data becomes executable. No mapping is ever both writable and executable.
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { SMALL_PAGE = 4 << 10, HUGE_PAGE = 2 << 20 };

static char *round_down(uintptr_t address) { return (char *)(address & -(uintptr_t)HUGE_PAGE); }
static char *round_up(uintptr_t address) { return round_down(address + HUGE_PAGE - 1); }

// madvise succeeds even where huge pages are turned off or used up. If one is given, a write to its start maps its end too.
static int becomes_huge(char *page) {
  unsigned char is_mapped = 0;
  if (madvise(page, HUGE_PAGE, MADV_HUGEPAGE) != 0) return 0;
  *(volatile char *)page = 0;
  return mincore(page + HUGE_PAGE - SMALL_PAGE, SMALL_PAGE, &is_mapped) == 0 && is_mapped & 1;
}

// mremap replaces the code in one step and with the same bytes, so this function may itself be in that page.
static int move_page(char *code) {
  char *room = mmap(0, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return 0;
  char *copy = round_up((uintptr_t)room);
  int is_moved = becomes_huge(copy) && mprotect(memcpy(copy, code, HUGE_PAGE), HUGE_PAGE, PROT_READ | PROT_EXEC) == 0 &&
                 mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) != MAP_FAILED;
  munmap(room, 2 * HUGE_PAGE);
  return is_moved;
}

// The first file that is visited is the program, and a result of 1 ends the visits.
static int move_segments(struct dl_phdr_info *program, size_t size, void *unused) {
  for (const ElfW(Phdr) *segment = program->dlpi_phdr; segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
    if (segment->p_type != PT_LOAD || segment->p_flags != (PF_R | PF_X)) continue;
    uintptr_t start = program->dlpi_addr + segment->p_vaddr;
    for (char *page = round_up(start); page < round_down(start + segment->p_filesz); page += HUGE_PAGE)
      if (!move_page(page)) return 1;
  }
  return 1;
}

static void move_code(void) {
  int before = errno;
  dl_iterate_phdr(move_segments, 0);
  errno = before;
}

// This runs before the constructors of every library, so no other thread can write to a copy or map memory beside it.
__attribute__((used, section(".preinit_array"))) static void (*const at_start)(void) = move_code;
