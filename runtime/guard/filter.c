/* The system calls that wait for the supervisor: those that change a file by name, those that load code, connect,
 * and two that interrupts.c needs. In the user's own tree and in a timed run, only those that start a program do. */
#include "guard.h"
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

/* The numbers are the kernel's for 64-bit and for 32-bit programs. Old headers lack the newer ones. */
#define NONE (-1)
#if defined __x86_64__
#define NATIVE AUDIT_ARCH_X86_64
#define COMPAT AUDIT_ARCH_I386
#define NUMBERS(x86_64, i386, aarch64, arm) x86_64, i386
#elif defined __aarch64__ && defined __AARCH64EL__
#define NATIVE AUDIT_ARCH_AARCH64
#define COMPAT AUDIT_ARCH_ARM
#define NUMBERS(x86_64, i386, aarch64, arm) aarch64, arm
#else
#error "The guard knows the system calls of x86-64 and AArch64 only."
#endif

static const struct call calls[] = {
    {NUMBERS(257, 295, 56, 322), OPEN, 1, 2, 3, true},       /* openat */
    {NUMBERS(9, 192, 222, 192), MAP, 5, 0, 0, true},         /* mmap, mmap2 */
    {NUMBERS(2, 5, NONE, 5), OPEN, 0, 1, 2, true},           /* open */
    {NUMBERS(437, 437, 437, 437), OPEN_HOW, 1, 2, 3, true},  /* openat2 */
    {NUMBERS(85, 8, NONE, 8), CREATE, 0, 1, 0, true},        /* creat */
    {NUMBERS(76, 92, 45, 92), TRUNCATE, 0, 1, 0, true},      /* truncate */
    {NUMBERS(NONE, 193, NONE, 193), TRUNCATE, 0, 1, 0, true}, /* truncate64 */
    {NUMBERS(83, 39, NONE, 39), MAKE, 0, 1, 0, false},       /* mkdir */
    {NUMBERS(258, 296, 34, 323), MAKE, 1, 2, 0, false},      /* mkdirat */
    {NUMBERS(133, 14, NONE, 14), MAKE, 0, 1, 0, false},      /* mknod */
    {NUMBERS(259, 297, 33, 324), MAKE, 1, 2, 0, false},      /* mknodat */
    {NUMBERS(88, 83, NONE, 83), MAKE, 0, 2, 0, false},       /* symlink */
    {NUMBERS(266, 304, 36, 331), MAKE, 2, 3, 0, false},      /* symlinkat */
    {NUMBERS(49, 361, 200, 282), BIND, 0, 2, 0, false},      /* bind */
    {NUMBERS(42, 362, 203, 283), CONNECT, 0, 2, 0, false},   /* connect */
    {NUMBERS(87, 10, NONE, 10), REMOVE, 0, 1, 0, false},     /* unlink */
    {NUMBERS(263, 301, 35, 328), REMOVE, 1, 2, 0, false},    /* unlinkat */
    {NUMBERS(84, 40, NONE, 40), REMOVE, 0, 1, 0, false},     /* rmdir */
    {NUMBERS(82, 38, NONE, 38), RENAME, 0, 1, 0, false},     /* rename */
    {NUMBERS(264, 302, 38, 329), RENAME, 1, 2, 0, false},    /* renameat */
    {NUMBERS(316, 353, 276, 382), RENAME, 1, 2, 5, false},   /* renameat2 */
    {NUMBERS(86, 9, NONE, 9), LINK, 0, 1, 0, false},         /* link */
    {NUMBERS(265, 303, 37, 330), LINK, 1, 2, 5, false},      /* linkat */
    {NUMBERS(90, 15, NONE, 15), ALTER, 0, 1, 0, true},       /* chmod */
    {NUMBERS(91, 94, 52, 94), ALTER, 1, 0, 0, true},         /* fchmod */
    {NUMBERS(268, 306, 53, 333), ALTER, 1, 2, 0, true},      /* fchmodat */
    {NUMBERS(452, 452, 452, 452), ALTER, 1, 2, 4, true},     /* fchmodat2 */
    {NUMBERS(132, 30, NONE, NONE), ALTER, 0, 1, 0, true},    /* utime */
    {NUMBERS(235, 271, NONE, 269), ALTER, 0, 1, 0, true},    /* utimes */
    {NUMBERS(261, 299, NONE, 326), ALTER, 1, 2, 0, true},    /* futimesat */
    {NUMBERS(280, 320, 88, 348), ALTER, 1, 2, 4, true},      /* utimensat */
    {NUMBERS(NONE, 412, NONE, 412), ALTER, 1, 2, 4, true},   /* utimensat_time64 */
    {NUMBERS(188, 226, 5, 226), ALTER, 0, 1, 0, true},       /* setxattr */
    {NUMBERS(189, 227, 6, 227), ALTER, 0, 1, 0, false},      /* lsetxattr */
    {NUMBERS(190, 228, 7, 228), ALTER, 1, 0, 0, true},       /* fsetxattr */
    {NUMBERS(463, 463, 463, 463), ALTER, 1, 2, 3, true},     /* setxattrat */
    {NUMBERS(197, 235, 14, 235), ALTER, 0, 1, 0, true},      /* removexattr */
    {NUMBERS(198, 236, 15, 236), ALTER, 0, 1, 0, false},     /* lremovexattr */
    {NUMBERS(199, 237, 16, 237), ALTER, 1, 0, 0, true},      /* fremovexattr */
    {NUMBERS(466, 466, 466, 466), ALTER, 1, 2, 3, true},     /* removexattrat */
    {NUMBERS(92, 212, NONE, 212), CHOWN, 0, 1, 0, true},     /* chown, chown32 */
    {NUMBERS(94, 198, NONE, 198), CHOWN, 0, 1, 0, false},    /* lchown, lchown32 */
    {NUMBERS(93, 207, 55, 207), CHOWN, 1, 0, 0, true},       /* fchown, fchown32 */
    {NUMBERS(260, 298, 54, 325), CHOWN, 1, 2, 5, true},      /* fchownat */
    {NUMBERS(59, 11, 221, 11), EXECUTE, 0, 1, 0, true},      /* execve */
    {NUMBERS(322, 358, 281, 387), EXECUTE, 1, 2, 5, true},   /* execveat */
    {NUMBERS(13, NONE, 134, NONE), SIGACTION, 0, 0, 0, false}, /* rt_sigaction */
    {NUMBERS(101, NONE, 117, NONE), PTRACE, 0, 0, 0, false},   /* ptrace */
};
#define CALL_COUNT (sizeof calls / sizeof *calls)

