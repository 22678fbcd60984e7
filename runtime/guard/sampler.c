/* Samples where the command's threads are, for src/workload/sampling/samples.ts, which describes the file that it writes.
 *
 * Many systems forbid perf_event_open, and a timer inside the program would take one of its signals and miss static
 * programs. So at intervals each runnable thread is attached with ptrace, stopped, read and detached. The supervisor does
 * this because it is an ancestor of every process, and because a thread can have only one tracer. */
#include "guard.h"
#ifndef __x86_64__
/* AArch64 hides the first argument of an interrupted call from ptrace, so the call could not be repaired. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
int start_sampling(void) { return -1; }
void request_samples(int timer) {}
void write_total_times(void) {}
enum sampled_stop take_sample(pid_t thread, int status, bool may_resume) { return STAYS_TRACED; }
void keep_traced(pid_t thread, long options) {}
void never_sample(pid_t thread) {}
void forget_thread(pid_t thread) {}
#else
#include <elf.h>
#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/ucontext.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

/* The interval doubles after each thousand samples, so an hour gives about 12,000. It is also at least ten times the
 * processor time that the last round of samples took. */
enum { FIRST_INTERVAL_NS = 1000000, SAMPLES_PER_DOUBLING = 1000, MOST_DOUBLINGS = 12, INTERVALS_PER_COST = 10 };
enum { LONGEST_ATTACH_US = 20000 };
enum { STACK_WORDS = 1536, MOST_MAPPINGS = 1024 };
/* A flag in /proc/ID/stat, a bit of EFLAGS, and the first byte of a string instruction. */
enum { PF_EXITING = 4, RESUME_FLAG = 1 << 16, REP_PREFIX = 0xf3 };

struct thread {
  pid_t id;
  bool is_stopping, has_debugger, is_attached_for_sample;
  /* The options with which another part of the guard wants to go on tracing it. */
  long options;
  /* A hash of the mappings that were last written for it. */
  uint64_t mappings;
  struct transfer transfer;
};

static int output = -1;
static long sample_count;
static int64_t cost_ns;
static void *threads;

static int compare_ids(const void *left, const void *right) { return *(const pid_t *)left - *(const pid_t *)right; }

static struct thread *find_thread(pid_t id, bool creates) {
  struct thread key = {.id = id}, **found = tfind(&key, &threads, compare_ids);
  if (!found && creates) found = tsearch(memcpy(malloc(sizeof key), &key, sizeof key), &threads, compare_ids);
  return found ? *found : NULL;
}

static int64_t own_time_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

struct thread_stat {
  char state;
  unsigned flags;
  unsigned long user_ticks, kernel_ticks;
};

/* /proc/ID/stat would give the times of the whole process. */
static struct thread_stat stat_of(pid_t id) {
  char part[40], line[600];
  struct thread_stat found = {0};
  sprintf(part, "task/%d/stat", id);
  const char *fields = strrchr(read_process_file(id, part, line, sizeof line), ')');
  if (fields)
    sscanf(fields, ") %c %*d %*d %*d %*d %*d %u %*u %*u %*u %*u %lu %lu", &found.state, &found.flags, &found.user_ticks,
           &found.kernel_ticks);
  return found;
}

struct range {
  uint64_t start, end;
};

/* Lists the mappings of code, and writes them out if they have changed. */
static int list_code(FILE *to, struct thread *thread, struct range *code) {
  static char maps[1 << 20];
  static const char *lines[MOST_MAPPINGS];
  uint64_t hash = 0;
  int count = 0;
  read_process_file(thread->id, "maps", maps, sizeof maps);
  for (char *line = strtok(maps, "\n"); line && count < MOST_MAPPINGS; line = strtok(NULL, "\n")) {
    char *rest;
    code[count].start = strtoull(line, &rest, 16);
    code[count].end = strtoull(rest + 1, &rest, 16);
    if (strlen(rest) < 4 || rest[3] != 'x') continue;
    for (const char *each = lines[count++] = line; *each; each++) hash = hash * 1099511628211 + *each;
  }
  if (hash == thread->mappings) return count;
  thread->mappings = hash;
  char link[40], program[PATH_MAX] = "";
  sprintf(link, "/proc/%d/exe", thread->id);
  read_link(AT_FDCWD, link, program);
  fprintf(to, "process %d\n", thread->id);
  for (int index = 0; index < count; index++) {
    struct target target;
    uint64_t offset = 0;
    int name_at = strlen(lines[index]);
    sscanf(lines[index], "%*s %*s %" SCNx64 " %*s %*s %n", &offset, &name_at);
    const char *name = lines[index] + name_at;
    bool is_found = *name == '/' && resolve(thread->id, AT_FDCWD, name, true, &target) == FOUND && target.exists;
    fprintf(to, "%s %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", strcmp(name, program) ? "library" : "program", thread->id,
            code[index].start, code[index].end, offset, is_found ? target.path : name);
  }
  return count;
}

