/* Finds the file that another process means by a path, and whose file that is. */
#include "guard.h"
#include <search.h>
#include <sys/uio.h>

enum { PAGE = 4096, MOST_LINKS = 40 };

bool read_memory(pid_t pid, uint64_t address, void *to, size_t size) {
  struct iovec here = {to, size}, there = {(void *)address, size};
  if (process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size) return true;
  if (errno == EFAULT || errno == ESRCH) return false;
  /* Older Docker profiles refuse that call, but not this file. */
  char file[40];
  snprintf(file, sizeof file, "/proc/%d/mem", pid);
  int memory = open(file, O_RDONLY);
  if (memory < 0) return false;
  bool whole = pread(memory, to, size, address) == (ssize_t)size;
  close(memory);
  errno = EFAULT;
  return whole;
}

static enum finding failure(void) { return errno == EPERM || errno == EACCES ? HIDDEN : NO_SUCH_PATH; }

char *read_process_file(pid_t pid, const char *name, char *to, size_t size) {
  char file[80];
  snprintf(file, sizeof file, "/proc/%d/%s", pid, name);
  int from = open(file, O_RDONLY | O_CLOEXEC);
  size_t length = 0;
  for (ssize_t part; (part = read(from, to + length, size - 1 - length)) > 0;) length += part;
  close(from);
  to[length] = 0;
  return to;
}

bool read_link(int folder, const char *link, char *to) {
  ssize_t length = readlinkat(folder, link, to, PATH_MAX - 1);
  if (length >= 0) to[length] = 0;
  return length >= 0;
}

struct walk {
  pid_t pid;
  /* The process's root folder, which is not ours in a chroot or a sandbox, and its path from ours. */
  int root;
  char root_path[PATH_MAX];
  char done[PATH_MAX], left[2 * PATH_MAX];
  size_t length;
  bool took_users_link;
  /* For each length that `done` has had, the place that it named then. */
  const struct place *places[PATH_MAX];
};

static const struct place *place_of(const struct stat *file) {
  for (const struct place *place = plan.places; place < plan.places + plan.place_count; place++)
    if (place->inode == file->st_ino && place->device == file->st_dev) return place;
  return NULL;
}

/* For a folder that is yet to be made, or on a file system that does not keep its inode numbers. */
static const struct place *place_named(const char *path) {
  for (const struct place *place = plan.places; place < plan.places + plan.place_count; place++)
    if (!strcmp(place->path, path)) return place;
  return NULL;
}

/* The links in /proc give paths from our root. */
static const char *from_own_root(const struct walk *walk, const char *path) {
  if (!walk->root_path[0] || !is_inside(walk->root_path, path)) return path;
  return path[strlen(walk->root_path)] ? path + strlen(walk->root_path) : "/";
}

static void step_back(struct walk *walk) {
  while (walk->length > 0 && walk->done[--walk->length] != '/') continue;
  walk->done[walk->length] = 0;
}

/* The innermost place decides, as pgokit's own folders may lie in the user's tree and the copy lies in those. */
static size_t end_of_place(const struct walk *walk) {
  size_t end = walk->length;
  while (end > 0 && !((end == walk->length || walk->done[end] == '/') && walk->places[end])) end--;
  return end;
}

/* Puts the target of the link at the end of `done` in front of `rest`. */
static bool follow_link(struct walk *walk, const char *rest) {
  char link[PATH_MAX], joined[sizeof walk->left];
  if (!strcmp(walk->done, "/proc/self") || !strcmp(walk->done, "/proc/thread-self")) sprintf(link, "%d", walk->pid);
  else if (!read_link(walk->root, walk->done + 1, link)) return false;
  const char *to = is_inside("/proc", walk->done) ? from_own_root(walk, link) : link;
  if (snprintf(joined, sizeof joined, "%s%s", to, rest) >= (int)sizeof joined) return false;
  strcpy(walk->left, joined);
  size_t end = end_of_place(walk);
  if (end > 0 && walk->places[end]->zone == USERS) walk->took_users_link = true;
  if (to[0] == '/') walk->length = 0;
  step_back(walk);
  return true;
}

