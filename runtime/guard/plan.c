/* Reads the plan that src/guard/supervised-trace.ts writes into a trace's folder: keys and values, each ended by NUL. */
#include "guard.h"

struct plan plan = {.journal = -1, .installs_journal = -1};

bool is_inside(const char *folder, const char *path) {
  size_t length = strlen(folder);
  return strncmp(folder, path, length) == 0 && (length == 1 || path[length] == '/' || path[length] == 0);
}

static void add_place(const char *path, enum zone zone) {
  struct stat found;
  if (stat(path, &found) != 0) found = (struct stat){0};
  plan.places[plan.place_count++] = (struct place){path, zone, found.st_dev, found.st_ino};
}

static void add_to(const char **list, const char *value) {
  while (*list) list++;
  *list = value;
}

static int open_journal(const char *folder) {
  char file[PATH_MAX];
  snprintf(file, sizeof file, "%s/journal", folder);
  return open(file, O_WRONLY | O_APPEND | O_CLOEXEC);
}

/* Comes before the copy is mounted, which would hide the inodes of the user's folders. */
bool read_plan(const char *trace) {
  static char *text;
  char file[PATH_MAX];
  struct stat found;
  snprintf(file, sizeof file, "%s/plan", trace);
  int from = open(file, O_RDONLY | O_CLOEXEC);
  if (from < 0) return false;
  size_t size = fstat(from, &found) == 0 ? found.st_size : 0;
  char *fresh = malloc(size + strlen(trace) + 1);
  bool whole = size > 0 && read(from, fresh, size) == (ssize_t)size;
  close(from);
  if (!whole) return false;

  free(text), free(plan.places), free(plan.shared), free(plan.saved), free(plan.caches);
  close(plan.journal), close(plan.installs_journal);
  text = fresh;
  plan = (struct plan){.trace = strcpy(text + size, trace), .number = plan.number + 1};
  plan.places = calloc(size / 4, sizeof *plan.places);
  plan.shared = calloc(size / 4, sizeof *plan.shared);
  plan.caches = calloc(size / 4, sizeof *plan.caches);
  const char **saved = plan.saved = calloc(size / 4, sizeof *plan.saved);
  for (char *key = text, *value; key < text + size; key = value + strlen(value) + 1) {
    value = key + strlen(key) + 1;
    if (!strcmp(key, "original")) add_place(plan.original = value, USERS);
    if (!strcmp(key, "copy")) add_place(plan.copy = value, COPY);
    if (!strcmp(key, "protected")) add_place(value, USERS);
    if (!strcmp(key, "open")) add_place(value, OUTSIDE);
    if (!strcmp(key, "own")) add_place(value, PGOKITS);
    if (!strcmp(key, "shared")) add_to(plan.shared, value);
    if (!strcmp(key, "caches")) add_to(plan.caches, value);
    if (!strcmp(key, "saved")) *saved++ = value;
    if (!strcmp(key, "daemons")) plan.daemons = value;
    if (!strcmp(key, "broker")) plan.broker = value;
    if (!strcmp(key, "tools")) plan.tools = value;
    if (!strcmp(key, "shims")) plan.shims = value;
    if (!strcmp(key, "catcher")) plan.catcher = value;
    if (!strcmp(key, "owner")) plan.owner = atoi(value);
    if (!strcmp(key, "redirect")) plan.redirect = true;
    if (!strcmp(key, "undoable")) plan.undoable = true;
    if (!strcmp(key, "builds")) plan.builds = true;
    if (!strcmp(key, "timed")) plan.timed = true;
    if (!strcmp(key, "samples")) plan.samples = true;
    if (!strcmp(key, "installs")) plan.installs = value;
    if (!strcmp(key, "started")) plan.started = atoll(value);
  }
  plan.journal = open_journal(plan.trace);
  plan.installs_journal = plan.installs ? open_journal(plan.installs) : -1;
  return plan.journal >= 0 && (!plan.installs || plan.installs_journal >= 0);
}