/* Unwinding needs only return addresses and frame pointers, so the program's data is not written. */
static void write_stack(FILE *to, pid_t id, uint64_t top, const struct range *code, int count) {
  static uint64_t words[STACK_WORDS];
  struct iovec local = {words, sizeof words}, remote = {(void *)top, sizeof words};
  ssize_t length = process_vm_readv(id, &local, 1, &remote, 1, 0) / (ssize_t)sizeof *words;
  for (ssize_t index = 0; index < length; index++) {
    uint64_t word = words[index];
    bool is_pointer = word > top && word < top + sizeof words;
    for (int each = 0; each < count && !is_pointer && word >= code[each].start; each++) is_pointer = word < code[each].end;
    if (is_pointer) fprintf(to, " %zd %" PRIu64, index * sizeof word, word);
  }
}

/* `registers` is given for the kind "user" only. */
static void write_sample(struct thread *thread, const char *kind, const struct user_regs_struct *registers) {
  static struct range code[MOST_MAPPINGS];
  char *text, times[80];
  size_t size;
  FILE *to = open_memstream(&text, &size);
  if (!to) return;
  int count = registers ? list_code(to, thread, code) : 0;
  struct thread_stat used = stat_of(thread->id);
  fprintf(to, "%s %d %lld %lu %lu", kind, thread->id, atoll(read_process_file(thread->id, "schedstat", times, sizeof times)),
          used.user_ticks, used.kernel_ticks);
  if (registers) {
    fprintf(to, " %llu %llu %llu", registers->rip, registers->rsp, registers->rbp);
    write_stack(to, thread->id, registers->rsp, code, count);
  }
  fputc('\n', to);
  fclose(to);
  /* One write, since the supervisors of a server and its client share the file. */
  if (used.state && write(output, text, size) < 0) perror("pgokit's sampler");
  free(text);
  sample_count++;
}

static void request_sample(pid_t id) {
  struct thread_stat now = stat_of(id);
  if (now.state != 'R') return;
  struct thread *thread = find_thread(id, true);
  if (thread->is_stopping || thread->transfer.is_running) return;
  if (now.flags & PF_EXITING) return write_sample(thread, "kernel", NULL);
  /* The calls of a 32-bit program have other numbers, so they could not be repaired. */
  char header[EI_NIDENT] = "";
  if (!thread->has_debugger && read_process_file(id, "exe", header, sizeof header)[EI_CLASS] == ELFCLASS64) {
    thread->is_attached_for_sample = ptrace(PTRACE_SEIZE, id, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC) == 0;
    /* This also works on a thread that interrupts.c traces. */
    thread->is_stopping = ptrace(PTRACE_INTERRUPT, id, 0, 0) == 0;
  }
  if (!thread->is_stopping) write_sample(thread, "hidden", NULL);
}

static void request_below(pid_t process) {
  char file[60];
  sprintf(file, "/proc/%d/task", process);
  DIR *listing = opendir(file);
  for (struct dirent *entry; listing && (entry = readdir(listing));) {
    if (is_dot(entry->d_name)) continue;
    pid_t id = atoi(entry->d_name);
    sprintf(file, "/proc/%d/task/%d/children", process, id);
    FILE *children = fopen(file, "re");
    for (pid_t child; children && fscanf(children, "%d", &child) == 1;) request_below(child);
    if (children) fclose(children);
    if (process != getpid()) request_sample(id);
  }
  if (listing) closedir(listing);
}

