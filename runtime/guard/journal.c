/* What a command loaded, and what each path held before the command changed it. src/guard/journal.ts reads it.
 * A record is a kind, a path and a detail, each ended by NUL. It is written before the change that it tells of. */
#include "guard.h"
#include <search.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <time.h>

/* Outside the copy, larger files are saved only if they are programs or libraries. */
enum { LARGEST_SAVED = 8 << 20, LARGEST_INSTALLED = 1 << 30 };

static void *recorded;

void record(const char *kind, const char *path, const char *detail) {
  struct iovec fields[] = {
      {(void *)kind, strlen(kind) + 1}, {(void *)path, strlen(path) + 1}, {(void *)detail, strlen(detail) + 1}};
  /* One write, since the supervisors of a server and its client share the journal. */
  if (writev(plan.journal, fields, 3) < 0) return;
}

static int compare_paths(const void *left, const void *right) { return strcmp(left, right); }

void mark_recorded(const char *path) { tsearch(strdup(path), &recorded, compare_paths); }

void forget_recorded(void) {
  while (recorded) {
    char *path = *(char **)recorded;
    tdelete(path, &recorded, compare_paths);
    free(path);
  }
}

bool is_binary(const char *path) {
  char head[8] = "";
  int file = open(path, O_RDONLY | O_NONBLOCK);
  bool has_head = read(file, head, sizeof head) == sizeof head;
  close(file);
  return has_head && (!memcmp(head, "\177ELF", 4) || !memcmp(head, "MZ", 2) || !memcmp(head, "!<arch>\n", 8));
}

static bool copy_bytes(int from, int to, off_t size) {
  if (ioctl(to, _IOW(0x94, 9, int) /* FICLONE */, from) == 0) return true;
  /* Holes stay holes. */
  for (off_t at = 0, end; (at = lseek(from, at, SEEK_DATA)) >= 0;) {
    end = lseek(from, at, SEEK_HOLE);
    lseek(to, at, SEEK_SET);
    while (at < end)
      if (sendfile(to, from, &at, end - at) <= 0) return false;
  }
  return errno == ENXIO && ftruncate(to, size) == 0;
}

static bool save(const char *path, const struct stat *file, enum change change, const char *saved) {
  /* A file that is losing its only name needs no copy. */
  if ((change == REMOVES && file->st_nlink == 1) || S_ISLNK(file->st_mode))
    if (link(path, saved) == 0) return true;
  if (S_ISLNK(file->st_mode)) {
    char target[PATH_MAX] = "";
    return readlink(path, target, sizeof target - 1) > 0 && symlink(target, saved) == 0;
  }
  int from = open(path, O_RDONLY), to = open(saved, O_WRONLY | O_CREAT | O_EXCL, 0600);
  bool done = from >= 0 && to >= 0 && copy_bytes(from, to, file->st_size);
  int cause = errno;
  if (done && (fchown(to, file->st_uid, file->st_gid) == 0 || errno == EPERM || errno == EINVAL)) {
    fchmod(to, file->st_mode);
    futimens(to, (struct timespec[]){file->st_atim, file->st_mtim});
  }
  close(from), close(to);
  if (!done && to >= 0) unlink(saved);
  errno = cause;
  return done;
}

