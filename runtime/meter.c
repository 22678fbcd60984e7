/* Runs a command and writes down what it used, which Node cannot learn of its children.
 *
 *   meter run|serve REPORT CORE COMMAND...   CORE is the number of the one core to run on, or -1
 *   meter clock PID...                       prints the processor seconds that these processes have used so far
 *   meter spin CORE                          keeps that core busy until it is stopped
 *
 * REPORT gets a line with this process's id at once, and a line of figures at the end. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double read_clock(clockid_t clock) {
  struct timespec time;
  return clock_gettime(clock, &time) ? 0 : time.tv_sec + time.tv_nsec / 1e9;
}

/* These clocks count nanoseconds, where /proc counts hundredths of a second. */
static int print_clocks(char **pids) {
  double total = 0;
  clockid_t clock;
  for (; *pids; pids++)
    if (!clock_getcpuclockid(atoi(*pids), &clock)) total += read_clock(clock);
  return printf("%.9f\n", total) < 0;
}

static pid_t command;
static int status = -1;

/* Says whether any child is left. */
static int reap(void) {
  pid_t child;
  int how;
  while ((child = waitpid(-1, &how, WNOHANG)) > 0)
    if (child == command) status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
  return child == 0;
}

static int keep_to(int core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);
  return sched_setaffinity(0, sizeof cores, &cores);
}

int main(int count, char **words) {
  sigset_t all, before;
  struct rusage used;
  double started, seconds;
  int report, follows_daemons, has_children = 1, naps;
  if (count > 1 && !strcmp(words[1], "clock")) return print_clocks(words + 2);
  if (count == 3 && !strcmp(words[1], "spin") && !keep_to(atoi(words[2])))
    for (;;) continue;
  if (count < 5) return 2;
  follows_daemons = !strcmp(words[1], "serve");
  report = open(words[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (report < 0 || (atoi(words[3]) >= 0 && keep_to(atoi(words[3])))) return perror("pgokit's meter"), 126;
  dprintf(report, "%d\n", (int)getpid());
  /* Processes that lose their parent come here, so that they are counted too. */
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  /* A workload may signal its whole process group. */
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);

  started = read_clock(CLOCK_MONOTONIC);
  if ((command = fork()) < 0) return perror("pgokit's meter"), 126;
  if (command == 0) {
    sigprocmask(SIG_SETMASK, &before, NULL);
    execvp(words[4], words + 4);
    perror(words[4]);
    _exit(127);
  }
  /* A server that puts itself in the background ends with status 0. */
  while (status < 0 || (status == 0 && follows_daemons && has_children)) {
    if (sigwaitinfo(&all, NULL) == SIGTERM) follows_daemons = 0;
    has_children = reap();
  }
  seconds = read_clock(CLOCK_MONOTONIC) - started;

  /* A worker that the command has just killed needs a moment to end. */
  for (naps = 0; naps < 20 && reap(); naps++) usleep(1000);
  getrusage(RUSAGE_CHILDREN, &used);
  dprintf(report, "%.9f %.6f %.6f %ld %ld\n", seconds,
          used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
          used.ru_stime.tv_sec + used.ru_stime.tv_usec / 1e6, used.ru_maxrss, used.ru_nvcsw);
  return status;
}
