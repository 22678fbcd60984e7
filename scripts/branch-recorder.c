// A plugin for qemu-x86_64 that stands in for `perf record -b --buildid-mmap` on machines with no branch sampling.
// It writes a perf.data file for a program with one thread. scripts/record-branches builds and runs it.
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Debian does not ship qemu-plugin.h, so these are declared here, as in version 1 of the interface.
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, void (*callback)(unsigned, void *), int flags, void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
uint64_t qemu_plugin_tb_vaddr(const void *block);
uint64_t qemu_plugin_insn_vaddr(const void *instruction);
size_t qemu_plugin_insn_size(const void *instruction);
uint64_t qemu_plugin_start_code(void);
uint64_t qemu_plugin_end_code(void);

enum { DEPTH = 32, PID = 4321, PAGE = 4096 };

struct block { uint64_t first, last, end; };
struct branch { uint64_t from, to, flags; };

static struct {
  char magic[8];
  uint64_t size, attr_size, attrs[2], data[2], event_types[2], features[4];
  struct perf_event_attr attr;
  uint64_t ids[2];
} head = {"PERFILE2", 104, sizeof head.attr + 16, {104, sizeof head.attr + 16}, {sizeof head}};

static struct {
  struct perf_event_header header;
  uint32_t pid, tid;
  uint64_t start, size, offset;
  uint8_t id_size, unused[3], id[20];
  uint32_t protection, flags;
  char path[PAGE];
} mapping = {{PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof mapping}, PID, PID,
             .protection = 5, .flags = 2};

static FILE *out;
static struct branch ring[DEPTH];
static uint64_t taken, period, next_sample = DEPTH;

static void write_sample(void) {
  struct {
    struct perf_event_header header;
    uint64_t ip;
    uint32_t pid, tid;
    uint64_t depth;
    struct branch newest_first[DEPTH];
  } sample = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample}, ring[taken % DEPTH].to, PID, PID, DEPTH};
  for (int age = 0; age < DEPTH; age++) sample.newest_first[age] = ring[(taken - age) % DEPTH];
  fwrite(&sample, sizeof sample, 1, out);
}

static void on_execute(unsigned cpu, void *data) {
  static const struct block *previous;
  const struct block *block = data;
  // qemu runs each round of a `rep` instruction as a block, but a processor records no branch for it.
  if (previous && block->first != previous->end && block->first != previous->last) {
    ring[++taken % DEPTH] = (struct branch){previous->last, block->first, 2};
    if (taken == next_sample) {
      write_sample();
      next_sample += period + rand() % 16;
    }
  }
  previous = block;
}

static void on_translate(uint64_t id, void *translated) {
  if (!mapping.size) {
    mapping.start = qemu_plugin_start_code() & -PAGE;
    mapping.size = qemu_plugin_end_code() - mapping.start;
    fwrite(&mapping, sizeof mapping, 1, out);
  }
  void *last = qemu_plugin_tb_get_insn(translated, qemu_plugin_tb_n_insns(translated) - 1);
  struct block *block = malloc(sizeof *block);
  block->first = qemu_plugin_tb_vaddr(translated);
  block->last = qemu_plugin_insn_vaddr(last);
  block->end = block->last + qemu_plugin_insn_size(last);
  qemu_plugin_register_vcpu_tb_exec_cb(translated, on_execute, 0, block);
}

static void on_end(uint64_t id, void *data) {
  head.data[1] = ftell(out) - sizeof head;
  head.attr = (struct perf_event_attr){
      .size = sizeof head.attr,
      .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
      .sample_period = period,
      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_BRANCH_STACK,
      .branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
  };
  rewind(out);
  fwrite(&head, sizeof head, 1, out);
  fclose(out);
}

static const char *option(char **words, int count, const char *name) {
  for (int index = 0; index < count; index++)
    if (strncmp(words[index], name, strlen(name)) == 0) return words[index] + strlen(name);
  return "";
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **words) {
  out = fopen(option(words, count, "out="), "w");
  period = atoi(option(words, count, "period="));
  if (!out || !period) return 1;
  snprintf(mapping.path, sizeof mapping.path, "%s", option(words, count, "binary="));
  mapping.offset = strtoul(option(words, count, "offset="), NULL, 0) & -PAGE;
  for (const char *digits = option(words, count, "build-id="); *digits && mapping.id_size < 20; digits += 2)
    sscanf(digits, "%2hhx", &mapping.id[mapping.id_size++]);
  fseek(out, sizeof head, SEEK_SET);
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
  qemu_plugin_register_atexit_cb(id, on_end, NULL);
  return 0;
}
