/* Decides on each trapped call. Those that would fail anyway, or change nothing, are left to the kernel. */
#include "guard.h"
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum { NO_REPLACE = 1, EXCHANGE = 2 };

/* The command's own output, which it may open again as /dev/stdout wherever that is. */
struct stat streams[2];

/* Tools that only read make these changes in passing, and do as well without: Python saves what it has compiled,
 * `git status` refreshes the index, and git renews the time of an object that it would otherwise write. */
static bool is_optional(const char *path) {
  const char *git = strstr(path, "/.git/");
  return strstr(path, "/__pycache__") || (git && (strstr(git, "/index.lock") || strstr(git, "/objects/")));
}

static int refuse(const struct target *target) {
  if (!is_optional(target->path)) record(plan.journal, "refused", target->path, "");
  return EROFS;
}

static int allow_change(const struct target *target, enum change change) {
  if (target->zone == USERS) return refuse(target);
  bool is_in_place = target->exists && change < REPLACES;
  if (is_in_place && target->zone == OUTSIDE && is_linked_into_original(&target->stat)) return refuse(target);
  return is_inside("/proc", target->path) || is_inside("/sys", target->path) ? 0 : before_change(target, change);
}

static int judge_open(const struct target *target, uint64_t flags) {
  if (!target->exists) return flags & O_CREAT ? allow_change(target, TRUNCATES) : 0;
  bool writes = flags & (O_WRONLY | O_RDWR | O_TRUNC), must_be_new = (flags & O_CREAT) && (flags & O_EXCL);
  if (!writes || must_be_new || !S_ISREG(target->stat.st_mode)) return 0;
  for (int index = 0; index < 2; index++)
    if (streams[index].st_ino == target->stat.st_ino && streams[index].st_dev == target->stat.st_dev) return 0;
  return allow_change(target, flags & O_TRUNC ? TRUNCATES : flags & O_APPEND ? APPENDS : EDITS);
}

static bool holds_original(const struct target *target) {
  return target->zone == USERS || (target->exists && is_inside(target->path, plan.original));
}

static int judge_rename(const struct target *from, const struct target *to, uint64_t flags) {
  if (!from->exists || (to->exists && (flags & NO_REPLACE))) return 0;
  if (holds_original(from)) return refuse(from);
  if (holds_original(to)) return refuse(to);
  int error = before_rename(from, to);
  return !error && to->exists && (flags & EXCHANGE) ? before_rename(to, from) : error;
}

static int judge_link(const struct target *from, const struct target *to) {
  if (to->exists) return 0;
  if (to->zone == USERS) return refuse(to);
  /* The user's file could be changed through the new name. This error makes tools copy it instead. */
  if (from->zone == USERS) return EXDEV;
  /* So could a file that has to be put back. */
  int error = from->zone == COPY && from->exists && plan.undoable ? before_change(from, EDITS) : 0;
  return error ? error : before_change(to, REPLACES);
}

bool is_remote(const struct sockaddr *address) {
  if (address->sa_family == AF_INET) return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 != 127;
  if (address->sa_family == AF_INET6) return !IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
  return address->sa_family != AF_UNIX;
}

/* Records each address once: a Unix socket by its name, one of this machine by its port, and any other as "remote". */
static void record_socket(const char *kind, uint64_t address, size_t size) {
  union {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in v4;
    char bytes[sizeof(struct sockaddr_storage) + 1];
  } to = {.bytes = ""};
  char name[sizeof to] = "remote", key[sizeof to + 20];
  if (size >= sizeof to || !read_memory(caller, address, &to, size)) return;
  int family = to.local.sun_family;
  bool binds = !strcmp(kind, "bound");
  if (family == AF_UNIX) strcpy(name, to.bytes + sizeof(sa_family_t) + !to.local.sun_path[0]);
  else if (family == AF_INET || family == AF_INET6) {
    if (binds || !is_remote(&to.any)) sprintf(name, "port %d", ntohs(to.v4.sin_port));
  } else if (binds || family == AF_UNSPEC || family == AF_NETLINK) return;
  sprintf(key, "%s %s", kind, name);
  if (!(*last_recorded(key, 0))++) record(plan.journal, kind, "", name);
}

static int judge_bind(uint64_t address, size_t size) {
  struct {
    struct sockaddr_un address;
    char end;
  } name = {0};
  struct target target;
  if (size > sizeof name.address || !read_memory(caller, address, &name, size)) return 0;
  const char *path = name.address.sun_path;
  if (name.address.sun_family != AF_UNIX || !path[0]) return 0;
  return resolve(caller, AT_FDCWD, path, false, &target) != FOUND || target.exists ? 0 : allow_change(&target, REPLACES);
}

