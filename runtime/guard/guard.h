/* The launcher that goes in front of each command in a private copy. docs/safety.md says what it promises.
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
  const char *trace, *original, *copy, *daemons;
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

/* ---- daemons.c ---- */

int await_later_commands(void);
void claim_daemons(void);
bool trace_is_open(void);
void follow_later_command(int socket);
void kill_session(pid_t session);

/* ---- supervisor.c ---- */

struct ending {
  int status;
  bool leaves_processes;
};

void supervise(int listener, pid_t command, pid_t session, int status_pipe);
