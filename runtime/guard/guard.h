/* The guard is a launcher in front of each command of a build. It sends compilers through the shims however they are
 * started, keeps the command from changing the user's tree, and journals its other changes so that they can be undone.
 *
 *   guard TRACE COMMAND...   runs the command by the plan in the folder TRACE, and keeps its journal there
 *   guard --probe FOLDER     prints what this system allows
 *
 * It protects against accidents. A program that sets out to get past it can.
 * Each file below calls only those above it. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

static inline bool is_dot(const char *name) { return !strcmp(name, ".") || !strcmp(name, ".."); }

/* ---- plan.c: the settings that pgokit wrote for this command ---- */

/* Whose file a path names: the private copy's, the user's tree's, pgokit's own, or none of these. */
enum zone { OUTSIDE, COPY, USERS, PGOKITS };

/* A folder that is recognized by its inode, and so by any path. */
struct place {
  const char *path;
  enum zone zone;
  dev_t device;
  ino_t inode;
};

struct plan {
  /* With no copy, the command runs in the user's own tree and may change anything. */
  const char *trace, *original, *copy, *daemons;
  /* The folder of the run's journal of changes outside the copy. Without it they are not recorded. */
  const char *installs;
  /* Set if compilers are to be caught. `tools` is a regular expression for their names, and `catcher` is one of `shims`. */
  const char *broker, *tools, *shims, *catcher;
  pid_t owner;
  /* When the run began, in seconds since the epoch. */
  time_t started;
  bool redirect, undoable, builds;
  /* The command is being timed, so it is delayed only when it starts a program. */
  bool timed;
  /* The command's threads are sampled. */
  bool samples;
  struct place *places;
  int place_count;
  /* Lists that end with NULL: the parts of the user's tree that stay visible when the copy is mounted over it, the
   * files in the copy that pgokit has backed up already, and the caches of build tools. */
  const char **shared, **saved, **caches;
  int journal, installs_journal;
  /* Counts the plans that this process has read. */
  unsigned number;
};
extern struct plan plan;
bool read_plan(const char *trace);
bool is_inside(const char *folder, const char *path);

/* ---- view.c: the mount namespace ---- */

extern bool in_user_namespace;
bool enter_namespace(void);
const char *uncovered_original(void);
bool show_copy(void);
void show_original(void);
void free_mount_point(const char *path);

/* ---- filter.c: the seccomp filter ---- */

/* The kernel's struct seccomp_notif. Headers from before Linux 5.0, such as RHEL 8's, lack it. */
struct request {
  uint64_t id;
  uint32_t pid, flags;
  int32_t number;
  uint32_t arch;
  uint64_t instruction, args[6];
};

enum action { OPEN, OPEN_HOW, CREATE, TRUNCATE, MAKE, BIND, CONNECT, REMOVE, RENAME, LINK, ALTER, CHOWN, EXECUTE, MAP, SIGACTION, PTRACE };

/* A trapped system call. `folder`, `path` and `flags` are positions of arguments, from 1, or 0 if it has none. */
struct call {
  int native, compat;
  enum action action;
  char folder, path, flags;
  bool follows;
};
int install_filter(void);
/* NULL for a call that is not trapped. `arch` is 0 for the native one. */
const struct call *find_call(uint32_t arch, int number);
bool receive(int listener, struct request *request);
/* With no error, the call goes ahead. */
void respond(int listener, const struct request *request, int error);

/* ---- paths.c: the file that another process means by a path ---- */

struct target {
  /* Free of symlinks. A file of the copy has its path in the copy, however it was reached. */
  char path[PATH_MAX];
  enum zone zone;
  bool exists;
  struct stat stat;
};
enum finding { FOUND, NO_SUCH_PATH, HIDDEN };
bool read_memory(pid_t pid, uint64_t address, void *to, size_t size);
/* As much of a file in /proc/PID as fits, as text. Empty if it cannot be read. */
char *read_process_file(pid_t pid, const char *name, char *to, size_t size);
bool read_link(int folder, const char *link, char *to);
enum finding read_path(pid_t pid, uint64_t address, char path[PATH_MAX]);
enum finding resolve(pid_t pid, int folder, const char *path, bool follow, struct target *target);
enum finding resolve_argument(pid_t pid, int folder, uint64_t address, bool follow, struct target *target);
bool is_linked_into_original(const struct stat *file);