static int number_of(const struct call *call, unsigned arch) {
  return !arch || arch == NATIVE ? call->native : call->compat;
}

const struct call *find_call(uint32_t arch, int number) {
  for (const struct call *call = calls; number != NONE && call < calls + CALL_COUNT; call++)
    if (number_of(call, arch) == number) return call;
  return NULL;
}

/* These too are missing from old headers. */
enum { NOTIFY = 0x7fc00000, LET_CONTINUE = 1 };
struct response {
  uint64_t id;
  int64_t value;
  int32_t error;
  uint32_t flags;
};

bool receive(int listener, struct request *request) {
  *request = (struct request){0};
  return ioctl(listener, _IOWR('!', 0, struct request), request) == 0;
}

void respond(int listener, const struct request *request, int error) {
  struct response response = {.id = request->id, .error = -error, .flags = error ? 0 : LET_CONTINUE};
  ioctl(listener, _IOWR('!', 1, struct response), &response);
}

static struct sock_filter program[CALL_COUNT * 8];
static unsigned short length;

static void emit(unsigned short code, unsigned value, int skip_if_true, int skip_if_false) {
  program[length++] = (struct sock_filter){code, skip_if_true, skip_if_false, value};
}

#define LOAD(field) emit(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field), 0, 0)
#define JUMP(test, value, if_true, if_false) emit(BPF_JMP | test | BPF_K, value, if_true, if_false)
#define TRAP() emit(BPF_RET | BPF_K, NOTIFY, 0, 0)
#define ALLOW() emit(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0)

