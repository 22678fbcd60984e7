/* Keeps signals from making trapped calls fail.
 *
 * A trapped call waits for the supervisor. If a signal arrives meanwhile and its handler lacks SA_RESTART, the call fails
 * with EINTR, which it never would on a local file without the guard. Adding SA_RESTART would break programs that rely on
 * a signal to end a read. So a process that installs such a handler is traced with ptrace, until it executes another
 * program. When a signal has interrupted a trapped call, all signals are blocked, the kernel restarts the call, and they
 * are unblocked when it returns. */
#include "guard.h"
#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

/* Old C libraries lack the requests for the signal mask. */
enum { GET_SIGNAL_MASK = 0x420a, SET_SIGNAL_MASK = 0x420b };
enum { MOST_DEFERRED = 256, PATIENCE_MS = 1000 };

/* The threads whose signals are blocked until their current call returns. */
static struct deferred {
  pid_t thread;
  uint64_t mask;
  bool has_entered;
} deferred[MOST_DEFERRED];

static struct deferred *find_deferred(pid_t thread) {
  for (struct deferred *each = deferred; each < deferred + MOST_DEFERRED; each++)
    if (each->thread == thread) return each;
  return NULL;
}

static void unblock_signals(pid_t thread) {
  struct deferred *own = find_deferred(thread);
  if (!own) return;
  syscall(SYS_ptrace, SET_SIGNAL_MASK, thread, sizeof own->mask, &own->mask);
  own->thread = 0;
}

bool is_traced_by_us(pid_t thread) {
  char status[1000], wanted[40];
  sprintf(wanted, "\nTracerPid:\t%d\n", getpid());
  return strstr(read_process_file(thread, "status", status, sizeof status), wanted);
}

/* dash catches SIGCHLD in this way and retries its own calls. Every compile runs in it, so it is left alone. */
static bool is_system_shell(pid_t pid) {
  char link[40];
  struct stat own, shell;
  sprintf(link, "/proc/%d/exe", pid);
  return stat(link, &own) == 0 && stat("/bin/sh", &shell) == 0 && own.st_ino == shell.st_ino && own.st_dev == shell.st_dev;
}

void watch_handler(const struct request *request) {
  struct {
    uint64_t handler, flags;
  } action;
  pid_t pid = request->pid;
  if (!read_memory(pid, request->args[1], &action, sizeof action)) return;
  if (action.handler <= (uint64_t)SIG_IGN || (action.flags & SA_RESTART) || is_system_shell(pid)) return;
  char folder[40];
  sprintf(folder, "/proc/%d/task", pid);
  DIR *threads = opendir(folder);
  long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK;
  for (struct dirent *thread; threads && (thread = readdir(threads));)
    if (!is_dot(thread->d_name) && ptrace(PTRACE_SEIZE, atoi(thread->d_name), 0, options) != 0)
      keep_traced(atoi(thread->d_name), options);
  if (threads) closedir(threads);
}

/* The trapped call that a signal has just interrupted in this stopped thread, if any. */
static const struct call *interrupted_call(pid_t thread, uint64_t args[2]) {
  struct user_regs_struct registers;
  struct iovec all = {&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &all) != 0 || all.iov_len != sizeof registers) return NULL;
#if defined __x86_64__
  args[0] = registers.rdi, args[1] = registers.rsi;
  return (int64_t)registers.rax == -ERESTARTSYS ? find_call(0, registers.orig_rax) : NULL;
#else
  /* The kernel has already set the program counter back to the `svc #0`. */
  uint32_t instruction = 0;
  args[0] = registers.regs[0], args[1] = registers.regs[1];
  read_memory(thread, registers.pc, &instruction, sizeof instruction);
  return instruction == 0xd4000001 ? find_call(0, registers.regs[8]) : NULL;
#endif
}

static bool connect_may_block(pid_t thread, const uint64_t args[2]) {
  char file[60], text[200] = "";
  unsigned flags = 0;
  struct sockaddr_storage address = {0};
  sprintf(file, "/proc/%d/fdinfo/%d", thread, (int)args[0]);
  int from = open(file, O_RDONLY);
  if (read(from, text, sizeof text - 1) > 0) sscanf(text, "pos: %*d flags: %o", &flags);
  close(from);
  read_memory(thread, args[1], &address, sizeof address);
  return !(flags & O_NONBLOCK) && is_remote((struct sockaddr *)&address);
}

static bool must_defer_signal(pid_t thread) {
  uint64_t args[2];
  const struct call *call = interrupted_call(thread, args);
  /* Connecting to another machine, or opening a FIFO or a terminal, blocks without the guard too. A signal has to end that. */
  if (call && call->action == CONNECT) return !connect_may_block(thread, args);
  if (!call || call->action > CREATE) return call;
  struct target target;
  enum finding finding = resolve_argument(thread, call->folder ? (int)args[0] : AT_FDCWD, args[call->path - 1], true, &target);
  return finding != FOUND || !target.exists || S_ISREG(target.stat.st_mode) || S_ISDIR(target.stat.st_mode) ||
         !strcmp(target.path, "/dev/null");
}

/* The signal that a stop has held up, which has to be passed on. */
static long signal_of(int status) { return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status); }

void resume_watched(pid_t thread, int status) {
  struct deferred *own = find_deferred(thread);
  if (own && (is_interrupt_stop(status) || (WSTOPSIG(status) == SYSCALL_STOP && !own->has_entered))) {
    own->has_entered = !is_interrupt_stop(status);
    ptrace(PTRACE_SYSCALL, thread, 0, 0);
    return;
  }
  unblock_signals(thread);
  long signal = signal_of(status);
  uint64_t all = -1;
  /* A signal that is passed on while it is blocked goes back into the queue. */
  if (signal && signal != SIGSTOP && must_defer_signal(thread) && (own = find_deferred(0)) &&
      syscall(SYS_ptrace, GET_SIGNAL_MASK, thread, sizeof all, &own->mask) == 0) {
    own->thread = thread, own->has_entered = false;
    syscall(SYS_ptrace, SET_SIGNAL_MASK, thread, sizeof all, &all);
    ptrace(PTRACE_SYSCALL, thread, 0, signal);
  } else if (status >> 16 == EVENT_STOP && WSTOPSIG(status) != SIGTRAP) ptrace(PTRACE_LISTEN, thread, 0, 0);
  else ptrace(PTRACE_CONT, thread, 0, signal);
}

void detach(pid_t thread, int status) {
  unblock_signals(thread);
  ptrace(PTRACE_DETACH, thread, 0, signal_of(status));
}

/* A thread can have only one tracer, and gdb, strace and LeakSanitizer come first. Answers the request. */
void yield_to_debugger(int listener, const struct request *request) {
  bool is_own = request->args[0] == PTRACE_TRACEME;
  pid_t thread = is_own ? request->pid : request->args[1];
  never_sample(thread);
  bool is_stopping = is_traced_by_us(thread) && ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0;
  /* The caller cannot stop while it waits for the answer, so it makes the call again afterwards. */
  if (is_own) respond(listener, request, is_stopping ? ERESTARTNOINTR : 0);
  for (int waited = 0, status; is_stopping && waited < PATIENCE_MS; waited++, usleep(1000)) {
    siginfo_t event = {0};
    /* An exit is left for the event loop to collect. */
    if (waitid(P_PID, thread, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
    if (!event.si_pid) continue;
    if (event.si_code == CLD_TRAPPED && waitpid(thread, &status, __WALL) == thread) {
      take_sample(thread, status, false);
      detach(thread, status);
    }
    break;
  }
  if (!is_own) respond(listener, request, 0);
}