/* ---- journal.c: records and backups ---- */

/* ALTERS changes only metadata. EDITS opens for writing, TRUNCATES empties or creates, and REPLACES renames over. */
enum change { ALTERS, APPENDS, EDITS, TRUNCATES, REPLACES, REMOVES };
/* The process whose call is being handled. */
extern pid_t caller;
int64_t now_us(void);
void record(int journal, const char *kind, const char *path, const char *detail);
int64_t *last_recorded(const char *path, uint64_t generation);
bool is_binary(const char *path);
bool is_archive(const char *path);
bool copy_file(const struct target *target, const char *backup);
int record_state(int journal, const char *folder, const struct target *target, const char *kind, const char *link_name);
void record_load(const struct target *target, const char *open_file);
void keep_if_loaded(const struct target *target, enum change change);

/* ---- changes.c: what is recorded before a change. These return the error that the call must fail with, or 0 ---- */

int before_change(const struct target *target, enum change change);
int before_rename(const struct target *from, const struct target *to);

/* ---- calls.c: the decision on each trapped call ---- */

extern struct stat streams[2];
bool is_remote(const struct sockaddr *address);
int judge(const struct request *request);

/* ---- transfers.c: repairs the system calls that a sample has interrupted ---- */

/* The kernel's own error numbers, which make it restart a call. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR = 513, ERESTARTNOHAND = 514 };
/* The signal and the event in the status of a ptrace stop. SIGTRAP is 5. */
enum { SYSCALL_STOP = 5 | 0x80, EVENT_STOP = 128 };
static inline bool is_interrupt_stop(int status) { return status >> 8 == (EVENT_STOP << 8 | 5); }

struct transfer {
  /* The registers at the end of the program's own call. Its result is the number of bytes so far. */
  struct user_regs_struct call;
  bool is_running, has_entered;
};
/* Both say whether they have resumed the thread, whose next stop must then go to `continue_transfer`. */
bool repair_call(pid_t thread, int status, struct transfer *transfer);
bool continue_transfer(pid_t thread, int status, struct transfer *transfer, bool may_resume);

/* ---- sampler.c: samples where the command's threads are ---- */

/* Returns a timer, or -1. Each time that it expires, `request_samples` makes the runnable threads stop. */
int start_sampling(void);
void request_samples(int timer);
void write_total_times(void);
/* Must see every stop first. Without `may_resume`, it never resumes the thread. */
enum sampled_stop { RESUMED, TO_BE_DETACHED, STAYS_TRACED };
enum sampled_stop take_sample(pid_t thread, int status, bool may_resume);
/* If the thread is attached for a sample, it stays traced afterwards, with these options. */
void keep_traced(pid_t thread, long options);
void never_sample(pid_t thread);
void forget_thread(pid_t thread);

/* ---- interrupts.c: keeps signals from making trapped calls fail with EINTR ---- */

void watch_handler(const struct request *request);
bool is_traced_by_us(pid_t thread);
void resume_watched(pid_t thread, int status);
void detach(pid_t thread, int status);
void yield_to_debugger(int listener, const struct request *request);

/* ---- replace.c: makes a process execute another program ---- */

/* Answers the request, unless the process cannot be traced. `waitpid` then reports a stop. */
bool stop_after_exec(int listener, const struct request *request);
/* Whether `stop_after_exec` caused this thread's stop. */
bool take_exec_stop(pid_t thread, int status);
bool has_new_program(int status);
/* The words take the place of the program's first argument, and begin with the path of the program that gets them. */
void replace_program(pid_t pid, const char *const *words, int count);

/* ---- daemons.c: processes that outlive their command ---- */

int await_later_commands(void);
void claim_daemons(void);
bool trace_is_open(void);
void follow_later_command(int socket);
/* Zero for a process that has ended. */
pid_t parent_of(pid_t pid);
void kill_session(pid_t session);

/* ---- compilers.c: compilers that were started past the shims ---- */

bool may_start_tool(const struct request *request);
void catch_tool(pid_t pid);

/* ---- supervisor.c: the event loop ---- */

struct ending {
  int status;
  bool leaves_processes;
};
void supervise(int listener, pid_t command, pid_t session, int status_pipe);
