/* Records what a path holds before a command changes it.
 *
 * Changes in the copy go into the trace's journal. Changes outside it go into the run's, from which pgokit later works
 * out what was an install (src/guard/install-rules.ts). The guard cannot know that yet, so it backs up every file
 * that is about to be overwritten or removed. A log or database that is only written in place is not backed up. */
#include "guard.h"
#include <sys/mman.h>

enum { LARGE_BYTES = 8 << 20, TOUCH_EVERY_MS = 200 };

static int refuse(const char *kind, const struct target *target, int error) {
  record(plan.journal, kind, target->path, "");
  return error;
}

/* `loses_name` is false for the source of a rename, which lives on and may be changed. */
static int before_change_in_copy(const struct target *target, bool loses_name) {
  int64_t *recorded = last_recorded(target->path, 0);
  static unsigned noted_plan, count;
  if (noted_plan != plan.number)
    for (const char **file = plan.saved; *file; file++) *last_recorded(*file, 0) = 1;
  noted_plan = plan.number;
  if (*recorded) return 0;
  char name[40];
  sprintf(name, "link-%d-%u", getpid(), count++);
  bool links = loses_name && target->exists && target->stat.st_nlink == 1;
  int error = record_state(plan.journal, plan.trace, target, plan.undoable ? "saved" : NULL, links ? name : NULL);
  if (error) return refuse("no-room", target, error);
  *recorded = 1;
  return 0;
}

