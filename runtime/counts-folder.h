/*
 * Chooses the folder that save-counts.c writes to. src/formats/origins.ts reads the result.
 *
 * In a local run, under pgokit, that is RAW_FOLDER. In a remote run it is a subfolder of PGOKIT_COUNTS, whose name has
 * this module's stamp and a random part. The folders of many machines can therefore be copied on top of each other, and
 * pgokit recognizes one that it has already read.
 */
#include <dirent.h>
#include <ftw.h>
#include <sys/utsname.h>

/* src/formats/runtime/stamps.ts fills in the digits after the link. */
static const volatile char stamp[] = "pgokit-build=0000000000000000";
#define STAMP_DIGITS 16

/* This file holds the number of count files, so that pgokit can detect an interrupted copy. */
#define FILE_COUNT "/files"

static char given_folder[PATH_MAX] = RAW_FOLDER, own_folder[PATH_MAX] = RAW_FOLDER;
static char is_folder_given, is_remote;
static struct stat first_root;

/* Avoids getenv: a program such as bash defines its own, which may not work before main. */
static char **find_variable(const char *name) {
  size_t length = strlen(name);
  char **entry;
  for (entry = environ; entry && *entry; entry++)
    if (!strncmp(*entry, name, length) && (*entry)[length] == '=' && (*entry)[length + 1]) return entry;
  return NULL;
}

/* Ignores the environment in a setuid or setgid program, whose caller must not choose where it writes. */
static const char *variable(const char *name) {
  char **entry = getuid() == geteuid() && getgid() == getegid() ? find_variable(name) : NULL;
  return entry ? *entry + strlen(name) + 1 : NULL;
}

static void read_given_folder(void) {
  const char *given = variable("PGOKIT_COUNTS");
  char here[PATH_MAX], *absolute;
  if (!given) return;
  is_folder_given = 1;
  if (given[0] != '/' && getcwd(here, sizeof here)) {
    snprintf(given_folder, sizeof given_folder, "%s/%s", here, given);
    /* Export the absolute path, for child processes and for libraries that are loaded after a chdir. */
    if (asprintf(&absolute, "PGOKIT_COUNTS=%s", given_folder) > 0) *find_variable("PGOKIT_COUNTS") = absolute;
  } else snprintf(given_folder, sizeof given_folder, "%s", given);
  /* A workload may pass the variable unchanged to another machine. Only the local one has the .home file. */
  is_remote = strcmp(given_folder, RAW_FOLDER) || access(RAW_FOLDER ".home", F_OK);
  if (is_remote) own_folder[0] = 0, stat("/", &first_root);
}

static int has_file_count(const char *folder) {
  char file[PATH_MAX];
  snprintf(file, sizeof file, "%s" FILE_COUNT, folder);
  return folder[0] && access(file, W_OK) == 0;
}

static void write_file_count(const char *folder, unsigned files) {
  char name[PATH_MAX], text[16];
  int file;
  snprintf(name, sizeof name, "%s" FILE_COUNT, folder);
  if ((file = open(name, O_CREAT | O_WRONLY | O_CLOEXEC, 0666)) < 0) return;
  if (geteuid() == 0) fchmod(file, 0666);
  /* A fixed width, because other processes overwrite it concurrently. */
  (void)!write(file, text, snprintf(text, sizeof text, "%10u\n", files));
  close(file);
}

static unsigned files_seen;

static int see_file(const char *file, const struct stat *status, int kind, struct FTW *place) {
  const char *suffix = strrchr(file + place->base, '.');
  (void)status, (void)kind;
  files_seen += suffix && (!strcmp(suffix, ".gcda") || !strcmp(suffix, ".profraw"));
  return 0;
}

static void update_file_count(void) {
  files_seen = 0;
  if (is_remote && nftw(own_folder, see_file, 4, FTW_PHYS) == 0) write_file_count(own_folder, files_seen);
}

