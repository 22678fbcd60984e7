/* The launcher that goes in front of each command of a build. It sends compilers through the shims however they are
 * reached, and keeps a command inside its private copy. docs/safety.md says what it promises.
 *
 *   guard TRACE COMMAND...   runs the command by the plan in the folder TRACE, and keeps its journal there
 *   guard --probe FOLDER     prints what this system allows
 *
 * It guards against accidents. A program that sets out to get past it can. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline bool is_dot(const char *name) { return !strcmp(name, ".") || !strcmp(name, ".."); }

/* ---- plan.c ---- */

enum zone { ELSEWHERE, COPY, USERS, PGOKITS };

/* A folder that is known by its inode, so that every path to it is recognized. */
struct place {
  const char *path;
  enum zone zone;
  dev_t device;
  ino_t inode;
};

struct plan {
  /* With no copy, the command runs in the user's own tree and may change anything. */
  const char *trace, *original, *copy, *daemons;
  /* Set if compilers are to be caught. `tools` is a regular expression for their names, and `catcher` is one of `shims`. */
  const char *broker, *tools, *shims, *catcher;
  pid_t owner;
  bool redirect, undoable, keeps_installs, saves_large;
  struct place *places;
  int place_count;
  /* Parts of the user's tree that stay visible when the copy is mounted over it. */
  const char **shared;
  int shared_count;
  int journal;
};

extern struct plan plan;
bool read_plan(const char *trace);
bool is_inside(const char *folder, const char *path);

/* ---- view.c ---- */

extern bool in_user_namespace;
bool enter_namespace(void);
const char *uncovered_original(void);
bool show_copy(void);
void show_original(void);
void free_mount_point(const char *path);

/* ---- filter.c ---- */

enum action { OPEN, OPEN_HOW, CREATE, TRUNCATE, MAKE, BIND, REMOVE, RENAME, LINK, ALTER, CHOWN, EXECUTE, MAP };

/* Where a system call has its arguments, counted from 1. Zero stands for one that it lacks. */
struct call {
  int native, compat;
  enum action action;
  char folder, path, flags;
  bool follows;
};

int install_filter(void);
const struct call *find_call(const struct seccomp_data *data);

/* ---- paths.c ---- */

struct target {
  /* Free of links. A file of the copy has its name in the copy, however it was reached. */
  char path[PATH_MAX];
  enum zone zone;
  bool exists;
  struct stat stat;
};

enum finding { FOUND, NO_SUCH_PATH, HIDDEN };
bool read_memory(pid_t pid, uint64_t address, void *to, size_t size);
bool read_link(int folder, const char *link, char *to);
enum finding read_path(pid_t pid, uint64_t address, char path[PATH_MAX]);
enum finding resolve(pid_t pid, int folder, const char *path, bool follow, struct target *target);
enum finding resolve_argument(pid_t pid, int folder, uint64_t address, bool follow, struct target *target);
bool is_linked_into_original(const struct stat *file);

/* ---- journal.c ---- */

enum change { APPENDS, EDITS, REPLACES, REMOVES };
void record(const char *kind, const char *path, const char *detail);
void mark_recorded(const char *path);
void forget_recorded(void);
bool is_binary(const char *path);
int before_change(const struct target *target, enum change change);
void part_from_other_names(const struct target *target);
int before_move(const struct target *from, const struct target *to);
void record_load(const struct target *target, const char *open_file);

/* ---- calls.c ---- */

extern struct stat streams[2];
int judge(const struct seccomp_notif *request);

/* ---- compilers.c ---- */

bool may_start_tool(const struct seccomp_notif *request);
void catch_tool(pid_t pid);

/* ---- replace.c ---- */

/* Answers the request, unless the process cannot be traced. `waitpid` then tells of one stop, which `let_go` ends. */
bool stop_after_exec(int listener, const struct seccomp_notif *request);
bool has_new_program(int status);
/* The words take the place of the program's first argument, and begin with the path of the program that gets them. */
void replace_program(pid_t pid, const char *const *words, int count);
void let_go(pid_t pid, int status);

/* ---- daemons.c ---- */

int await_later_commands(void);
void claim_daemons(void);
bool trace_is_open(void);
void follow_later_command(int socket);
/* Zero for a process that has ended. */
pid_t parent_of(pid_t pid);
void kill_session(pid_t session);

/* ---- supervisor.c ---- */

struct ending {
  int status;
  bool leaves_processes;
};

/* With no error, the call goes ahead. */
void respond(int listener, const struct seccomp_notif *request, int error);
void supervise(int listener, pid_t command, pid_t session, int status_pipe);