static bool journal_has(int folder, const char *run, const char *path) {
  char name[PATH_MAX], wanted[PATH_MAX + 20];
  struct stat found;
  snprintf(name, sizeof name, "%s/installs/journal", run);
  int file = openat(folder, name, O_RDONLY);
  char *text = fstat(file, &found) == 0 ? mmap(NULL, found.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (text == MAP_FAILED) return false;
  bool has = false;
  for (const char **kind = (const char *[]){"absent", "saved", "removed", NULL}; *kind && !has; kind++)
    has = memmem(text, found.st_size, wanted, sprintf(wanted, "%s%c%s", *kind, 0, path) + 1);
  munmap(text, found.st_size);
  return has;
}

/* Two runs that overwrote each other's installs would each back up the other's program, and later restore it.
 * Runs that see the same files have sibling folders, whose names agree up to the first hyphen. */
static bool is_installed_by_another_run(const char *path) {
  for (const char **cache = plan.caches; *cache; cache++)
    if (is_inside(*cache, path)) return false;
  if (!is_binary(path) && !is_archive(path)) return false;
  char runs[PATH_MAX];
  strcpy(runs, plan.installs);
  *strrchr(runs, '/') = 0;
  char *own = strrchr(runs, '/');
  *own++ = 0;
  DIR *listing = opendir(runs);
  bool found = false;
  for (struct dirent *run; listing && !found && (run = readdir(listing));)
    if (!strncmp(run->d_name, own, strcspn(own, "-") + 1) && strcmp(run->d_name, own))
      found = journal_has(dirfd(listing), run->d_name, path);
  if (listing) closedir(listing);
  return found;
}

/* Gives `path`, which is a hard link to the target's file, a copy of its own. */
static bool unshare_file(const struct target *target, const char *path) {
  char copy[PATH_MAX];
  if (snprintf(copy, sizeof copy, "%s.pgokit-%d", path, getpid()) >= PATH_MAX || !copy_file(target, copy)) return false;
  return rename(copy, path) == 0 || (unlink(copy), false);
}

/* pgokit adds a byte to this file whenever it restores files, after which they need new backups. */
static uint64_t generation(void) {
  char file[PATH_MAX];
  struct stat found;
  snprintf(file, sizeof file, "%s/generation", plan.installs);
  return stat(file, &found) == 0 ? found.st_size : 0;
}

static int before_change_outside(const struct target *target, enum change change) {
  const struct stat *file = &target->stat;
  bool is_file = target->exists && S_ISREG(file->st_mode);
  bool is_in_place = is_file && (change == EDITS || change == APPENDS);
  bool destroys = change >= TRUNCATES || (is_in_place && (is_binary(target->path) || is_archive(target->path)));
  if (is_file && destroys && is_installed_by_another_run(target->path)) {
    record(plan.installs_journal, "busy", target->path, "");
    return refuse("busy", target, EBUSY);
  }

  /* A file that only loses a name is backed up by a hard link, which has to become a copy before the file changes. */
  char link_name[60] = "", linked[PATH_MAX];
  struct stat found;
  if (target->exists) sprintf(link_name, "link-%ju-%ju", (uintmax_t)file->st_dev, (uintmax_t)file->st_ino);
  snprintf(linked, sizeof linked, "%s/%s", plan.installs, link_name);
  bool changes_backup = is_file && change < REPLACES && (destroys || change == ALTERS) && file->st_nlink > 1;
  if (changes_backup && lstat(linked, &found) == 0 && found.st_ino == file->st_ino && !unshare_file(target, linked))
    return refuse("no-room", target, errno);

  int64_t *recorded = last_recorded(target->path, generation()), now = now_us() / 1000;
  if (*recorded && (!target->exists || now - *recorded >= TOUCH_EVERY_MS))
    record(plan.installs_journal, "touched", target->path, "");
  else if (!*recorded && destroys) {
    /* A benchmark overwrites its own large output in every round, and the copying would be timed with it. */
    bool is_output = is_file && !plan.builds && file->st_size > LARGE_BYTES && file->st_mtime >= plan.started;
    const char *kind = is_output && !is_binary(target->path) ? NULL : change == REMOVES ? "removed" : "saved";
    int error = record_state(plan.installs_journal, plan.installs, target, kind, change >= REPLACES ? link_name : NULL);
    if (error) return refuse("no-room", target, error);
  } else now = *recorded;
  *recorded = now;

  /* `cp` writes into the file that is there, so a program's other hard links would get the new code too. */
  if (is_file && change == TRUNCATES && lstat(target->path, &found) == 0 && found.st_nlink > 1)
    if (((found.st_mode & 0111) || is_binary(target->path) || is_archive(target->path)) && access(target->path, W_OK) == 0)
      unshare_file(target, target->path);
  return 0;
}

/* Once for each process that writes a file. The detail is where its bytes begin, if it appends. */
static void record_write(const struct target *target, enum change change) {
  char key[PATH_MAX + 20], start[24];
  sprintf(key, "%d %s", caller, target->path);
  int64_t *recorded = last_recorded(key, 0);
  sprintf(start, "%jd", change == APPENDS ? (intmax_t)target->stat.st_size : 0);
  if (!*recorded) record(plan.journal, "wrote", target->path, start);
  *recorded = 1;
}

static int before(const struct target *target, enum change change, bool is_renamed) {
  if (target->exists && S_ISREG(target->stat.st_mode)) keep_if_loaded(target, is_renamed ? EDITS : change);
  if (target->zone != PGOKITS && !plan.builds && change > ALTERS && change < REMOVES) record_write(target, change);
  if (target->zone == COPY) return before_change_in_copy(target, change >= REPLACES && !is_renamed);
  return target->zone == OUTSIDE && plan.installs ? before_change_outside(target, change) : 0;
}

static bool is_empty(const char *folder) {
  DIR *listing = opendir(folder);
  struct dirent *entry = NULL;
  while (listing && (entry = readdir(listing)) && is_dot(entry->d_name)) continue;
  if (listing) closedir(listing);
  return !entry;
}

int before_change(const struct target *target, enum change change) {
  /* Uninstallers try rmdir on every parent. That fails, and must not look like the removal of the whole prefix. */
  if (change == REMOVES && S_ISDIR(target->stat.st_mode) && !is_empty(target->path)) return 0;
  return before(target, change, false);
}

static bool find_child(const struct target *folder, const char *name, struct target *child) {
  child->zone = folder->zone;
  if (snprintf(child->path, PATH_MAX, "%s/%s", folder->path, name) >= PATH_MAX) return false;
  child->exists = lstat(child->path, &child->stat) == 0;
  return true;
}

/* Renaming a folder changes every path in it. */
int before_rename(const struct target *from, const struct target *to) {
  int error = before(from, REMOVES, true);
  if (!error) error = before(to, REPLACES, false);
  if (!error && plan.installs && from->zone == OUTSIDE && to->zone == OUTSIDE)
    record(plan.installs_journal, "renamed", from->path, to->path);
  DIR *listing = S_ISDIR(from->stat.st_mode) ? opendir(from->path) : NULL;
  if (!listing) return error;
  struct target *children = malloc(2 * sizeof *children);
  for (struct dirent *entry; !error && (entry = readdir(listing));) {
    const char *name = entry->d_name;
    if (!is_dot(name) && find_child(from, name, children) && children->exists && find_child(to, name, children + 1))
      error = before_rename(children, children + 1);
  }
  free(children);
  closedir(listing);
  return error;
}
