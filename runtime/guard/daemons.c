/* A daemon such as sccache's server keeps the filter and the mounts of the command that started it, and then works
 * for later builds. So its supervisor stays, and each later command hands it the plan that holds now. */
#include "guard.h"
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

/* By way of a descriptor, since a socket's path has to be short. */
static struct sockaddr_un address_in(int folder, int pid) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  sprintf(address.sun_path, "/proc/self/fd/%d/%d", folder, pid);
  return address;
}

int await_later_commands(void) {
  int folder = open(plan.daemons, O_PATH), server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  struct sockaddr_un address = address_in(folder, getpid());
  bool listens = bind(server, (struct sockaddr *)&address, sizeof address) == 0 && listen(server, 16) == 0;
  close(folder);
  return listens ? server : -1;
}

void claim_daemons(void) {
  DIR *listing = opendir(plan.daemons);
  if (!listing) return;
  for (struct dirent *entry; (entry = readdir(listing));) {
    if (is_dot(entry->d_name)) continue;
    struct sockaddr_un address = address_in(dirfd(listing), atoi(entry->d_name));
    int peer = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    char nothing;
    if (connect(peer, (struct sockaddr *)&address, sizeof address) != 0) unlink(address.sun_path);
    /* The other side hangs up when its mounts are ready. */
    else if (send(peer, plan.trace, strlen(plan.trace), MSG_NOSIGNAL) > 0) recv(peer, &nothing, 1, 0);
    close(peer);
  }
  closedir(listing);
}

bool trace_is_open(void) {
  char file[PATH_MAX];
  snprintf(file, sizeof file, "%s/plan", plan.trace);
  return access(file, F_OK) == 0;
}

void follow_later_command(int server) {
  char trace[PATH_MAX] = "";
  int peer = accept(server, NULL, NULL);
  /* A server that has put itself in the background stays with its own workload for as long as that lasts. */
  if (recv(peer, trace, sizeof trace - 1, 0) > 0 && !trace_is_open()) {
    show_original();
    if (read_plan(trace) && plan.redirect) show_copy();
  }
  close(peer);
}

pid_t parent_of(pid_t pid) {
  char line[400], state = 0;
  int parent = 0;
  if (*read_process_file(pid, "stat", line, sizeof line)) sscanf(strrchr(line, ')'), ") %c %d", &state, &parent);
  return state == 'Z' ? 0 : parent;
}

static bool is_live_descendant(pid_t pid) {
  pid_t parent = parent_of(pid);
  return parent == getpid() || (parent > 1 && is_live_descendant(parent));
}

/* Runs when pgokit has been killed. Its watchdog reaches only process groups and marked processes.
 * Daemons have sessions of their own. What has only left the process group, as ninja's jobs do, is part of the build. */
void kill_session(pid_t session) {
  /* A process may fork just before it is killed. One that waits for a dead network disk never ends. */
  for (int round = 0, killed = 1; killed > 0 && round < 100; round++, usleep(1000)) {
    DIR *listing = opendir("/proc");
    killed = 0;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
      pid_t pid = atoi(entry->d_name);
      if (pid > 0 && getsid(pid) == session && is_live_descendant(pid)) killed += kill(pid, SIGKILL) == 0;
    }
    if (listing) closedir(listing);
  }
}