/* The interval varies at random, so that it cannot fall into step with a loop of the program. */
static void set_timer(int timer) {
  long doublings = sample_count / SAMPLES_PER_DOUBLING;
  int64_t interval = (int64_t)FIRST_INTERVAL_NS << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
  if (interval < cost_ns * INTERVALS_PER_COST) interval = cost_ns * INTERVALS_PER_COST;
  interval *= 0.5 + drand48();
  timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {interval / 1000000000, interval % 1000000000}}, NULL);
  cost_ns = 0;
}

/* Attaching waits while the process is in exec, and exec waits until we have reaped its other threads that we trace. The
 * kernel restarts the call after any signal, so this handler gives it a thread that does not exist. */
static void abandon_attach(int signal, siginfo_t *info, void *context) {
  (void)signal, (void)info;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (registers[REG_RAX] == SYS_ptrace && registers[REG_RDI] == PTRACE_SEIZE) registers[REG_RSI] = 0;
}

static void set_alarm(long microseconds) {
  setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

int start_sampling(void) {
  char file[PATH_MAX];
  snprintf(file, sizeof file, "%s/samples", plan.trace);
  if (!plan.samples || (output = open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600)) < 0) return -1;
  sigset_t alarms;
  sigemptyset(&alarms), sigaddset(&alarms, SIGALRM);
  sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = abandon_attach, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  sigprocmask(SIG_UNBLOCK, &alarms, NULL);
  int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  set_timer(timer);
  return timer;
}

void request_samples(int timer) {
  int64_t started = own_time_ns();
  set_alarm(LONGEST_ATTACH_US);
  request_below(getpid());
  set_alarm(0);
  cost_ns += own_time_ns() - started;
  set_timer(timer);
}

void write_total_times(void) {
  struct rusage used;
  if (output < 0 || getrusage(RUSAGE_CHILDREN, &used) != 0) return;
  dprintf(output, "total %lld %lld\n", used.ru_utime.tv_sec * 1000000LL + used.ru_utime.tv_usec,
          used.ru_stime.tv_sec * 1000000LL + used.ru_stime.tv_usec);
}

/* A thread stops on its way out of the kernel. The processor sets the resume flag for a page fault, and also for an
 * interrupt in the middle of a string instruction. */
static bool was_in_kernel(pid_t id, const struct user_regs_struct *registers) {
  uint8_t opcode = 0;
  if ((int64_t)registers->orig_rax >= 0) return true;
  return registers->eflags & RESUME_FLAG && read_memory(id, registers->rip, &opcode, 1) && opcode != REP_PREFIX;
}

enum sampled_stop take_sample(pid_t id, int status, bool may_resume) {
  struct thread *thread = find_thread(id, false);
  if (!thread) return STAYS_TRACED;
  struct transfer *transfer = &thread->transfer;
  if (transfer->is_running && continue_transfer(id, status, transfer, may_resume)) return RESUMED;
  bool was_requested = thread->is_stopping;
  thread->is_stopping = false;
  if (was_requested && ptrace(PTRACE_GETREGS, id, 0, &transfer->call) == 0) {
    int64_t started = own_time_ns();
    if (was_in_kernel(id, &transfer->call)) write_sample(thread, "kernel", NULL);
    else write_sample(thread, "user", &transfer->call);
    cost_ns += own_time_ns() - started;
    if (may_resume && repair_call(id, status, transfer)) return RESUMED;
  }
  bool is_unwanted = thread->is_attached_for_sample && !thread->options;
  if (thread->options) ptrace(PTRACE_SETOPTIONS, id, 0, thread->options);
  thread->is_attached_for_sample = false, thread->options = 0;
  return is_unwanted ? TO_BE_DETACHED : STAYS_TRACED;
}

void keep_traced(pid_t id, long options) {
  struct thread *thread = find_thread(id, false);
  if (thread && thread->is_attached_for_sample) thread->options = options;
}

void never_sample(pid_t id) {
  if (output >= 0) find_thread(id, true)->has_debugger = true;
}

void forget_thread(pid_t id) {
  struct thread *thread = find_thread(id, false);
  if (thread) *thread = (struct thread){.id = id};
}
#endif
