/* A mount namespace in which the path of the user's tree leads to the copy. */
#include "guard.h"
#include <sched.h>
#include <sys/mount.h>

bool in_user_namespace;
static char covered[PATH_MAX];
static int tree;

static bool write_setting(const char *file, const char *text) {
  int to = open(file, O_WRONLY);
  return to >= 0 && write(to, text, strlen(text)) > 0 && close(to) == 0;
}

static bool map_to_itself(const char *file, unsigned id) {
  char line[40];
  snprintf(line, sizeof line, "%u %u 1", id, id);
  return write_setting(file, line);
}

bool enter_namespace(void) {
  unsigned user = geteuid(), group = getegid();
  if (unshare(CLONE_NEWNS) != 0) {
    /* In a user namespace root could no longer read other users' files, or start a server as one of them. */
    if (user == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    in_user_namespace = true;
    if (!write_setting("/proc/self/setgroups", "deny") || !map_to_itself("/proc/self/uid_map", user) ||
        !map_to_itself("/proc/self/gid_map", group))
      return false;
  }
  /* Mounts still come in from the rest of the system, but none goes out to it. */
  return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

/* A path that leads to the user's files even while the copy is mounted over them. */
const char *uncovered_original(void) {
  static char path[40];
  sprintf(path, "/proc/self/fd/%d/", tree);
  return covered[0] ? path : plan.original;
}

bool show_copy(void) {
  tree = open(plan.original, O_PATH | O_CLOEXEC);
  if (tree < 0 || mount(plan.copy, plan.original, NULL, MS_BIND | MS_REC, NULL) != 0) return false;
  snprintf(covered, sizeof covered, "%s", plan.original);
  for (const char **part = plan.shared; *part; part++) {
    char hidden[PATH_MAX];
    snprintf(hidden, sizeof hidden, "%s%s", uncovered_original(), *part + strlen(plan.original));
    /* Either end is missing if the build has removed it. */
    if (mount(hidden, *part, NULL, MS_BIND | MS_REC, NULL) != 0 && errno != ENOENT) return false;
  }
  return true;
}

void show_original(void) {
  if (!covered[0]) return;
  umount2(covered, MNT_DETACH);
  close(tree);
  covered[0] = 0;
}

/* The empty folder in the copy that a shared part is mounted on could not be removed, as `git clean` wants to. */
void free_mount_point(const char *path) {
  for (const char **part = plan.shared; covered[0] && *part; part++)
    if (!strcmp(*part + strlen(plan.original), path + strlen(plan.copy))) umount2(*part, MNT_DETACH);
}