/* Processes on one machine share a folder, so that the disk usage does not grow with their number. */
static void name_for_this_machine(char *name, size_t size) {
  struct utsname machine;
  char digits[STAMP_DIGITS + 1] = {0};
  const char *letter;
  unsigned hash = 0, index;
  for (index = 0; index < STAMP_DIGITS; index++) digits[index] = stamp[sizeof stamp - 1 - STAMP_DIGITS + index];
  if (uname(&machine) == 0)
    for (letter = machine.nodename; *letter; letter++) hash = hash * 31 + (unsigned char)*letter;
  snprintf(name, size, "pgokit-%s-%08x", digits, hash);
}

static int find_own_folder(const char *start, char *found) {
  DIR *listing = opendir(given_folder);
  struct dirent *entry = NULL;
  while (listing && (entry = readdir(listing))) {
    snprintf(found, PATH_MAX, "%s/%s", given_folder, entry->d_name);
    if (!strncmp(entry->d_name, start, strlen(start)) && has_file_count(found)) break;
  }
  if (listing) closedir(listing);
  return entry != NULL;
}

static unsigned long long random_number(void) {
  unsigned long long bits = 0;
  struct timespec now;
  int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  if (source >= 0) (void)!read(source, &bits, sizeof bits), close(source);
  clock_gettime(CLOCK_REALTIME, &now);
  return bits ^ (now.tv_sec * 1000000000ULL + now.tv_nsec) ^ (unsigned long long)getpid() << 42;
}

static int make_own_folder(const char *start, char *made) {
  char *slash = made;
  if (snprintf(made, PATH_MAX, "%s/%s%016llx", given_folder, start, random_number()) >= PATH_MAX - 64)
    return errno = ENAMETOOLONG, 0;
  while ((slash = strchr(slash + 1, '/'))) {
    *slash = 0;
    if (access(made, F_OK) && mkdir(made, 0777) && errno != EEXIST) return 0;
    *slash = '/';
  }
  if (mkdir(made, 0777)) return 0;
  /* A server may switch to another user. */
  if (geteuid() == 0) chmod(made, 0777);
  write_file_count(made, 0);
  return 1;
}

/* Returns 0 if there is nowhere to write. If the folder was collected and removed, later counts go to a new one. */
static int ensure_own_folder(void) {
  static char has_complained;
  char start[64], folder[PATH_MAX];
  struct stat root;
  if (!is_remote || has_file_count(own_folder)) return 1;
  /* After a chroot the folder only seems to be gone, and nobody would find a new one. */
  if (!stat("/", &root) && (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino)) return 0;
  name_for_this_machine(start, sizeof start);
  if (find_own_folder(start, folder) || make_own_folder(start, folder)) return strcpy(own_folder, folder), 1;
  if (!has_complained) dprintf(STDERR_FILENO, "pgokit: cannot write to PGOKIT_COUNTS=%s: %s\n", given_folder, strerror(errno));
  has_complained = 1;
  return 0;
}

#ifdef WITH_GCOV
/* libgcov's paths are compiled in, and only these variables change them. setenv would race with other threads. */
REAL(char *, getenv, (const char *name), (name))
WRAPPER char *WRAP(getenv)(const char *name) {
  static char prefix[PATH_MAX], levels[16];
  const char *slash = RAW_FOLDER;
  int count = 0;
  if (!is_remote) return real_getenv(name);
  /* One folder per user, because a server that drops its privileges cannot update root's files. */
  if (!strcmp(name, "GCOV_PREFIX")) return snprintf(prefix, sizeof prefix, "%s/%u", own_folder, (unsigned)geteuid()), prefix;
  if (strcmp(name, "GCOV_PREFIX_STRIP")) return real_getenv(name);
  for (; slash; slash = strchr(slash + 1, '/')) count++;
  return snprintf(levels, sizeof levels, "%d", count), levels;
}
#endif
