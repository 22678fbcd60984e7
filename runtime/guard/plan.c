/* The orders that src/guard/supervised-trace.ts leaves in a trace's folder: keys and values, each ended by NUL. */
#include "guard.h"

struct plan plan = {.journal = -1};

bool is_inside(const char *folder, const char *path) {
  size_t length = strlen(folder);
  return strncmp(folder, path, length) == 0 && (length == 1 || path[length] == '/' || path[length] == 0);
}

static void add_place(const char *path, enum zone zone) {
  struct stat found;
  if (stat(path, &found) != 0) found = (struct stat){0};
  plan.places[plan.place_count++] = (struct place){path, zone, found.st_dev, found.st_ino};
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

  free(text), free(plan.places), free(plan.shared), close(plan.journal);
  text = fresh;
  plan = (struct plan){.trace = strcpy(text + size, trace)};
  plan.places = calloc(size / 4, sizeof *plan.places);
  plan.shared = calloc(size / 4, sizeof *plan.shared);
  for (char *key = text, *value; key < text + size; key = value + strlen(value) + 1) {
    value = key + strlen(key) + 1;
    if (!strcmp(key, "original")) add_place(plan.original = value, USERS);
    if (!strcmp(key, "copy")) add_place(plan.copy = value, COPY);
    if (!strcmp(key, "protected")) add_place(value, USERS);
    if (!strcmp(key, "open")) add_place(value, ELSEWHERE);
    if (!strcmp(key, "own")) add_place(value, PGOKITS);
    if (!strcmp(key, "shared")) plan.shared[plan.shared_count++] = value;
    if (!strcmp(key, "saved")) mark_recorded(value);
    if (!strcmp(key, "daemons")) plan.daemons = value;
    if (!strcmp(key, "broker")) plan.broker = value;
    if (!strcmp(key, "tools")) plan.tools = value;
    if (!strcmp(key, "shims")) plan.shims = value;
    if (!strcmp(key, "catcher")) plan.catcher = value;
    if (!strcmp(key, "owner")) plan.owner = atoi(value);
    if (!strcmp(key, "redirect")) plan.redirect = true;
    if (!strcmp(key, "undoable")) plan.undoable = true;
    if (!strcmp(key, "keeps-installs")) plan.keeps_installs = true;
    if (!strcmp(key, "saves-large")) plan.saves_large = true;
  }
  snprintf(file, sizeof file, "%s/journal", plan.trace);
  plan.journal = open(file, O_WRONLY | O_APPEND | O_CLOEXEC);
  return plan.journal >= 0;
}
