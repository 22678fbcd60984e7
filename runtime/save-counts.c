/*
 * The count saver, linked into each instrumented executable and shared library.
 *
 * The compilers' runtimes write their counters only from exit(). This file also writes them before _exit, exec, fork
 * and death by a signal, and on request for a server that has to be killed. A save adds to the files and then zeroes
 * the counters, so it can be repeated.
 *
 * Compiled with RAW_FOLDER, and with WITH_LLVM, WITH_GCOV or both. On Linux a shared library adds WITH_DLSYM.
 * macOS adds WITH_OVERRIDES.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#include <mach-o/dyld.h>
#define environ (*_NSGetEnviron())
#define program_invocation_short_name getprogname()
/* Mach-O has no priorities. Constructors run in the order of the link, and destructors in the reverse order. */
#define AT_START __attribute__((constructor))
#define AT_END __attribute__((destructor))
#else
#include <link.h>
#define AT_START __attribute__((constructor(101)))
#define AT_END __attribute__((destructor(101)))
#endif

/* ---- Wrapping the C library ---- */

/* Weak, so that a project that wraps the same function keeps its own wrapper. */
#define WRAPPER __attribute__((weak, visibility("hidden")))

/* Defines real_NAME, which calls the function that dlsym finds. It looks at startup, as dlsym is not async-signal-safe. */
#define REAL_BY_DLSYM(type, name, parameters, arguments)                                                  \
  static type(*found_##name) parameters;                                                                  \
  AT_START static void find_##name(void) { found_##name = (type(*) parameters)dlsym(RTLD_DEFAULT, #name); } \
  static type real_##name parameters {                                                                    \
    if (!found_##name) find_##name();                                                                     \
    return found_##name arguments;                                                                        \
  }

#ifdef WITH_OVERRIDES
/*
 * Apple's linker has no --wrap, so each wrapper has the name of the function itself. The linker prefers it to that of a
 * shared library. It is hidden, so dlsym still finds the C library's.
 */
#define WRAP(name) name
#define REAL REAL_BY_DLSYM
#else
#define WRAP(name) __wrap_##name
#define REAL(type, name, parameters, arguments) \
  type __real_##name parameters;                \
  static type real_##name parameters { return __real_##name arguments; }
#endif

typedef void (*handler)(int);
REAL(int, sigaction, (int number, const struct sigaction *action, struct sigaction *old), (number, action, old))
REAL(handler, signal, (int number, handler function), (number, function))
REAL(int, raise, (int number), (number))
REAL(int, kill, (pid_t target, int number), (target, number))

/* ---- The folder that counts go to ---- */

#include "counts-folder.h"

/* Whether pgokit has created the control file of this name. */
static int is_asked_to(const char *request) {
  char file[PATH_MAX];
  snprintf(file, sizeof file, "%s/%s", given_folder, request);
  return access(file, F_OK) == 0;
}

/* A marker file that exists until this module has saved. A leftover marker tells pgokit that counts were lost. */
static char pending[PATH_MAX], is_pending, has_seen_folder;

/* Returns 0 if this thread may not write to the folder. */
static int mark_pending(void) {
  struct rlimit size;
  int file;
  if (!ensure_own_folder()) return 0;
  if (!is_pending || strncmp(pending, own_folder, strlen(own_folder)))
    snprintf(pending, sizeof pending, "%s/pending-%d-%p-%.40s-c", own_folder, (int)getpid(), (void *)pending,
             program_invocation_short_name);
  file = open(pending, O_CREAT | O_WRONLY | O_CLOEXEC, 0666);
  /* The runtimes create a missing folder. If it existed earlier, the process has called chroot. */
  if (file < 0) return errno == ENOENT && !has_seen_folder;
  /* A server may switch to another user. */
  if (!is_pending) fchmod(file, 0666);
  close(file);
  is_pending = has_seen_folder = 1;
  return getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur > 0;
}

/* ---- The counters of this module ---- */

void __gcov_dump(void), __gcov_reset(void);
void __llvm_profile_set_filename(const char *), __llvm_profile_reset_counters(void);
int __llvm_profile_write_file(void);
char *__llvm_profile_begin_counters(void), *__llvm_profile_end_counters(void);

#ifndef __APPLE__
/* For a library that a bare linker makes without the compiler's start files. */
WRAPPER void *__dso_handle = &__dso_handle;

#ifdef WITH_LLVM
/* Instrumented objects define these. A hidden reference keeps them out of the exports, which a project may check. */
__asm__(".weak __llvm_profile_raw_version, __llvm_profile_filename\n"
        ".hidden __llvm_profile_raw_version, __llvm_profile_filename");
#endif
#endif

static pid_t owner;
static pthread_t watcher;
static char busy, finished, watching, is_sandboxed, uncounted;

static void nap(long milliseconds) {
  struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  nanosleep(&time, NULL);
}

#ifdef WITH_LLVM
static char is_file_named;

/* A module with no counters would write a front-end profile, which cannot be merged with the others. */
static int has_llvm_counters(void) { return __llvm_profile_begin_counters() != __llvm_profile_end_counters(); }

/* Honours LLVM_PROFILE_FILE, for scripts written for plain PGO. Setting the name truncates the file, so do it once. */
static void follow_llvm_variable(void) {
  const char *named = is_folder_given ? NULL : variable("LLVM_PROFILE_FILE");
  if (named && has_llvm_counters()) __llvm_profile_set_filename(named), is_file_named = 1;
}

static void write_llvm_counters(void) {
  static char name[PATH_MAX];
  char wanted[PATH_MAX];
  /* LLVM's file name patterns cannot escape a percent sign, so such a folder is reached through /proc/self/fd. */
  int folder = strchr(own_folder, '%') ? open(own_folder, O_RDONLY | O_CLOEXEC) : -1;
  /* One file per user, because a server that drops its privileges cannot update root's. */
  if (folder < 0) snprintf(wanted, sizeof wanted, "%s/%u-%%m.profraw", own_folder, (unsigned)geteuid());
  else snprintf(wanted, sizeof wanted, "/proc/self/fd/%d/%u-%%m.profraw", folder, (unsigned)geteuid());
  if (!is_file_named && strcmp(name, wanted)) __llvm_profile_set_filename(strcpy(name, wanted));
  __llvm_profile_write_file();
  __llvm_profile_reset_counters();
  if (folder >= 0) close(folder);
}
#endif

static void write_counters(void) {
#ifdef WITH_LLVM
  if (!uncounted && has_llvm_counters()) write_llvm_counters();
#endif
#ifdef WITH_GCOV
  if (!uncounted) __gcov_dump();
  __gcov_reset();
#endif
}

/* Blocks signals, so that a handler cannot deadlock on a lock that its own thread holds. */
static void lock(sigset_t *before) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &all, before);
  while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) nap(1);
}

