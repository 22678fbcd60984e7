// Added beside profiler.go if a program has C code. Go exits without running C's exit handlers, so this calls the save
// function that each module's ELF note points to. runtime/save-counts.c defines those notes.
// On macOS, Go ends by calling `_exit`, which that file wraps.

//go:build linux

package pprof

/*
#define _GNU_SOURCE
#include <link.h>
#include <string.h>

static int save_noted_module(struct dl_phdr_info *module, size_t size, void *unused) {
  for (int index = 0; index < module->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
    const char *notes = (const char *)(module->dlpi_addr + segment->p_vaddr);
    const char *name = segment->p_type == PT_NOTE ? memmem(notes, segment->p_memsz, "pgokit\0", 8) : NULL;
    if (name) ((void (*)(void))(name + 8 + *(const int *)(name + 8)))();
  }
  return 0;
}

static void pgokit_save_modules(void) { dl_iterate_phdr(save_noted_module, NULL); }
*/
import "C"

func init() {
	pgokitSaveOtherLanguages = func() { C.pgokit_save_modules() }
}
