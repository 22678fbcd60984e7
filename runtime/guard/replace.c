/* Makes a process start another program than the one that it asked for. seccomp cannot change a call's arguments, and
 * after vfork the caller's memory is its parent's. So the exec goes ahead, and ptrace holds the process before the new
 * program's first instruction. All its memory is then its own, and it is made to exec once more. */
#include "guard.h"
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

/* Machine code for `execve(path, words, variables); _exit(126)`. The first exec is yet to return, and will overwrite the
 * register for its result. */
#if defined __x86_64__
/* mov $59, %eax; syscall; mov $126, %edi; mov $231, %eax; syscall */
static const uint8_t code[24] = {0xb8, 59, 0, 0, 0, 0x0f, 0x05, 0xbf, 126, 0, 0, 0, 0xb8, 231, 0, 0, 0, 0x0f, 0x05};
#define STACK rsp
#define NEXT_INSTRUCTION rip
#define PATH rdi
#define WORDS rsi
#define VARIABLES rdx
#else
/* mov x0, x3; mov x8, #221; svc #0; mov x0, #126; mov x8, #94; svc #0 */
static const uint32_t code[6] = {0xaa0303e0, 0xd2801ba8, 0xd4000001, 0xd2800fc0, 0xd2800bc8, 0xd4000001};
#define STACK sp
#define NEXT_INSTRUCTION pc
#define PATH regs[3]
#define WORDS regs[1]
#define VARIABLES regs[2]
#endif

/* The threads that are expected to stop. */
static pid_t awaited[1024];

static pid_t *find_awaited(pid_t thread) {
  for (pid_t *each = awaited; each < awaited + sizeof awaited / sizeof *awaited; each++)
    if (*each == thread) return each;
  return NULL;
}

bool stop_after_exec(int listener, const struct request *request) {
  pid_t *free_place = find_awaited(0);
  if (!free_place) return false;
  if (ptrace(PTRACE_SEIZE, request->pid, 0, PTRACE_O_TRACEEXEC) != 0 && !is_traced_by_us(request->pid)) return false;
  *free_place = request->pid;
  respond(listener, request, 0);
  /* It has to stop even if the exec fails, so that it can be detached. */
  ptrace(PTRACE_INTERRUPT, request->pid, 0, 0);
  return true;
}

bool take_exec_stop(pid_t thread, int status) {
  /* After an exec by a second thread, the process has its main thread's id. */
  unsigned long former = thread;
  if (has_new_program(status)) ptrace(PTRACE_GETEVENTMSG, thread, 0, &former);
  pid_t *place = find_awaited(former);
  if (place) *place = 0;
  return place;
}

bool has_new_program(int status) { return status >> 16 == PTRACE_EVENT_EXEC; }

/* Unlike other ways to write, this one can change code. */
static bool write_memory(pid_t pid, uint64_t address, const void *from, size_t size) {
  for (size_t done = 0; done < size; done += sizeof(long)) {
    long word = 0;
    memcpy(&word, (const char *)from + done, size - done < sizeof word ? size - done : sizeof word);
    if (ptrace(PTRACE_POKEDATA, pid, address + done, word) != 0) return false;
  }
  return true;
}

void replace_program(pid_t pid, const char *const *words, int count) {
  struct user_regs_struct registers;
  struct iovec all = {&registers, sizeof registers};
  uint64_t given, pointers[count];
  /* A 32-bit program has fewer bytes of registers. */
  if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &all) != 0 || all.iov_len != sizeof registers) return;
  /* The stack holds the number of arguments, a pointer to each, a zero, and then the pointers to the variables. */
  if (!read_memory(pid, registers.STACK, &given, sizeof given) || given == 0) return;
  uint64_t list = registers.STACK + 2 * sizeof given - sizeof pointers, text = list;
  for (int index = 0; index < count; index++) {
    size_t size = strlen(words[index]) + 1;
    pointers[index] = text -= (size + 7) & ~7;
    if (!write_memory(pid, text, words[index], size)) return;
  }
  if (!write_memory(pid, registers.NEXT_INSTRUCTION, code, sizeof code)) return;
  write_memory(pid, list, pointers, sizeof pointers);
  registers.PATH = pointers[0];
  registers.WORDS = list;
  registers.VARIABLES = registers.STACK + (given + 2) * sizeof given;
  registers.STACK = text & ~15;
  ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &all);
}
