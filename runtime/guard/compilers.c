/* Sends a compiler that was reached past the shims through one after all. A script is left to run, since the compiler
 * that it starts comes by here too. */
#include "guard.h"
#include <elf.h>
#include <regex.h>

static const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static bool is_tool_name(const char *path) {
  static regex_t names;
  static bool compiled;
  if (!compiled) compiled = regcomp(&names, plan.tools, REG_EXTENDED | REG_NOSUB) == 0;
  return compiled && regexec(&names, base_name(path), 0, NULL, 0) == 0;
}

bool may_start_tool(const struct request *request) {
  const struct call *call = find_call(request->arch, request->number);
  char path[PATH_MAX];
  struct target target;
  if (!plan.broker || call->action != EXECUTE) return false;
  int folder = call->folder ? (int)request->args[0] : AT_FDCWD;
  if (read_path(request->pid, request->args[call->path - 1], path) != FOUND) return false;
  if (resolve(request->pid, folder, path, true, &target) != FOUND || !target.exists) return false;
  return !is_inside(plan.shims, target.path) && (is_tool_name(path) || is_tool_name(target.path));
}

/* `path` as the process means it. The result lasts until the next call. */
static const char *path_for(pid_t pid, const char *path) {
  static char whole[PATH_MAX + 40];
  snprintf(whole, sizeof whole, "/proc/%d/%s/%s", pid, path[0] == '/' ? "root" : "cwd", path);
  return whole;
}