/* save-counts.c opens the files in pgokit's own folder for counts with this. */
enum { UNGUARDED_MODE = 0x70670000 | 0666 };

/* The signals that arrive while a program is at work and is meant to go on. 34 is SIGRTMIN under glibc. */
static const int routine_signals[] = {SIGALRM, SIGVTALRM, SIGPROF, SIGCHLD, SIGUSR1, SIGUSR2, SIGIO, SIGURG, 34, 35, 36, 37};
static const int attaching_requests[] = {PTRACE_ATTACH, PTRACE_SEIZE, PTRACE_TRACEME};

static void trap_if_first_argument(const int *values, int count) {
  LOAD(args[0]);
  for (int index = 0; index < count; index++) JUMP(BPF_JEQ, values[index], count - index, 0);
  ALLOW();
}

static void emit_verdict(const struct call *call) {
  if (call->action == SIGACTION) trap_if_first_argument(routine_signals, sizeof routine_signals / sizeof(int));
  else if (call->action == PTRACE) trap_if_first_argument(attaching_requests, sizeof attaching_requests / sizeof(int));
  else if (call->action == OPEN) {
    if (call->flags == 2) LOAD(args[2]);
    else LOAD(args[3]);
    JUMP(BPF_JEQ, UNGUARDED_MODE, 3, 0);
    if (call->flags == 2) LOAD(args[1]);
    else LOAD(args[2]);
    JUMP(BPF_JSET, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 0, 1);
  } else if (call->action == MAP) {
    /* qemu-user and Wine do not ask for PROT_EXEC. They are known by putting a file's start at a fixed address. */
    LOAD(args[3]);
    JUMP(BPF_JSET, MAP_ANONYMOUS, 7, 0);
    LOAD(args[2]);
    JUMP(BPF_JSET, PROT_EXEC, 4, 0);
    LOAD(args[3]);
    JUMP(BPF_JSET, MAP_FIXED, 0, 3);
    LOAD(args[5]);
    JUMP(BPF_JEQ, 0, 0, 1);
  }
  TRAP();
  if (call->action == OPEN || call->action == MAP) ALLOW();
}

static void emit_calls(unsigned arch) {
  LOAD(arch);
  JUMP(BPF_JEQ, arch, 0, 0);
  int start = length;
  LOAD(nr);
  for (const struct call *call = calls; call < calls + CALL_COUNT; call++) {
    if (number_of(call, arch) == NONE || ((!plan.copy || plan.timed) && call->action != EXECUTE)) continue;
    JUMP(BPF_JEQ, number_of(call, arch), 0, 0);
    int verdict = length;
    emit_verdict(call);
    program[verdict - 1].jf = length - verdict;
  }
  ALLOW();
  program[start - 1].jf = length - start;
}

/* Without SPEC_ALLOW, kernels before 5.16 turn off speculative stores, which slows what is being measured. */
enum { SPEC_ALLOW = 1 << 2, NEW_LISTENER = 1 << 3, WAIT_KILLABLE_RECV = 1 << 5 };

static int install(void) {
  struct sock_fprog filter = {length, program};
  int flags = SPEC_ALLOW | NEW_LISTENER;
  /* Since Linux 5.19, a signal need not interrupt a call that the supervisor has taken up. */
  int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | WAIT_KILLABLE_RECV, &filter);
  return listener < 0 && errno == EINVAL ? syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter) : listener;
}

/* Returns the descriptor on which the trapped calls arrive. */
int install_filter(void) {
  emit_calls(NATIVE);
  emit_calls(COMPAT);
  ALLOW();
  int listener = install();
  /* This stops setuid programs from gaining privileges, so it is asked for only where the kernel insists. */
  if (listener < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) listener = install();
  /* Since Linux 6.6, SECCOMP_IOCTL_NOTIF_SET_FLAGS lets both sides take turns on one core, which is far quicker. */
  if (listener >= 0) ioctl(listener, _IOW('!', 4, uint64_t), 1);
  return listener;
}