/* Names one content of one file. */
static void loaded_name(const struct stat *file, char *name) {
  sprintf(name, "loaded-%ju-%ju-%ju-%jd%09ld", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
          (uintmax_t)file->st_size, (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
}

/* What was loaded is only linked to, until it is about to change. `open_file` is for a file that has no name. */
void record_load(const struct target *target, const char *open_file) {
  char name[100], kept[PATH_MAX];
  if (!plan.copy) return;
  loaded_name(&target->stat, name);
  snprintf(kept, sizeof kept, "%s/%s", plan.trace, name);
  if (open_file ? save(open_file, &target->stat, EDITS, kept) : symlink(target->path, kept) == 0)
    record("loaded", target->path, name);
}

static void keep_if_loaded(const struct target *target, enum change change) {
  char name[100], kept[PATH_MAX];
  struct stat found;
  loaded_name(&target->stat, name);
  snprintf(kept, sizeof kept, "%s/%s", plan.trace, name);
  if (lstat(kept, &found) == 0 && S_ISLNK(found.st_mode) && unlink(kept) == 0)
    save(target->path, &target->stat, change, kept);
}

static bool is_worth_saving(const struct target *target, enum change change) {
  if (!S_ISREG(target->stat.st_mode) && !S_ISLNK(target->stat.st_mode)) return false;
  if (target->zone == COPY) return plan.undoable;
  /* Logs and databases are written in place, and others may be writing to them too. */
  if (change >= REPLACES && target->stat.st_size <= (plan.saves_large ? LARGEST_INSTALLED : LARGEST_SAVED))
    return true;
  return change != APPENDS && is_binary(target->path);
}

/* Returns the error with which the call has to fail, because what it would destroy could not be saved. */
int before_change(const struct target *target, enum change change) {
  static unsigned count;
  if (target->exists && S_ISREG(target->stat.st_mode)) keep_if_loaded(target, change);
  if (target->zone == PGOKITS || (target->zone == ELSEWHERE && plan.keeps_installs)) return 0;
  if (tfind(target->path, &recorded, compare_paths)) return 0;
  char detail[40], saved[PATH_MAX];
  if (!target->exists) record("absent", target->path, "");
  else if (S_ISDIR(target->stat.st_mode)) {
    sprintf(detail, "%o", target->stat.st_mode & 07777);
    record("folder", target->path, detail);
  } else if (!is_worth_saving(target, change)) record("unsaved", target->path, "");
  else {
    sprintf(detail, "saved-%d-%u", getpid(), count++);
    snprintf(saved, sizeof saved, "%s/%s", plan.trace, detail);
    if (save(target->path, &target->stat, change, saved)) record("saved", target->path, detail);
    else if (errno == ENOSPC || errno == EDQUOT) return errno;
    else record("unsaved", target->path, "");
  }
  mark_recorded(target->path);
  return 0;
}

/* `cp` writes into the file that is there. If that program has hard links, they would all get the unverified build, and
 * the journal knows only one of them. So this name gets a file of its own first. */
void part_from_other_names(const struct target *target) {
  char own[PATH_MAX];
  if (target->zone != ELSEWHERE || plan.keeps_installs || target->stat.st_nlink == 1) return;
  if (!is_binary(target->path) || access(target->path, W_OK) != 0) return;
  if (snprintf(own, sizeof own, "%s.pgokit-%d", target->path, getpid()) >= PATH_MAX) return;
  if (save(target->path, &target->stat, REPLACES, own) && rename(own, target->path) != 0) unlink(own);
}

static bool find_child(const struct target *folder, const char *name, struct target *child) {
  child->zone = folder->zone;
  if (snprintf(child->path, PATH_MAX, "%s/%s", folder->path, name) >= PATH_MAX) return false;
  child->exists = lstat(child->path, &child->stat) == 0;
  return true;
}

/* Moving a folder changes every path in it. */
int before_move(const struct target *from, const struct target *to) {
  int error = before_change(from, REPLACES);
  if (!error) error = before_change(to, REPLACES);
  DIR *listing = S_ISDIR(from->stat.st_mode) ? opendir(from->path) : NULL;
  if (!listing) return error;
  struct target *children = malloc(2 * sizeof *children);
  for (struct dirent *entry; !error && (entry = readdir(listing));) {
    const char *name = entry->d_name;
    if (!is_dot(name) && find_child(from, name, children) && children->exists && find_child(to, name, children + 1))
      error = before_move(children, children + 1);
  }
  free(children);
  closedir(listing);
  return error;
}