/* A file that has been removed, or that lives in memory, can be read only through its descriptor. */
static void load_descriptor(int descriptor, bool is_code) {
  struct target target;
  char link[60];
  sprintf(link, "/proc/%d/fd/%d", caller, descriptor);
  enum finding finding = resolve(caller, descriptor, "", true, &target);
  if (finding == HIDDEN) record(plan.journal, "unseen-load", "", "");
  bool has_name = finding == FOUND && target.exists;
  if (finding != FOUND || stat(link, &target.stat) != 0 || !S_ISREG(target.stat.st_mode)) return;
  if ((is_code && has_name) || is_binary(link)) record_load(&target, has_name ? NULL : link);
}

/* The filter takes no_new_privs for a user other than root, which turns off setuid bits and file capabilities. */
static bool needs_privileges(const struct target *target) {
  bool is_setuid = (target->stat.st_mode & S_ISUID) && target->stat.st_uid != geteuid();
  return geteuid() != 0 && (is_setuid || getxattr(target->path, "security.capability", NULL, 0) > 0);
}

/* The kernel starts a script's interpreter without another call. */
static void load_program(struct target *target) {
  for (int depth = 0; depth < 5 && target->exists && S_ISREG(target->stat.st_mode); depth++) {
    if (!(target->stat.st_mode & 0111)) return;
    record_load(target, NULL);
    if (needs_privileges(target)) record(plan.journal, "privileged", target->path, "");
    char head[256] = "";
    int file = open(target->path, O_RDONLY);
    bool is_script = read(file, head, sizeof head - 1) > 2 && !strncmp(head, "#!", 2);
    close(file);
    const char *interpreter = is_script ? strtok(head + 2, " \t\n") : NULL;
    if (!interpreter || resolve(caller, AT_FDCWD, interpreter, true, target) != FOUND) return;
  }
}

/* A user namespace turns EPERM into EINVAL for owners that it does not know, which fakeroot and tar take badly. */
static bool gives_away(const uint64_t *ids) {
  uint32_t user = ids[0], group = ids[1];
  return (user != (uint32_t)-1 && user != geteuid()) || (group != (uint32_t)-1 && group != getegid());
}

static bool follows_links(const struct call *call, uint64_t flags) {
  if (call->action == OPEN || call->action == OPEN_HOW) return !((flags & O_CREAT) && (flags & O_EXCL));
  if (call->action == LINK) return flags & AT_SYMLINK_FOLLOW;
  return call->follows && !(flags & AT_SYMLINK_NOFOLLOW);
}

/* Returns 0 to let the call go ahead, or the error that it gets. */
int judge(const struct request *request) {
  const struct call *call = find_call(request->arch, request->number);
  uint64_t args[7] = {0};
  memcpy(args + 1, request->args, sizeof request->args);
  caller = request->pid;
  int folder = call->folder ? (int)args[(int)call->folder] : AT_FDCWD, path = call->path;
  if (call->action == MAP) return load_descriptor(folder, args[3] & PROT_EXEC), 0;
  if (call->action == CONNECT) return record_socket("connected", args[2], (uint32_t)args[3]), 0;
  if (call->action == BIND) record_socket("bound", args[2], (uint32_t)args[3]);
  if (call->action == BIND) return judge_bind(args[2], (uint32_t)args[3]);

  uint64_t flags = args[(int)call->flags];
  if (call->action == OPEN_HOW && !read_memory(caller, flags, &flags, sizeof flags)) flags = 0;
  if (call->action == EXECUTE && (flags & AT_EMPTY_PATH)) return load_descriptor(folder, true), 0;
  struct target target, second;
  enum finding finding = resolve_argument(caller, folder, args[path], follows_links(call, flags), &target);
  if (finding == FOUND && (call->action == RENAME || call->action == LINK)) {
    finding = call->folder ? resolve_argument(caller, args[3], args[4], false, &second)
                           : resolve_argument(caller, AT_FDCWD, args[2], false, &second);
  }
  if (finding == HIDDEN) record(plan.journal, call->action == EXECUTE ? "unseen-load" : "unseen-write", "", "");
  if (finding != FOUND) return 0;

  if (target.zone == COPY && (call->action == REMOVE || call->action == RENAME)) free_mount_point(target.path);
  switch (call->action) {
  case OPEN:
  case OPEN_HOW: return judge_open(&target, flags);
  case CREATE: return judge_open(&target, O_WRONLY | O_CREAT | O_TRUNC);
  case TRUNCATE: return judge_open(&target, O_WRONLY);
  case MAKE: return target.exists ? 0 : allow_change(&target, REPLACES);
  case REMOVE: return target.exists ? allow_change(&target, REMOVES) : 0;
  case RENAME: return judge_rename(&target, &second, flags);
  case LINK: return judge_link(&target, &second);
  case EXECUTE: return load_program(&target), 0;
  case CHOWN:
    if (target.exists && in_user_namespace && gives_away(args + (path ? path : 1) + 1)) return EPERM;
    /* fall through */
  default: return target.exists ? allow_change(&target, ALTERS) : 0;
  }
}