static bool walk_path(struct walk *walk, bool follow, struct target *target) {
  int links = 0;
  for (const char *name = walk->left; *(name += strspn(name, "/"));) {
    size_t size = strcspn(name, "/");
    const char *rest = name + size;
    bool is_last = !rest[strspn(rest, "/")];
    if (size == 2 && !strncmp(name, "..", 2)) step_back(walk);
    else if (size != 1 || *name != '.') {
      if (walk->length + size + 2 > PATH_MAX) return false;
      walk->length += sprintf(walk->done + walk->length, "/%.*s", (int)size, name);
      target->exists = fstatat(walk->root, walk->done + 1, &target->stat, AT_SYMLINK_NOFOLLOW) == 0;
      const struct place *place = target->exists ? place_of(&target->stat) : NULL;
      walk->places[walk->length] = place || walk->root_path[0] ? place : place_named(walk->done);
      if (!target->exists) return is_last && errno == ENOENT;
      if (!S_ISLNK(target->stat.st_mode) || !(follow || *rest)) {
        if (is_last) return true;
      } else if (++links > MOST_LINKS || !follow_link(walk, rest)) return false;
      else rest = walk->left;
    }
    name = rest;
  }
  return target->exists = fstatat(walk->root, walk->length ? walk->done + 1 : ".", &target->stat, 0) == 0;
}

static bool name_target(const struct walk *walk, struct target *target) {
  size_t end = end_of_place(walk);
  const struct place *place = end > 0 ? walk->places[end] : NULL;
  /* What a link in the user's tree leads to is part of that tree, as it is part of the copy. */
  target->zone = place ? place->zone : walk->took_users_link ? USERS : OUTSIDE;
  return snprintf(target->path, PATH_MAX, "%s%s", place ? place->path : walk->root_path, walk->done + end) < PATH_MAX;
}

/* An empty path stands for the descriptor `folder` itself. */
enum finding resolve(pid_t pid, int folder, const char *path, bool follow, struct target *target) {
  static struct walk walk;
  char link[60], start[PATH_MAX] = "";
  sprintf(link, "/proc/%d/root", pid);
  if (!read_link(AT_FDCWD, link, walk.root_path) || (walk.root = open(link, O_PATH)) < 0) return failure();
  if (!strcmp(walk.root_path, "/")) walk.root_path[0] = 0;
  if (folder == AT_FDCWD) sprintf(link, "/proc/%d/cwd", pid);
  else sprintf(link, "/proc/%d/fd/%d", pid, folder);
  bool found = path[0] == '/' || (read_link(AT_FDCWD, link, start) && start[0] == '/');
  walk.pid = pid, walk.length = 0, walk.done[0] = 0, walk.took_users_link = false;
  snprintf(walk.left, sizeof walk.left, "%s%s%s", from_own_root(&walk, start), *path ? "/" : "", path);
  found = found && walk_path(&walk, follow && *path, target) && name_target(&walk, target);
  close(walk.root);
  return found ? FOUND : NO_SUCH_PATH;
}

enum finding read_path(pid_t pid, uint64_t address, char path[PATH_MAX]) {
  path[0] = 0;
  /* A page at a time, because the next one may not be mapped. */
  for (size_t length = 0, size; address; length += size) {
    size = PAGE - (address + length) % PAGE;
    if (size > PATH_MAX - length) size = PATH_MAX - length;
    if (size == 0) return NO_SUCH_PATH;
    if (!read_memory(pid, address + length, path + length, size)) return failure();
    if (memchr(path + length, 0, size)) break;
  }
  return FOUND;
}

enum finding resolve_argument(pid_t pid, int folder, uint64_t address, bool follow, struct target *target) {
  char path[PATH_MAX];
  enum finding finding = read_path(pid, address, path);
  return finding == FOUND ? resolve(pid, folder, path, follow, target) : finding;
}

static void *linked_files;

static int compare_inodes(const void *left, const void *right) { return memcmp(left, right, 2 * sizeof(uint64_t)); }

static void list_linked_files(int folder) {
  DIR *listing = fdopendir(folder);
  if (!listing) return;
  struct stat file;
  for (struct dirent *entry; (entry = readdir(listing));) {
    if (is_dot(entry->d_name) || fstatat(folder, entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const struct place *place = place_of(&file);
    uint64_t key[] = {file.st_dev, file.st_ino};
    if (S_ISDIR(file.st_mode) && (!place || place->zone == USERS))
      list_linked_files(openat(folder, entry->d_name, O_RDONLY | O_DIRECTORY));
    else if (S_ISREG(file.st_mode) && file.st_nlink > 1)
      tsearch(memcpy(malloc(sizeof key), key, sizeof key), &linked_files, compare_inodes);
  }
  closedir(listing);
}

/* Whether a file has another name in the user's tree. That is listed once, and only if a hard link is written to. */
bool is_linked_into_original(const struct stat *file) {
  static bool listed;
  if (!S_ISREG(file->st_mode) || file->st_nlink < 2) return false;
  if (!listed) list_linked_files(open(uncovered_original(), O_RDONLY | O_DIRECTORY));
  listed = true;
  uint64_t key[] = {file->st_dev, file->st_ino};
  return tfind(key, &linked_files, compare_inodes);
}
