/* Writes journals and backups. src/guard/journal.ts reads them.
 *
 * A record has six fields, each ended by NUL: its kind, a path, a detail, the caller's executable, the command
 * (`build`, or else the supervisor's process id), and the time in milliseconds.
 * A record and its backup are written before the change that they describe, so a kill loses neither. */
#include "guard.h"
#include <search.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <time.h>

pid_t caller;

int64_t now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* Sets errno to 0 if the record was written whole. */
void record(int journal, const char *kind, const char *path, const char *detail) {
  char link[40], program[PATH_MAX] = "", command[24] = "build", time[24];
  if (!plan.builds) sprintf(command, "%d", getpid());
  sprintf(link, "/proc/%d/exe", caller);
  read_link(AT_FDCWD, link, program);
  sprintf(time, "%jd", (intmax_t)now_us() / 1000);
  const char *texts[] = {kind, path, detail, program, command, time};
  struct iovec fields[6];
  ssize_t size = 0;
  for (int index = 0; index < 6; size += fields[index++].iov_len)
    fields[index] = (struct iovec){(void *)texts[index], strlen(texts[index]) + 1};
  /* One write, since several supervisors share a journal. Half a record would shift the fields of all later ones. */
  ssize_t written = writev(journal, fields, 6);
  if (written > 0 && written < size && ftruncate(journal, lseek(journal, 0, SEEK_CUR) - written) != 0) return;
  if (written >= 0) errno = written == size ? 0 : ENOSPC;
}

struct recorded {
  const char *path;
  uint64_t generation;
  int64_t time;
};

static int compare_paths(const void *left, const void *right) {
  return strcmp(((const struct recorded *)left)->path, ((const struct recorded *)right)->path);
}

/* Where the time of this path's last record is kept. It is 0 at first, and again when the plan or `generation` changes. */
int64_t *last_recorded(const char *path, uint64_t generation) {
  static void *tree;
  struct recorded key = {.path = path}, **found = tfind(&key, &tree, compare_paths);
  if (!found) {
    key.path = strdup(path);
    found = tsearch(memcpy(malloc(sizeof key), &key, sizeof key), &tree, compare_paths);
  }
  generation |= (uint64_t)plan.number << 32;
  if ((*found)->generation != generation) (*found)->generation = generation, (*found)->time = 0;
  return &(*found)->time;
}

static bool has_magic(const char *path, const char *const *magics, off_t offset) {
  char head[8] = "";
  int file = open(path, O_RDONLY | O_NONBLOCK);
  bool has_head = pread(file, head, sizeof head, offset) == sizeof head;
  close(file);
  while (has_head && *magics && strncmp(head, *magics, strlen(*magics))) magics++;
  return has_head && *magics;
}

bool is_binary(const char *path) { return has_magic(path, (const char *[]){"\177ELF", "MZ", "!<arch>\n", NULL}, 0); }

bool is_archive(const char *path) {
  return has_magic(path, (const char *[]){"PK\3\4", "\37\213", "\3757zXZ", "\50\265\57\375", "BZh", NULL}, 0) ||
         has_magic(path, (const char *[]){"ustar", NULL}, 257);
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

/* Copies a file with its owner, mode and times, or a symlink. */
bool copy_file(const struct target *target, const char *backup) {
  const struct stat *file = &target->stat;
  if (S_ISLNK(file->st_mode)) {
    char text[PATH_MAX];
    return read_link(AT_FDCWD, target->path, text) && symlink(text, backup) == 0;
  }
  int from = open(target->path, O_RDONLY), to = from < 0 ? -1 : open(backup, O_WRONLY | O_CREAT | O_EXCL, 0600);
  bool done = to >= 0 && copy_bytes(from, to, file->st_size);
  int cause = errno;
  if (done && (fchown(to, file->st_uid, file->st_gid) == 0 || errno == EPERM || errno == EINVAL)) {
    fchmod(to, file->st_mode);
    futimens(to, (struct timespec[]){file->st_atim, file->st_mtim});
  }
  close(from), close(to);
  if (!done && to >= 0) unlink(backup);
  errno = cause;
  return done;
}

/* Records what is at a path. A file is backed up in `folder` and recorded as `kind`, unless that is NULL. With a
 * `link_name`, the backup is a hard link of that name if it can be. Returns an error only if the disk is full. */
int record_state(int journal, const char *folder, const struct target *target, const char *kind, const char *link_name) {
  static unsigned count;
  char detail[80] = "", backup[PATH_MAX];
  mode_t mode = target->stat.st_mode;
  if (!target->exists) kind = "absent";
  else if (S_ISDIR(mode)) kind = "folder", sprintf(detail, "%o", mode & 07777);
  else if (!kind || !(S_ISREG(mode) || S_ISLNK(mode))) kind = "unsaved";
  else {
    snprintf(detail, sizeof detail, "%s", link_name ? link_name : "");
    snprintf(backup, sizeof backup, "%s/%s", folder, detail);
    if (!link_name || link(target->path, backup) != 0) {
      sprintf(detail, "copy-%d-%jd-%u", getpid(), (intmax_t)now_us(), count++);
      snprintf(backup, sizeof backup, "%s/%s", folder, detail);
      if (!copy_file(target, backup)) {
        if (errno == ENOSPC || errno == EDQUOT) return errno;
        kind = "unsaved";
      }
    }
  }
  record(journal, kind, target->path, detail);
  return errno == ENOSPC || errno == EDQUOT ? errno : 0;
}

/* Where the trace keeps one version of one loaded file. */
static const char *loaded_path(const struct stat *file, char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "%s/loaded-%ju-%ju-%ju-%jd%09ld", plan.trace, (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
           (uintmax_t)file->st_size, (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
  return strrchr(path, '/') + 1;
}

/* The trace gets a symlink to a loaded file, until that is about to change. `open_file` is for a file with no name. */
void record_load(const struct target *target, const char *open_file) {
  if (!plan.copy) return;
  char kept[PATH_MAX];
  const char *name = loaded_path(&target->stat, kept);
  struct target source = {.stat = target->stat};
  if (open_file ? strcpy(source.path, open_file) && copy_file(&source, kept) : symlink(target->path, kept) == 0)
    record(plan.journal, "loaded", target->path, name);
}

void keep_if_loaded(const struct target *target, enum change change) {
  char kept[PATH_MAX];
  struct stat found;
  loaded_path(&target->stat, kept);
  if (lstat(kept, &found) != 0 || !S_ISLNK(found.st_mode) || unlink(kept) != 0) return;
  bool loses_only_name = change >= REPLACES && target->stat.st_nlink == 1 && target->zone != OUTSIDE;
  if (!loses_only_name || link(target->path, kept) != 0) copy_file(target, kept);
}