static void unlock(const sigset_t *before) {
  sigset_t mask = *before;
  __atomic_clear(&busy, __ATOMIC_RELEASE);
  pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

enum save { NO_SAVE, LAST_SAVE, SAVE_AND_GO_ON };

/* The marker exists while the files are written, so a process that is killed during a save leaves it behind too. */
static int try_to_save(enum save kind) {
  if (!mark_pending()) return 0;
  write_counters();
  update_file_count();
  if (kind == LAST_SAVE) unlink(pending), is_pending = 0;
  return 1;
}

static int wanted_of_watcher;
static char watcher_has_saved;

/* seccomp and Landlock restrict the calling thread, but not the watcher thread, which was started earlier. */
static int have_watcher_save(enum save kind) {
  if (!__atomic_load_n(&watching, __ATOMIC_ACQUIRE) || pthread_equal(pthread_self(), watcher)) return 0;
  __atomic_store_n(&wanted_of_watcher, kind, __ATOMIC_RELEASE);
  while (__atomic_load_n(&wanted_of_watcher, __ATOMIC_ACQUIRE)) nap(1);
  return watcher_has_saved;
}

/* Called with the lock held. */
static void save(enum save kind) {
  /* src/formats/raw-folder.ts searches the logs for this text. */
  static const char complaint[] = "pgokit: this process may not write files, so its counts are lost\n";
  static pid_t complained;
  if (finished || try_to_save(kind)) return;
  is_sandboxed = 1;
  if (have_watcher_save(kind) || is_pending || complained == owner) return;
  if (write(STDERR_FILENO, complaint, sizeof complaint - 1) > 0) complained = owner;
}

/* Static, because a build that copies its link flags from a test link passes this object twice. */
static __attribute__((used)) void pgokit_save_module(void) {
  int error = errno;
  sigset_t mask;
  /* The child of a vfork shares its parent's counters. */
  if (getpid() != owner) return;
  lock(&mask);
  save(LAST_SAVE);
  unlock(&mask);
  errno = error;
}

#if defined WITH_GCOV && !defined WITH_OVERRIDES
/* libgcov writes again when the module is unloaded, and in a sandbox would print an error for each file. */
void __real___gcov_exit(void);
WRAPPER void __wrap___gcov_exit(void) {
  if (!is_sandboxed) __real___gcov_exit();
}

/*
 * Each save opens one file per source, and the guard would intercept every open. Linux ignores the upper 16 bits of a
 * mode, so they mark opens that guard/filter.c lets through.
 */
enum { UNGUARDED_MODE = 0x70670000 | 0666 };
int __real_open(const char *, int, ...);
WRAPPER int __wrap_open(const char *file, int flags, ...) {
  va_list rest;
  int mode;
  va_start(rest, flags);
  mode = va_arg(rest, int);
  va_end(rest);
  if (flags == (O_RDWR | O_CREAT) && mode == 0666 && file && !strncmp(file, RAW_FOLDER "/", sizeof RAW_FOLDER))
    mode = UNGUARDED_MODE;
  return __real_open(file, flags, mode);
}
#endif

#ifdef WITH_LLVM
/* LLVM's exit handler would run before static destructors, and would leave the file's totals in the counters. */
#ifdef WITH_OVERRIDES
/* Clang's manual has a program define this to keep the runtime from setting itself up. */
WRAPPER int __llvm_profile_runtime = 0;
#else
WRAPPER void __wrap___llvm_profile_initialize(void) {}
#endif
#endif

/* ---- The counters of every module ---- */

/*
 * Each module has its own counters and may export no symbols. So its save function is found through a section of a
 * Mach-O file, or through an ELF note.
 */
#ifdef __APPLE__
__attribute__((used, section("__DATA,__pgokit"))) static void (*save_function)(void) = pgokit_save_module;

/* From <mach-o/getsect.h>, which some cross compilers' SDKs leave out. */
uint8_t *getsectiondata(const struct mach_header_64 *, const char *, const char *, unsigned long *);

static void save_all(void) {
  const struct mach_header *module;
  unsigned long size;
  uint32_t index;
  for (index = 0; getpid() == owner && (module = _dyld_get_image_header(index)); index++) {
    uint8_t *section = getsectiondata((const struct mach_header_64 *)module, "__DATA", "__pgokit", &size);
    if (section) (*(void (**)(void))section)();
  }
}
#else
__asm__(".pushsection .note.pgokit, \"a\", %note\n"
        ".balign 4\n"
        ".long 7, 4, 1\n"
        ".asciz \"pgokit\"\n"
        ".balign 4\n"
        ".long pgokit_save_module - .\n"
        ".popsection");

/* NULL for a module that is not instrumented. */
static const char *save_function_of(const struct dl_phdr_info *module) {
  int index;
  for (index = 0; index < module->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
    const char *notes = (const char *)(module->dlpi_addr + segment->p_vaddr);
    const char *name = segment->p_type == PT_NOTE ? memmem(notes, segment->p_memsz, "pgokit\0", 8) : NULL;
    if (name) return name + 8 + *(const int *)(name + 8);
  }
  return NULL;
}

static int save_noted_module(struct dl_phdr_info *module, size_t size, void *unused) {
  const char *function = save_function_of(module);
  (void)size, (void)unused;
  if (function) ((void (*)(void))function)();
  return 0;
}

static void save_all(void) {
  if (getpid() == owner) dl_iterate_phdr(save_noted_module, NULL);
}
#endif

/* ---- Signals that would end the process ---- */

#define SAVE_TIME_LIMIT 30

static int ends_process(int number) {
  switch (number) {
  case SIGCHLD: case SIGCONT: case SIGURG: case SIGWINCH: case SIGSTOP: case SIGTSTP: case SIGTTIN: case SIGTTOU:
#ifdef __APPLE__
  case SIGIO: case SIGINFO:
#endif
    return 0;
  default:
    return number > 0 && number < NSIG;
  }
}

/* A mask that no program would choose marks a handler as pgokit's, in a way that every module can see. */
static int is_ours(int number, const struct sigaction *action) {
  const sigset_t *mask = &action->sa_mask;
  return ends_process(number) && sigismember(mask, SIGURG) && sigismember(mask, SIGTTOU) && !sigismember(mask, SIGTTIN) &&
         !sigismember(mask, SIGWINCH) && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void save_and_die(int number);

static void set_handler(int number, handler function, int flags) {
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_handler = function;
  action.sa_flags = flags;
  if (function == save_and_die) sigaddset(&action.sa_mask, SIGURG), sigaddset(&action.sa_mask, SIGTTOU);
  real_sigaction(number, &action, NULL);
}

static int dying_of;

static void die(int unused) {
  sigset_t only;
  (void)unused;
  set_handler(dying_of, SIG_DFL, 0);
  sigemptyset(&only);
  sigaddset(&only, dying_of);
  pthread_sigmask(SIG_UNBLOCK, &only, NULL);
  real_raise(dying_of);
}

static void save_and_die(int number) {
  struct sigaction current;
  int is_fault = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
  /* A library may have saved this handler as the previous one, and be chaining to it. */
  if (!is_fault && !real_sigaction(number, NULL, &current) && !is_ours(number, &current)) return;
  dying_of = number;
  /* Saving allocates memory, which deadlocks if the signal interrupted malloc. The alarm ends the process then. */
  set_handler(SIGALRM, die, SA_NODEFER);
  alarm(SAVE_TIME_LIMIT);
  save_all();
  die(0);
}

static void watch_if_default(int number) {
  struct sigaction current;
  int error = errno;
  /* Not in the child of a vfork: it is about to exec, and has no counts of its own. */
  if (getpid() == owner && ends_process(number) && !real_sigaction(number, NULL, &current) &&
      current.sa_handler == SIG_DFL)
    set_handler(number, save_and_die, SA_ONSTACK);
  errno = error;
}

/* Hides pgokit's handler: where it is installed, the program is told that the action is the default. */
WRAPPER int WRAP(sigaction)(int number, const struct sigaction *action, struct sigaction *old) {
  int result = real_sigaction(number, action, old);
  if (result == 0 && old && is_ours(number, old)) old->sa_handler = SIG_DFL, old->sa_flags = 0, sigemptyset(&old->sa_mask);
  if (result == 0 && action) watch_if_default(number);
  return result;
}

static handler replace_handler(handler (*replace)(int, handler), int number, handler function) {
  struct sigaction before;
  int was_ours = !real_sigaction(number, NULL, &before) && is_ours(number, &before);
  handler old = replace(number, function);
  watch_if_default(number);
  return was_ours && old != SIG_ERR ? SIG_DFL : old;
}

WRAPPER handler WRAP(signal)(int number, handler function) { return replace_handler(real_signal, number, function); }

#ifndef WITH_OVERRIDES
/* What glibc turns signal() into under -std=c11. */
handler __real___sysv_signal(int, handler);
WRAPPER handler __wrap___sysv_signal(int number, handler function) {
  return replace_handler(__real___sysv_signal, number, function);
}
#endif

/* SIGKILL cannot be handled, and SA_RESETHAND restores the default action without a call that is wrapped. */
static void save_if_fatal(int number) {
  struct sigaction current;
  if (number == SIGKILL || (ends_process(number) && !real_sigaction(number, NULL, &current) && current.sa_handler == SIG_DFL))
    save_all();
}

WRAPPER int WRAP(raise)(int number) { return save_if_fatal(number), real_raise(number); }

WRAPPER int WRAP(kill)(pid_t target, int number) {
  if (target == 0 || target == getpid() || target == -getpgrp()) save_if_fatal(number);
  return real_kill(target, number);
}

/* ---- Other ways to end ---- */

#ifdef WITH_DLSYM
/* A library's build may check that it imports no exit function, as libpq's does. */
#define REAL_EXIT REAL_BY_DLSYM

/* libgcov calls it. */
REAL_EXIT(void, exit, (int status), (status))
WRAPPER void WRAP(exit)(int status) { real_exit(status); }
#else
#define REAL_EXIT REAL
#endif

#define SAVE_BEFORE_EXIT(name)                  \
  REAL_EXIT(void, name, (int status), (status)) \
  WRAPPER void WRAP(name)(int status) { save_all(), real_##name(status); }

/* An exec that returns has failed, and the process goes on counting. */
static int after_exec(int result) {
  int error = errno;
  sigset_t mask;
  if (getpid() != owner || finished) return result;
  lock(&mask), mark_pending(), unlock(&mask);
  errno = error;
  return result;
}

#define SAVE_BEFORE_EXEC(name, parameters, arguments) \
  REAL(int, name, parameters, arguments)              \
  WRAPPER int WRAP(name) parameters { return save_all(), after_exec(real_##name arguments); }

SAVE_BEFORE_EXIT(_exit)
SAVE_BEFORE_EXIT(_Exit)
SAVE_BEFORE_EXIT(quick_exit)
SAVE_BEFORE_EXEC(execv, (const char *file, char *const *words), (file, words))
SAVE_BEFORE_EXEC(execvp, (const char *file, char *const *words), (file, words))
SAVE_BEFORE_EXEC(execve, (const char *file, char *const *words, char *const *env), (file, words, env))
#ifndef __APPLE__
SAVE_BEFORE_EXEC(execvpe, (const char *file, char *const *words, char *const *env), (file, words, env))
SAVE_BEFORE_EXEC(fexecve, (int file, char *const *words, char *const *env), (file, words, env))
#endif

#define EXEC_FROM_LIST(name, call)                                       \
  WRAPPER int WRAP(name)(const char *file, const char *first, ...) {     \
    va_list list;                                                        \
    size_t count = 1, index;                                             \
    char **words;                                                        \
    int result;                                                          \
    va_start(list, first);                                               \
    if (first) while (count++, va_arg(list, char *)) {}                  \
    va_end(list);                                                        \
    words = __builtin_alloca(count * sizeof *words);                     \
    words[0] = (char *)first;                                            \
    va_start(list, first);                                               \
    for (index = 1; index < count; index++) words[index] = va_arg(list, char *); \
    result = call;                                                       \
    va_end(list);                                                        \
    return result;                                                       \
  }

EXEC_FROM_LIST(execl, WRAP(execv)(file, words))
EXEC_FROM_LIST(execlp, WRAP(execvp)(file, words))
EXEC_FROM_LIST(execle, WRAP(execve)(file, words, va_arg(list, char **)))

#ifdef WITH_GCOV
/*
 * GCC turns each exec into a call to libgcov, which marks the counters as written. After a vfork they are the parent's
 * counters, and the parent would never write them again.
 */
EXEC_FROM_LIST(__gcov_execl, WRAP(execv)(file, words))
EXEC_FROM_LIST(__gcov_execlp, WRAP(execvp)(file, words))
EXEC_FROM_LIST(__gcov_execle, WRAP(execve)(file, words, va_arg(list, char **)))
WRAPPER int WRAP(__gcov_execv)(const char *file, char *const *words) { return WRAP(execv)(file, words); }
WRAPPER int WRAP(__gcov_execvp)(const char *file, char *const *words) { return WRAP(execvp)(file, words); }
WRAPPER int WRAP(__gcov_execve)(const char *file, char *const *words, char *const *env) {
  return WRAP(execve)(file, words, env);
}
#endif

#if defined WITH_DLSYM && (defined __x86_64__ || defined __i386__ || defined __aarch64__ || defined __arm__)
/* glibc relocates the addresses in a dynamic section, and musl does not. */
#define LOADED(address) ((char *)((address) < module->dlpi_addr ? (address) + module->dlpi_addr : (address)))

/*
 * --wrap does not reach an uninstrumented host such as Python, whose forked workers end by _exit. So a library points
 * the GOT entries of such modules at its own wrapper, and points them back before it is unloaded.
 */
static int redirect_exits_of(struct dl_phdr_info *module, size_t size, void *is_wanted) {
  ElfW(Addr) tags[DT_JMPREL + 1] = {0}, at, page = (ElfW(Addr))sysconf(_SC_PAGESIZE);
  const int kind = sizeof(void *) == 8 ? DT_RELA : DT_REL, tables[2][2] = {{DT_JMPREL, DT_PLTRELSZ}, {kind, kind + 1}};
  const ElfW(Dyn) *entry;
  int index;
  (void)size;
  if (save_function_of(module)) return 0;
  for (index = 0; index < module->dlpi_phnum; index++) {
    const ElfW(Phdr) *segment = &module->dlpi_phdr[index];
    ElfW(Addr) start = module->dlpi_addr + segment->p_vaddr;
    /* The wrapper must not end up calling itself, as it would through the PLT of a non-PIE program. */
    if (segment->p_type == PT_LOAD && (ElfW(Addr))found__exit - start < segment->p_memsz) return 0;
    if (segment->p_type != PT_DYNAMIC) continue;
    for (entry = (const ElfW(Dyn) *)start; entry->d_tag != DT_NULL; entry++)
      if ((ElfW(Addr))entry->d_tag <= DT_JMPREL) tags[entry->d_tag] = entry->d_un.d_ptr;
  }
  for (index = 0; index < 2 && !tags[DT_TEXTREL]; index++)
    for (at = 0; at < tags[tables[index][1]]; at += kind == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel))) {
      const ElfW(Rel) *relocation = (const ElfW(Rel) *)(LOADED(tags[tables[index][0]]) + at);
      size_t symbol = relocation->r_info >> (sizeof(void *) == 8 ? 32 : 8);
      const char *name = LOADED(tags[DT_STRTAB]) + ((const ElfW(Sym) *)LOADED(tags[DT_SYMTAB]))[symbol].st_name;
      handler *slot = (handler *)(module->dlpi_addr + relocation->r_offset);
      if (!symbol || (strcmp(name, "_exit") && strcmp(name, "_Exit")) || (*slot == WRAP(_exit)) == !!is_wanted) continue;
      if (!mprotect((void *)((ElfW(Addr))slot & -page), page, PROT_READ | PROT_WRITE))
        *slot = is_wanted ? WRAP(_exit) : found__exit;
    }
  return 0;
}

static void redirect_exits(int is_wanted) {
  if (!found__exit) find__exit();
  dl_iterate_phdr(redirect_exits_of, is_wanted ? &owner : NULL);
}
#else
static void redirect_exits(int is_wanted) { (void)is_wanted; }
#endif

/*
 * Replaces libc's daemon(), whose internal _exit cannot be wrapped, so the parent would look as if it had been killed.
 * It is a weak definition instead of a --wrap, because a program may have a variable named `daemon`.
 */
WRAPPER int daemon(int keeps_folder, int keeps_streams) {
  int nothing, stream;
  pid_t child = fork();
  if (child > 0) WRAP(_exit)(0);
  if (child < 0 || setsid() < 0 || (!keeps_folder && chdir("/") != 0)) return -1;
  if (keeps_streams) return 0;
  if ((nothing = open("/dev/null", O_RDWR)) < 0) return -1;
  for (stream = 0; stream <= STDERR_FILENO; stream++) dup2(nothing, stream);
  if (nothing > STDERR_FILENO) close(nothing);
  return 0;
}

/* ---- Saving on request, for a process that will get SIGKILL or that sandboxes itself ---- */

static char watcher_is_ready;
/* From PGOKIT_SAVE_EVERY, or 0. */
static long seconds_between_saves;

static long long microseconds(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000LL + time.tv_nsec / 1000;
}

/*
 * The watcher thread. It saves once when the file `flush` appears, after which pgokit may kill the process. If the file
 * `repeat` exists too, it saves whenever the program becomes idle, and at doubling intervals while it is busy, because
 * a save races with non-atomic counters.
 */
static void *watch(void *unused) {
  long long used_before = 0, ticks = 0, saved_at = microseconds(CLOCK_MONOTONIC);
  int was_busy = 0, is_due = 0;
#ifndef __APPLE__
  /* Keeps this thread's root directory when the program calls chroot. */
  unshare(CLONE_FS);
#endif
  __atomic_store_n(&watcher_is_ready, 1, __ATOMIC_RELEASE);
  while (nap(10), __atomic_load_n(&watching, __ATOMIC_ACQUIRE)) {
    long long used = microseconds(CLOCK_PROCESS_CPUTIME_ID) - microseconds(CLOCK_THREAD_CPUTIME_ID);
    int is_busy = used - used_before > 200;
    enum save wanted = __atomic_load_n(&wanted_of_watcher, __ATOMIC_ACQUIRE);
    if (wanted) {
      watcher_has_saved = try_to_save(wanted);
      __atomic_store_n(&wanted_of_watcher, NO_SAVE, __ATOMIC_RELEASE);
    }
    if (!is_asked_to("flush")) ticks = 0;
    else if (++ticks == 1 || (((ticks & (ticks - 1)) == 0 || (was_busy && !is_busy)) && is_asked_to("repeat"))) is_due = 1;
    if (seconds_between_saves > 0 && microseconds(CLOCK_MONOTONIC) - saved_at >= seconds_between_saves * 1000000LL) is_due = 1;
    /* Do not wait for the lock: its holder may be waiting for this thread. */
    if (is_due && !__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) {
      save(LAST_SAVE), is_due = 0, saved_at = microseconds(CLOCK_MONOTONIC);
      __atomic_clear(&busy, __ATOMIC_RELEASE);
    }
    used_before = used, was_busy = is_busy;
  }
  return unused;
}

/* Some programs would notice an extra thread, so it is started only on request. */
static void start_watcher(void) {
  sigset_t all, before;
  watcher_is_ready = 0;
  watching = seconds_between_saves > 0 || is_asked_to("watch");
  if (!watching) return;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&watcher, NULL, watch, NULL)) watching = 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  while (watching && !__atomic_load_n(&watcher_is_ready, __ATOMIC_ACQUIRE)) nap(1);
}

/* ---- Larger stacks, because instrumentation prevents tail calls ---- */

/* On macOS a running program cannot enlarge its stack. */
#if defined __LP64__ && !defined __APPLE__
#define STACK_BYTES (1UL << 30)
/* From glibc 2.18. */
int pthread_setattr_default_np(const pthread_attr_t *) __attribute__((weak));

/* A large stack costs only the pages that are used, unless overcommit is off or the address space is limited. */
static int is_address_space_free(void) {
  struct rlimit space;
  char policy = 0;
  int file = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
  if (file >= 0) (void)!read(file, &policy, 1), close(file);
  return policy != '2' && !getrlimit(RLIMIT_AS, &space) && space.rlim_cur == RLIM_INFINITY;
}

/*
 * GCC adds a counter after each call, and Clang 14 after a coroutine resumes another. An interpreter that dispatches by
 * tail calls, or a loop that awaits, would then overflow its stack.
 */
static void enlarge_stacks(void) {
  struct rlimit stack;
  pthread_attr_t threads;
  if (getrlimit(RLIMIT_STACK, &stack) || stack.rlim_cur >= STACK_BYTES || !is_address_space_free()) return;
  stack.rlim_cur = stack.rlim_max < STACK_BYTES ? stack.rlim_max : STACK_BYTES;
  if (setrlimit(RLIMIT_STACK, &stack) || !pthread_setattr_default_np || pthread_attr_init(&threads)) return;
  if (!pthread_attr_setstacksize(&threads, stack.rlim_cur)) pthread_setattr_default_np(&threads);
  pthread_attr_destroy(&threads);
}
#else
static void enlarge_stacks(void) {}
#endif

/* ---- Forking, starting and ending ---- */

static sigset_t mask_before_fork;

/* Saving first keeps a child from counting its parent's work again. */
static void before_fork(void) {
  sigset_t mask;
  int error = errno;
  /* Again, because modules may have been loaded or unloaded since the start. */
  if (!finished) redirect_exits(1);
  lock(&mask);
  mask_before_fork = mask;
  if (getpid() == owner) save(SAVE_AND_GO_ON);
  errno = error;
}

static void in_parent(void) { unlock(&mask_before_fork); }

static void in_child(void) {
  int error = errno;
  owner = getpid();
  is_pending = 0;
  if (!finished) mark_pending();
  if (watching) start_watcher();
  unlock(&mask_before_fork);
  errno = error;
}

/* Excludes a load generator, whose counts would dilute those of code that it shares with the server. Matched by inode. */
static int is_left_out(void) {
  char marker[sizeof RAW_FOLDER + 40], file[PATH_MAX] = "/proc/self/exe";
  struct stat program;
#ifdef __APPLE__
  uint32_t size = sizeof file;
  _NSGetExecutablePath(file, &size);
#endif
  if (fstatat(AT_FDCWD, file, &program, 0) != 0) return 0;
  snprintf(marker, sizeof marker, "%s/uncounted-%llu", RAW_FOLDER, (unsigned long long)program.st_ino);
  return access(marker, F_OK) == 0;
}

AT_START static void start(void) {
  int error = errno, number;
  const char *period = variable("PGOKIT_SAVE_EVERY");
  owner = getpid();
  uncounted = is_left_out();
  if (period) seconds_between_saves = atol(period);
  read_given_folder();
#ifdef WITH_LLVM
  follow_llvm_variable();
#endif
  for (number = 1; number < NSIG; number++) watch_if_default(number);
  pthread_atfork(before_fork, in_parent, in_child);
  redirect_exits(1);
  mark_pending();
  start_watcher();
  enlarge_stacks();
  errno = error;
}

/* Runs at exit() and at dlclose(). On Linux that is after the program's own destructors. */
AT_END static void finish(void) {
  struct sigaction current;
  int number;
  if (getpid() == owner) {
    int error = errno, was_watching;
    sigset_t mask;
    lock(&mask);
    save(LAST_SAVE);
    finished = 1;
    was_watching = __atomic_exchange_n(&watching, 0, __ATOMIC_ACQ_REL);
    unlock(&mask);
    if (was_watching) pthread_join(watcher, NULL);
    errno = error;
  }
  redirect_exits(0);
  for (number = 1; number < NSIG; number++)
    if (!real_sigaction(number, NULL, &current) && current.sa_handler == save_and_die) set_handler(number, SIG_DFL, 0);
}