static bool is_same_file(const char *path, const struct stat *file) {
  struct stat found;
  return stat(path, &found) == 0 && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

static FILE *open_part(pid_t pid, const char *part) {
  char file[40];
  sprintf(file, "/proc/%d/%s", pid, part);
  return fopen(file, "r");
}

/* The start of the command line, with NUL after each word. */
static void read_words(pid_t pid, char words[PATH_MAX]) {
  FILE *file = open_part(pid, "cmdline");
  memset(words, 0, PATH_MAX);
  if (file && fread(words, 1, PATH_MAX - 3, file) == 0) words[0] = 0;
  if (file) fclose(file);
}

/* Empty if it is not set. The result lasts until the next call. */
static const char *variable_of(pid_t pid, const char *name_and_sign) {
  static char *line;
  static size_t room;
  size_t length = strlen(name_and_sign);
  FILE *file = open_part(pid, "environ");
  bool found = false;
  while (file && !found && getdelim(&line, &room, 0, file) > 0) found = !strncmp(line, name_and_sign, length);
  if (file) fclose(file);
  return found ? line + length : "";
}

/* A shim runs as `/bin/sh SHIM` or `/bin/bash -p SHIM`. */
static bool is_under_shim(pid_t pid) {
  char words[PATH_MAX];
  while ((pid = parent_of(pid)) > 1 && pid != getpid()) {
    read_words(pid, words);
    const char *script = words + strlen(words) + 1;
    if (!strcmp(script, "-p")) script += sizeof "-p";
    if (is_inside("/bin", words) && is_inside(plan.shims, script)) return true;
  }
  return false;
}

/* Whether a shim has taken this command, or the one that it is a part of. */
static bool is_handled(pid_t pid, const char *program, const char *real) {
  if (*variable_of(pid, "PGOKIT_INSIDE=")) return true;
  const char *driver = variable_of(pid, "PGOKIT_DRIVER=");
  /* A wrapper may have cleared the environment. */
  if (!*driver) return is_under_shim(pid);
  /* A tool that drives a build has been handled, also where it starts another version of itself. Its compilers have not. */
  regex_t names;
  if (regcomp(&names, driver, REG_EXTENDED | REG_NOSUB) != 0) return true;
  bool is_driver = !regexec(&names, base_name(program), 0, NULL, 0) || !regexec(&names, base_name(real), 0, NULL, 0);
  regfree(&names);
  return is_driver;
}

/* Bazel's server belongs to one build, while its supervisor follows whichever build began a command last. */
static const char *broker_of(pid_t pid) {
  for (; pid > 1 && pid != getpid(); pid = parent_of(pid)) {
    const char *own = *variable_of(pid, "PGOKIT_DRIVER=") ? variable_of(pid, "PGOKIT_BROKER=") : "";
    if (*own) return own;
  }
  return plan.broker;
}

/* Where pgokit would take the process's paths for other files, as in a container, it is left alone. */
static bool sees_our_files(pid_t pid, const char *real, const struct stat *program, const char *broker) {
  char link[40], folder[PATH_MAX];
  struct stat found;
  sprintf(link, "/proc/%d/cwd", pid);
  return is_same_file(real, program) && read_link(AT_FDCWD, link, folder) && stat(link, &found) == 0 &&
         is_same_file(folder, &found) && access(path_for(pid, plan.catcher), X_OK) == 0 &&
         access(path_for(pid, broker), W_OK) == 0;
}

/* Another user, as after `runuser`, can read neither the shim nor the broker's folder. */
static bool is_our_user(pid_t pid) {
  char folder[40];
  struct stat process;
  sprintf(folder, "/proc/%d", pid);
  return stat(folder, &process) == 0 && process.st_uid == geteuid();
}

static bool read_path_of_exec(pid_t pid, char path[PATH_MAX]) {
  FILE *file = open_part(pid, "auxv");
  Elf64_auxv_t entry = {0};
  while (file && fread(&entry, sizeof entry, 1, file) == 1 && entry.a_type != AT_EXECFN) continue;
  if (file) fclose(file);
  return entry.a_type == AT_EXECFN && read_path(pid, entry.a_un.a_val, path) == FOUND;
}

/* A shim can give a program no other name than its path, and Clang reads from its name whether it is for C or C++. */
static bool choose_path(pid_t pid, const char *real, const struct stat *program, char path[PATH_MAX + 2]) {
  char given[PATH_MAX], name[PATH_MAX], beside[2 * PATH_MAX];
  if (!read_path_of_exec(pid, given)) return false;
  /* These paths mean something else to each process. */
  if (is_inside("/dev/fd", given) || is_inside("/proc", given)) strcpy(given, real);
  /* For a script, the program is its interpreter. */
  if (!is_same_file(path_for(pid, given), program)) return false;
  read_words(pid, name);
  sprintf(beside, "%.*s%s", (int)(base_name(given) - given), given, base_name(name));
  const char *chosen = given;
  if (is_same_file(path_for(pid, beside), program)) chosen = beside;
  else if (name[0] == '/' && is_same_file(path_for(pid, name), program)) chosen = name;
  /* A wrapper may start `bazel-4` as `bazel`, which means the same. */
  else if (is_tool_name(name) && strncmp(base_name(given), base_name(name), strlen(base_name(name)))) return false;
  return snprintf(path, PATH_MAX + 2, "%s%s", strchr(chosen, '/') ? "" : "./", chosen) < PATH_MAX;
}

void catch_tool(pid_t pid) {
  char link[40], real[PATH_MAX], path[PATH_MAX + 2], exemption[2 * PATH_MAX];
  struct stat program;
  sprintf(link, "/proc/%d/exe", pid);
  if (!plan.broker || !read_link(AT_FDCWD, link, real) || stat(link, &program) != 0) return;
  if (!choose_path(pid, real, &program, path) || is_handled(pid, path, real)) return;
  const char *broker = broker_of(pid);
  /* The broker makes this file for a program that turned out not to be a compiler. */
  snprintf(exemption, sizeof exemption, "%s/exempt-%lu-%ld.%ld-%s", broker, (unsigned long)program.st_ino,
           (long)program.st_mtim.tv_sec, program.st_mtim.tv_nsec, base_name(path));
  if (access(exemption, F_OK) == 0 || !is_our_user(pid) || !sees_our_files(pid, real, &program, broker)) return;
  replace_program(pid, (const char *[]){plan.catcher, exemption, path}, 3);
}
